//! Commands that a user can paste.

use std::ffi::OsString;
use std::path::Path;

pub(crate) use warpcall_suite::shell_word;

pub(crate) fn shell_command(program: &str, words: &[OsString]) -> String {
    words.iter().fold(program.to_owned(), |command, word| format!("{command} {}", shell_word(word)))
}

pub(crate) fn replay_command(program: &str, file: &Path) -> String {
    // Or it would be taken for an option.
    let prefix = if file.as_os_str().as_encoded_bytes().starts_with(b"-") { "./" } else { "" };
    let word = OsString::from_iter([prefix.as_ref(), file.as_os_str()]);
    format!("{program} replay {}", shell_word(word))
}

/// A report's command, which starts with `warpcall`, as it is for a user who starts `program`.
pub(crate) fn started_as(program: &str, command: &str) -> String {
    command.strip_prefix("warpcall ").map_or(command.to_owned(), |rest| format!("{program} {rest}"))
}
