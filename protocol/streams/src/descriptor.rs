//! The five kinds of entry in a list. Each is checked as it is made.

use warpcall_world::{Condition, Place};

use crate::{Error, Flags, SendRequest, WaitRequest};

/// The most bytes in one [`Descriptor::write_memory`]. A stream stores them a word at a time.
pub const WRITE_MEMORY_BYTES_MAX: usize = 4096;

/// One entry of a list that an [`Executor`](crate::Executor) runs.
#[derive(Clone, Debug)]
pub struct Descriptor<'a>(pub(crate) Kind<'a>);

#[derive(Clone, Debug)]
pub(crate) enum Kind<'a> {
    Send(&'a SendRequest),
    Wait(&'a WaitRequest),
    WaitValue32 { word: Place, condition: Condition, operand: u32, flags: Flags },
    WriteValue32 { word: Place, value: u32, flags: Flags },
    WriteMemory { to: Place, bytes: &'a [u8], flags: Flags },
}

pub(crate) fn check_range(place: &Place, length: usize, limit: usize) -> Result<(), Error> {
    if length > limit {
        return Err(Error::TooLong(length, limit));
    }
    place.require(length).map_err(|_| Error::OutOfRange)
}

pub(crate) fn check_word(word: &Place) -> Result<(), Error> {
    check_range(word, 4, 4)?;
    if word.address().is_multiple_of(4) { Ok(()) } else { Err(Error::Misaligned) }
}

impl<'a> Descriptor<'a> {
    /// Rings the doorbell for a prepared send, and so for every one that was prepared before it.
    pub fn send(request: &'a SendRequest) -> Self {
        Self(Kind::Send(request))
    }

    /// Waits for a completion, whatever its status, and then lets the CPU poll it.
    pub fn wait(request: &'a WaitRequest) -> Self {
        Self(Kind::Wait(request))
    }

    /// Waits, with no timeout, until `word` meets the condition.
    pub fn wait_value32(
        word: Place,
        condition: Condition,
        operand: u32,
        flags: Flags,
    ) -> Result<Self, Error> {
        flags.check(Flags::WAIT_POST_FLUSH_REMOTE, &word)?;
        check_word(&word)?;
        if matches!((condition, operand), (Condition::And, 0) | (Condition::Nor, u32::MAX)) {
            return Err(Error::NeverTrue);
        }
        Ok(Self(Kind::WaitValue32 { word, condition, operand, flags }))
    }

    /// Stores one word. Without a barrier, it may pass earlier writes.
    pub fn write_value32(word: Place, value: u32, flags: Flags) -> Result<Self, Error> {
        flags.check(Flags::WRITE_PRE_BARRIER_SYS, &word)?;
        check_word(&word)?;
        Ok(Self(Kind::WriteValue32 { word, value, flags }))
    }

    /// Copies bytes, which are captured when the list is posted. They land in no particular order.
    pub fn write_memory(to: Place, bytes: &'a [u8], flags: Flags) -> Result<Self, Error> {
        let barriers = Flags::WRITE_MEMORY_PRE_BARRIER_SYS | Flags::WRITE_MEMORY_POST_BARRIER_SYS;
        flags.check(barriers, &to)?;
        check_range(&to, bytes.len(), WRITE_MEMORY_BYTES_MAX)?;
        let suits_registers = to.address().is_multiple_of(8) && bytes.len().is_multiple_of(8);
        if flags.has(Flags::MEMORY_IO) && !suits_registers {
            return Err(Error::Misaligned);
        }
        Ok(Self(Kind::WriteMemory { to, bytes, flags }))
    }
}
