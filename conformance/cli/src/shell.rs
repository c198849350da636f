//! Commands that a user can paste.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::terminal::is_active;

/// `word` as a shell would need it, on one line and with no raw control character.
pub(crate) fn shell_word(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref();
    match word.to_str().filter(|text| !text.contains(is_active)).map(shlex::try_quote) {
        Some(Ok(quoted)) => quoted.into_owned(),
        _ => format!("$'{}'", word.as_encoded_bytes().escape_ascii()),
    }
}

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
