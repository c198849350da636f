//! Words of a command that a user can paste. The command line prints its own with these too.

use std::ffi::OsStr;

/// Whether a terminal or a browser would act on it, or XML forbids it.
#[doc(hidden)]
pub fn is_active(letter: char) -> bool {
    let turns_text = matches!(letter, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    letter.is_control() || turns_text || matches!(letter, '\u{FFFE}' | '\u{FFFF}')
}

/// `word` as a shell would need it, on one line and with no active letter.
#[doc(hidden)]
pub fn shell_word(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref();
    match word.to_str().filter(|text| !text.contains(is_active)).map(shlex::try_quote) {
        Some(Ok(quoted)) => quoted.into_owned(),
        _ => format!("$'{}'", word.as_encoded_bytes().escape_ascii()),
    }
}
