//! A whole printf in one stream, so that the server has nothing to ask for.

use super::{Format, Packing, TooLong};
use crate::ports::Release;

/// The record of PRINTF_INLINE: a handle and the arguments' length, of 32 bits each; the packed
/// arguments; and then the format and each string that is not null, each with its NUL.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Inline<'a> {
    pub handle: u32,
    pub arguments: &'a [u8],
    pub format: &'a [u8],
    pub strings: &'a [u8],
}

impl<'a> Inline<'a> {
    /// `None` if the record ends before its format does.
    pub fn decode(record: &'a [u8]) -> Option<Self> {
        let (handle, rest) = record.split_first_chunk()?;
        let (argument_bytes, rest) = rest.split_first_chunk()?;
        let (arguments, rest) =
            rest.split_at_checked(u32::from_le_bytes(*argument_bytes) as usize)?;
        let (format, strings) = rest.split_at(rest.iter().position(|&byte| byte == 0)?);
        Some(Self {
            handle: u32::from_le_bytes(*handle),
            arguments,
            format,
            strings: &strings[1..],
        })
    }

    /// The record.
    pub fn encode(self) -> Vec<u8> {
        let head = [self.handle, self.arguments.len() as u32].map(u32::to_le_bytes);
        [head.as_flattened(), self.arguments, self.format, &[0], self.strings].concat()
    }

    /// As [`Format::render`].
    pub fn render(self, release: Release, bytes_max: usize) -> Result<Vec<u8>, TooLong> {
        let format = Format::new(self.format, Packing::Packed).of_release(release);
        format.fill_in(self.arguments, self.strings.split(|&byte| byte == 0), bytes_max)
    }
}
