//! What passes between `warpcall storage` and the stand-in inside a program.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Command;

use serde::{Deserialize, Serialize};

const PLAN_VARIABLE: &str = "WARPCALL_STORAGE_PLAN";

/// The most devices that the stand-in can have.
pub const DEVICES_MAX: u8 = 16;

/// What is to be done to one run of a program.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Plan {
    /// It decides every choice.
    pub seed: u64,
    /// Whether transfers may be cut short.
    pub shortens: bool,
    /// Whether transfers may fail.
    pub injects_errors: bool,
    /// How many devices the program finds.
    pub devices: u8,
    /// An existing file, to which each of the program's processes appends its records.
    pub journal: PathBuf,
}

/// One line of a journal.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Record {
    /// A process has made its first call.
    Called,
    /// A process has begun its first transfer.
    Transferred,
    /// Something that the stand-in did, within the contract.
    Deed(String),
    /// A mistake of the program's.
    Finding(String),
    /// Something that the program asked for, and the stand-in cannot do.
    Refusal(String),
}

impl Plan {
    /// Hands it to `command` and its descendants.
    pub fn impose_on(&self, command: &mut Command) -> io::Result<()> {
        command.env(PLAN_VARIABLE, serde_json::to_string(self)?);
        Ok(())
    }

    /// The one that this process was handed.
    pub fn inherited() -> Option<Self> {
        serde_json::from_str(&std::env::var(PLAN_VARIABLE).ok()?).ok()
    }

    /// Appends a record. The file is not kept open, as a program may close or count descriptors.
    pub fn record(&self, record: &Record) -> io::Result<()> {
        let line = serde_json::to_string(record)? + "\n";
        OpenOptions::new().append(true).open(&self.journal)?.write_all(line.as_bytes())
    }

    /// The records so far, less any that a process was killed in the middle of.
    pub fn records(&self) -> io::Result<Vec<Record>> {
        let journal = fs::read(&self.journal)?;
        let lines = journal.split(|&byte| byte == b'\n');
        Ok(lines.filter_map(|line| serde_json::from_slice(line).ok()).collect())
    }
}
