//! Reading a file that a user may have written, or that a process has.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The file's text, or `None` if it has more than `bytes_max` bytes.
pub(crate) fn read(path: &Path, bytes_max: u64) -> io::Result<Option<String>> {
    let mut bytes = Vec::new();
    let length = File::open(path)?.take(bytes_max + 1).read_to_end(&mut bytes)? as u64;
    Ok((length <= bytes_max).then(|| encoding_rs::UTF_8.decode(&bytes).0.into_owned()))
}

/// The end of what a process wrote, with no control character.
pub(crate) fn last_lines(output: &[u8]) -> Vec<String> {
    const LINES_MAX: usize = 5;
    let text = String::from_utf8_lossy(output);
    let lines = text.lines().rev().filter(|line| !line.trim().is_empty()).take(LINES_MAX);
    let mut shown: Vec<_> =
        lines.map(|line| format!("{line:.400}").replace(char::is_control, "\u{FFFD}")).collect();
    shown.reverse();
    shown
}
