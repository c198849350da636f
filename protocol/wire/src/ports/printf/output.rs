//! Pads fields and collects them under a limit.

use super::TooLong;
use super::syntax::Flags;

/// Room for most lines, so that they take one allocation.
const USUAL_BYTES: usize = 128;

/// How to print a value, with any stars filled in.
#[derive(Clone, Copy)]
pub struct Style {
    pub flags: Flags,
    pub width: usize,
    pub precision: Option<usize>,
}

impl Style {
    /// What goes before a signed number.
    pub fn sign(self, negative: bool) -> &'static [u8] {
        match self.flags {
            _ if negative => b"-",
            Flags { plus: true, .. } => b"+",
            Flags { space: true, .. } => b" ",
            _ => b"",
        }
    }
}

/// The parts of a printed value, in order. Zeros are counts, since there may be billions.
#[derive(Default)]
pub struct Field<'a> {
    pub sign: &'a [u8],
    pub prefix: &'a [u8],
    pub leading_zeros: usize,
    pub body: &'a [u8],
    pub trailing_zeros: usize,
    pub suffix: &'a [u8],
    /// Whether the `0` flag applies.
    pub may_pad_with_zeros: bool,
}

/// `count` times `byte`, to go before `text[at]`.
struct Run {
    at: usize,
    byte: u8,
    count: usize,
}

/// The text so far. Runs are written out last, so a call that is refused never pays for them.
pub struct Output {
    text: Vec<u8>,
    runs: Vec<Run>,
    room: usize,
}

impl Output {
    /// Takes up to `bytes_max` bytes, and no more than printf's `int` result can count.
    pub fn new(bytes_max: usize) -> Self {
        let text = Vec::with_capacity(USUAL_BYTES);
        Self { text, runs: Vec::new(), room: bytes_max.min(i32::MAX as usize) }
    }

    /// Adds bytes as they are.
    pub fn push(&mut self, bytes: &[u8]) -> Result<(), TooLong> {
        self.claim(bytes.len())?;
        self.text.extend_from_slice(bytes);
        Ok(())
    }

    /// Adds a field, padded to the style's width.
    pub fn push_field(&mut self, style: Style, field: Field) -> Result<(), TooLong> {
        let Field { sign, prefix, leading_zeros, body, trailing_zeros, suffix, .. } = field;
        let padding =
            [sign.len(), prefix.len(), leading_zeros, body.len(), trailing_zeros, suffix.len()]
                .into_iter()
                .fold(style.width, usize::saturating_sub);
        let (spaces_before, zeros, spaces_after) = match style.flags {
            Flags { left: true, .. } => (0, 0, padding),
            Flags { zero: true, .. } if field.may_pad_with_zeros => (0, padding, 0),
            _ => (padding, 0, 0),
        };
        self.repeat(b' ', spaces_before)?;
        self.push(sign)?;
        self.push(prefix)?;
        self.repeat(b'0', zeros + leading_zeros)?;
        self.push(body)?;
        self.repeat(b'0', trailing_zeros)?;
        self.push(suffix)?;
        self.repeat(b' ', spaces_after)
    }

    /// The whole text.
    pub fn finish(self) -> Vec<u8> {
        if self.runs.is_empty() {
            return self.text;
        }
        let run_bytes: usize = self.runs.iter().map(|run| run.count).sum();
        let mut whole = Vec::with_capacity(self.text.len() + run_bytes);
        let mut copied = 0;
        for Run { at, byte, count } in self.runs {
            whole.extend_from_slice(&self.text[copied..at]);
            whole.resize(whole.len() + count, byte);
            copied = at;
        }
        whole.extend_from_slice(&self.text[copied..]);
        whole
    }

    fn repeat(&mut self, byte: u8, count: usize) -> Result<(), TooLong> {
        if count > 0 {
            self.claim(count)?;
            self.runs.push(Run { at: self.text.len(), byte, count });
        }
        Ok(())
    }

    fn claim(&mut self, bytes: usize) -> Result<(), TooLong> {
        self.room = self.room.checked_sub(bytes).ok_or(TooLong)?;
        Ok(())
    }
}
