//! A file in memory, which is as strict as `O_DIRECT` and cannot grow without end.

use std::io;
use std::sync::{Arc, Mutex};

use warpcall_storage::BLOCK_BYTES;
use warpcall_world::{File, Metadata};

pub(super) const FILE_BYTES_MAX: usize = 64 * BLOCK_BYTES;

pub(super) struct Disk {
    bytes: Arc<Mutex<Vec<u8>>>,
    is_direct: bool,
}

impl Disk {
    pub(super) fn new(bytes: Vec<u8>) -> Self {
        Self { bytes: Arc::new(Mutex::new(bytes)), is_direct: false }
    }

    pub(super) fn way(&self, is_direct: bool) -> Self {
        Self { bytes: self.bytes.clone(), is_direct }
    }

    pub(super) fn holds(&self, expected: &[u8]) -> bool {
        *self.bytes.lock().unwrap() == expected
    }

    /// A fault that shortens a call also misaligns its length, so that is not judged.
    fn admit(&self, bytes: &[u8], offset: u64) -> usize {
        let is_aligned = (bytes.as_ptr().addr() | offset as usize).is_multiple_of(BLOCK_BYTES);
        assert!(is_aligned || !self.is_direct, "an unaligned call at {offset} is direct");
        offset as usize
    }
}

impl File for Disk {
    fn read_at(&self, into: &mut [u8], offset: u64) -> io::Result<usize> {
        let (at, bytes) = (self.admit(into, offset), self.bytes.lock().unwrap());
        io::Read::read(&mut bytes.get(at..).unwrap_or_default(), into)
    }

    fn write_at(&self, from: &[u8], offset: u64) -> io::Result<usize> {
        let (at, mut bytes) = (self.admit(from, offset), self.bytes.lock().unwrap());
        let count @ 1.. = from.len().min(FILE_BYTES_MAX.saturating_sub(at)) else {
            return Err(io::Error::from_raw_os_error(libc::EFBIG));
        };
        let length = bytes.len().max(at + count);
        bytes.resize(length, 0);
        bytes[at..][..count].copy_from_slice(&from[..count]);
        Ok(count)
    }

    fn append(&self, _: &[u8], _: u64) -> io::Result<usize> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.bytes.lock().unwrap().len() as u64)
    }

    fn metadata(&self) -> io::Result<Metadata> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn set_size(&self, _: u64) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }
}
