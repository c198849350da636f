//! A file that a report is written to.

use std::path::Path;
use std::{fs, io};

use anyhow::anyhow;
use serde::Serialize;

fn cannot_write(path: &Path, error: &io::Error) -> anyhow::Error {
    anyhow!("cannot write the report to {path:?}: {error}.")
}

/// Fails before a long run instead of after it, and leaves an earlier report as it is.
pub fn check(path: &Path) -> anyhow::Result<()> {
    let outcome = match fs::metadata(path) {
        // Opening and closing a pipe would end its reader's input.
        Ok(found) if !found.is_file() && !found.is_dir() => Ok(()),
        Ok(_) => fs::OpenOptions::new().append(true).open(path).map(drop),
        Err(_) if path.is_symlink() => Ok(()),
        Err(_) => fs::File::create_new(path).and_then(|_| fs::remove_file(path)),
    };
    outcome.map_err(|error| cannot_write(path, &error))
}

pub(super) fn write_text(path: &Path, text: &str) -> anyhow::Result<()> {
    fs::write(path, text).map_err(|error| cannot_write(path, &error))
}

/// Writes it as JSON.
pub fn write(path: &Path, report: &impl Serialize) -> anyhow::Result<()> {
    write_text(path, &(serde_json::to_string_pretty(report)? + "\n"))
}
