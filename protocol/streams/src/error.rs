//! Why a call was refused.

use warpcall_world::DeviceError;

const EPERM: i32 = 1;
const EIO: i32 = 5;
const E2BIG: i32 = 7;
const ENOMEM: i32 = 12;
const EINVAL: i32 = 22;

/// Why a call was refused. Unless the device failed, it has changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error("a flag is set that does not apply here")]
    ForeignFlag,
    #[error("the flags must name exactly one memory type, and one that suits the memory")]
    MemoryType,
    #[error("a word must be aligned to 4 bytes, and a copy to registers to 8, its length too")]
    Misaligned,
    #[error("the range leaves its allocation")]
    OutOfRange,
    #[error("{0} bytes are more than the limit of {1}")]
    TooLong(usize, usize),
    #[error("no value can meet that condition, so the wait would never end")]
    NeverTrue,
    #[error("a depth must be a power of two, and at most {}", crate::DEPTH_MAX)]
    Depth,
    #[error("the ring is full until completions are polled")]
    RingFull,
    #[error("the wait would be a whole ring ahead of the completions that have been polled")]
    TooFarAhead,
    #[error("a wait takes at most {} appended stores", crate::APPENDS_MAX)]
    TooManyAppends,
    #[error("the request has been posted, rolled back, or released by a later doorbell")]
    Spent,
    #[error("the allocation is not registered")]
    NotRegistered,
    #[error("the CPU cannot reach device memory")]
    NotHostMemory,
    #[error("this device has no NOR wait")]
    NoNor,
    #[error("this executor cannot flush remote writes")]
    NoFlush,
    #[error(transparent)]
    Device(#[from] DeviceError),
}

impl Error {
    /// The errno that stands for it in libgdsync, which is always positive.
    pub fn errno(self) -> i32 {
        match self {
            Self::RingFull | Self::Device(DeviceError::OutOfMemory) => ENOMEM,
            Self::TooFarAhead => E2BIG,
            Self::NoFlush | Self::Device(DeviceError::NotSupported) => EPERM,
            Self::Device(DeviceError::InvalidValue) => EINVAL,
            Self::Device(_) => EIO,
            _ => EINVAL,
        }
    }
}

/// The first bad entry of a list or a chain.
///
/// No entry has taken effect, unless a device failed between two batches of a long list. Those
/// before `index` are then enqueued. So may a part of that entry be, if it does not fit in one
/// batch, and its request then counts as posted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("entry {index}: {error}")]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Refused {
    pub index: usize,
    pub error: Error,
}

impl Refused {
    pub(crate) fn at(index: usize) -> impl Fn(Error) -> Self {
        move |error| Self { index, error }
    }
}
