//! What a call can fail with.

use std::io;

use rustix::io::Errno;
use warpcall_world::DeviceError;

/// Why a call failed. One that is refused has changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error("the driver is not open")]
    NotOpen,
    #[error("the configuration cannot be read, or holds a value that is not allowed")]
    BadConfiguration,
    #[error("the value is outside the property's range")]
    OutOfRange,
    #[error("the driver was closed before the transfer began")]
    Closed,
    #[error("the range leaves its allocation")]
    OutsideAllocation,
    #[error("the buffer alone is larger than the pinned-memory cap")]
    LargerThanCap,
    #[error("the range leaves its registration")]
    OutsideRegistration,
    #[error("only a regular file or a device file can be registered")]
    FileType,
    #[error("the file was opened with O_APPEND, O_NONBLOCK, O_NOFOLLOW or O_PATH")]
    OpenFlags,
    #[error("an argument is not valid")]
    InvalidValue,
    #[error("a buffer with this base is registered already")]
    BufferRegistered,
    #[error("no buffer with this base is registered")]
    BufferNotRegistered,
    #[error("properties cannot change while the driver is open")]
    AlreadyOpen,
    #[error("the file is not registered")]
    FileNotRegistered,
    #[error("this descriptor is registered already")]
    FileRegistered,
    #[error("a thread could not be started, or has panicked")]
    Internal,
    #[error("the file cannot be opened again")]
    NoDescriptor,
    #[error("the pinned-memory cap would be exceeded")]
    CapReached,
    #[error("the batch has too few free slots")]
    BatchFull,
    #[error(transparent)]
    Device(#[from] DeviceError),
    /// The file system's own error, as an `errno`.
    #[error("{}", io::Error::from_raw_os_error(*.0))]
    File(i32),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::File(error.raw_os_error().unwrap_or(Errno::IO.raw_os_error()))
    }
}
