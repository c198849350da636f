//! The server's half of printf: what to ask a device for, and the text that results.
//!
//! The text is that of glibc's `snprintf` in the C locale, except where the wire decides:
//!
//! - Types are the device's. `%Lf` is a double, and `wfN` is the same as `wN`.
//! - `%n` takes its pointer, and neither stores nor prints.
//! - `%lc` prints UTF-8, with U+FFFD for a value that is no character.
//! - `%ls` takes its pointer and is printed as written. A client sends a string only up to its
//!   first zero byte, which in a wide string is inside the first character.
//! - Positional, unknown and truncated conversions take nothing and are printed as written.
//! - An argument that is not wholly there reads as -1, or as null for `%s`.
//! - Up to release 22 a null `%p` is `(nullptr)`, which LLVM's own tests demand.
//!
//! ```
//! use warpcall_wire::ports::printf::{Format, Packing};
//!
//! let format = Format::new(b"%s=%04x", Packing::Packed);
//! assert_eq!(format.argument_bytes(), 12);
//! let arguments = [&0x7000_u64.to_le_bytes()[..], &255_u32.to_le_bytes()].concat();
//! assert!(format.string_addresses(&arguments).eq([0x7000]));
//! assert_eq!(format.render(&arguments, &[b"mask".to_vec()], 80).unwrap(), b"mask=00ff");
//! ```

mod arguments;
mod float;
mod inline;
mod integer;
mod output;
mod syntax;
mod text;

use arguments::{Arguments, Value};
pub use inline::Inline;
use output::Output;
use syntax::{Conversion, Piece, Pieces};

use super::Release;

/// How a client lays out its variadic arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    /// Each starts at a multiple of its size.
    Aligned,
    /// There is no padding.
    Packed,
}

/// The text would pass its limit, or a width or precision does not fit an `int`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the formatted text is too long")]
pub struct TooLong;

/// A format string from a device. Any bytes are acceptable.
#[derive(Clone, Copy, Debug)]
pub struct Format<'a> {
    text: &'a [u8],
    packing: Packing,
    release: Release,
}

impl<'a> Format<'a> {
    /// `text` ends at its first NUL, if it has one.
    pub fn new(text: &'a [u8], packing: Packing) -> Self {
        Self { text: before_nul(text), packing, release: Release::Llvm23 }
    }

    /// The same, from a client of this release instead of the newest.
    pub fn of_release(self, release: Release) -> Self {
        Self { release, ..self }
    }

    /// How many bytes of arguments the client should send.
    pub fn argument_bytes(self) -> usize {
        let mut arguments = Arguments::new(&[], self.packing);
        for conversion in self.conversions() {
            arguments.take(&conversion);
        }
        arguments.bytes_taken()
    }

    /// The device addresses of the `%s` strings that must be fetched, in format order. Null and
    /// missing ones are left out.
    pub fn string_addresses(self, arguments: &'a [u8]) -> impl Iterator<Item = u64> + 'a {
        let mut arguments = Arguments::new(arguments, self.packing);
        self.conversions().filter_map(move |conversion| match arguments.take(&conversion).value {
            Value::String { address } => Some(address),
            _ => None,
        })
    }

    /// The text, if it has at most `bytes_max` bytes and its length fits an `int`.
    ///
    /// `strings` has one element for each of [`Self::string_addresses`], in order. Each ends at its
    /// first NUL, if it has one, and those that are lacking are empty.
    pub fn render(
        self,
        arguments: &[u8],
        strings: &[Vec<u8>],
        bytes_max: usize,
    ) -> Result<Vec<u8>, TooLong> {
        self.fill_in(arguments, strings.iter().map(|string| before_nul(string)), bytes_max)
    }

    fn fill_in<'s>(
        self,
        arguments: &[u8],
        mut strings: impl Iterator<Item = &'s [u8]>,
        bytes_max: usize,
    ) -> Result<Vec<u8>, TooLong> {
        let mut arguments = Arguments::new(arguments, self.packing);
        let mut output = Output::new(bytes_max);
        for Piece { written, conversion } in Pieces::new(self.text) {
            let Some(conversion) = conversion else {
                output.push(written)?;
                continue;
            };
            let taken = arguments.take(&conversion);
            let (style, output) = (taken.style?, &mut output);
            match taken.value {
                Value::Signed(value) => integer::signed(output, style, value),
                Value::Unsigned(value, radix) => integer::unsigned(output, style, value, radix),
                Value::Pointer(0) if self.release < Release::Llvm23 => {
                    text::string(output, style, b"(nullptr)")
                }
                Value::Pointer(address) => integer::pointer(output, style, address),
                Value::Float(value, notation) => float::float(output, style, value, notation),
                Value::Byte(byte) => text::whole(output, style, &[byte]),
                Value::WideCharacter(code) => text::wide_character(output, style, code),
                Value::String { .. } => text::string(output, style, strings.next().unwrap_or(b"")),
                Value::NullString => text::null_string(output, style),
                Value::WideString => output.push(written),
                Value::Percent => output.push(b"%"),
                Value::Nothing => Ok(()),
            }?;
        }
        Ok(output.finish())
    }

    fn conversions(self) -> impl Iterator<Item = Conversion> + 'a {
        Pieces::new(self.text).filter_map(|piece| piece.conversion)
    }
}

fn before_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or(bytes)
}
