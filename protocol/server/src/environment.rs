//! The environment variables by which a user looks into a server that someone else embedded.

use std::time::Duration;
use std::{env, io};

use tracing::Level;

use crate::SetupError;
use crate::builder::Settings;

/// An empty variable is as good as none.
fn parse<T>(
    variable: &'static str,
    expected: &'static str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>, SetupError> {
    let value = env::var_os(variable).unwrap_or_default().to_string_lossy().into_owned();
    match value.trim().to_lowercase().as_str() {
        "" => Ok(None),
        word => parse(word).map(Some).ok_or(SetupError::Environment { variable, value, expected }),
    }
}

pub(crate) fn apply(settings: &mut Settings) -> Result<(), SetupError> {
    let level = parse("WARPCALL_LOG", "off, info (or 1), or debug", |word| match word {
        "0" | "off" | "false" | "error" | "warn" => Some(None),
        "1" | "on" | "true" | "info" => Some(Some(Level::INFO)),
        "2" | "debug" | "trace" => Some(Some(Level::DEBUG)),
        _ => None,
    })?;
    settings.tracer = level.flatten().map(|level| {
        // Its own report of a failed write would panic on a closed standard error.
        let subscriber = tracing_subscriber::fmt().log_internal_errors(false);
        subscriber.with_max_level(level).with_writer(io::stderr).into()
    });
    let period = parse("WARPCALL_STALL_SECONDS", "a number of seconds, or 0 for never", |word| {
        Duration::try_from_secs_f64(word.parse().ok()?).ok()
    })?;
    settings.stall_period = period.or(settings.stall_period).filter(|period| !period.is_zero());
    Ok(())
}
