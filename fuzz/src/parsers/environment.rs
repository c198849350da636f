//! A server starts if its environment variables hold what they should, and else names the culprit.

#![allow(unsafe_code)]

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use warpcall_server::SetupError;

use super::fixture::{Fixture, run_dry};

fn is_level(word: &str) -> bool {
    "0 off false error warn 1 on true info 2 debug trace".split(' ').any(|level| level == word)
}

fn is_period(word: &str) -> bool {
    word.parse().is_ok_and(|seconds: f64| (0.0..u64::MAX as f64).contains(&seconds))
}

fn set(variable: &str, value: Option<&OsStr>) {
    // SAFETY: a target runs on one thread, and the only others are libFuzzer's, the test harness's
    // and the poller's. None of those reads the environment but through std, which locks it.
    unsafe {
        match value {
            Some(value) => env::set_var(variable, value),
            None => env::remove_var(variable),
        }
    }
}

pub fn check(input: &[u8]) {
    let value = OsStr::from_bytes(input.split(|&byte| byte == 0).next().unwrap_or_default());
    let word = value.to_string_lossy().trim().to_lowercase();
    for (name, is_valid) in
        [("WARPCALL_LOG", is_level(&word)), ("WARPCALL_STALL_SECONDS", is_period(&word))]
    {
        let before = env::var_os(name);
        set(name, Some(value));
        let started = Fixture::start();
        set(name, before.as_deref());

        assert_eq!(started.is_ok(), is_valid || word.is_empty(), "{name}={value:?}");
        match started {
            Ok((_fixture, mut server)) => run_dry(&mut server),
            Err(error) => {
                super::assert_printable(&error.to_string());
                assert!(
                    matches!(error, SetupError::Environment { variable, .. } if variable == name)
                );
            }
        }
    }
}
