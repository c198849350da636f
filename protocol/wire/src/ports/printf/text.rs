//! Prints characters and strings.

use super::TooLong;
use super::output::{Field, Output, Style};

/// All of `body`, whatever the precision.
pub fn whole(output: &mut Output, style: Style, body: &[u8]) -> Result<(), TooLong> {
    output.push_field(style, Field { body, ..Field::default() })
}

/// `%lc`.
pub fn wide_character(output: &mut Output, style: Style, code: u32) -> Result<(), TooLong> {
    let character = char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER);
    whole(output, style, character.encode_utf8(&mut [0; 4]).as_bytes())
}

/// `%s`.
pub fn string(output: &mut Output, style: Style, string: &[u8]) -> Result<(), TooLong> {
    let cut = style.precision.and_then(|precision| string.get(..precision));
    whole(output, style, cut.unwrap_or(string))
}

/// `%s` of null. glibc prints all of its placeholder or none.
pub fn null_string(output: &mut Output, style: Style) -> Result<(), TooLong> {
    const PLACEHOLDER: &[u8] = b"(null)";
    let fits = style.precision.is_none_or(|precision| precision >= PLACEHOLDER.len());
    whole(output, style, if fits { PLACEHOLDER } else { b"" })
}
