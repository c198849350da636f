//! One allocation, and the device that storage sees behind it.

use std::ffi::c_uint;
use std::ops::Range;
use std::ptr;
use std::sync::{Arc, LazyLock};

use warpcall_world::{Allocation, Device, DeviceError, MemoryKind, SoftDevice, Staging, Stream};

use crate::failure::{Failure, Outcome};
use crate::streams;

pub(crate) const DEVICE_BYTES: usize = 16 << 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Device,
    Managed,
    Pinned,
    /// The program's own memory.
    Registered,
}

pub(crate) struct Block {
    pub(crate) kind: Kind,
    pub(crate) device: u32,
    pub(crate) flags: c_uint,
    start: usize,
    size: usize,
}

impl Block {
    /// Zeroed pages, which take no memory until they are written.
    pub(super) fn mapped(kind: Kind, device: u32, size: usize, flags: c_uint) -> Outcome<Self> {
        let sharing = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the kernel picks a range that is free.
        match unsafe { libc::mmap(ptr::null_mut(), size, access, sharing, -1, 0) } {
            libc::MAP_FAILED => Err(Failure::OUT_OF_MEMORY),
            start => Ok(Self { kind, device, flags, start: start.expose_provenance(), size }),
        }
    }

    /// # Safety
    ///
    /// The program must keep the range valid while it is used.
    pub(super) unsafe fn lent(start: u64, size: usize, device: u32, flags: c_uint) -> Self {
        Self { kind: Kind::Registered, device, flags, start: start as usize, size }
    }

    pub(crate) fn bytes(&self) -> Range<u64> {
        self.address()..self.address() + self.size as u64
    }

    fn pointer(&self, at: usize, length: usize) -> Result<*mut u8, DeviceError> {
        let fits = at.checked_add(length).is_some_and(|end| end <= self.size);
        fits.then(|| ptr::with_exposed_provenance_mut(self.start + at))
            .ok_or(DeviceError::InvalidValue)
    }

    /// Gives the pages back, and keeps their addresses.
    pub(super) fn discard(&self) {
        if self.kind != Kind::Registered {
            let start = ptr::with_exposed_provenance_mut(self.start);
            // SAFETY: the mapping is this block's, and nothing borrows from it.
            unsafe { libc::madvise(start, self.size, libc::MADV_DONTNEED) };
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if self.kind != Kind::Registered {
            // SAFETY: as above.
            unsafe { libc::munmap(ptr::with_exposed_provenance_mut(self.start), self.size) };
        }
    }
}

impl Allocation for Block {
    fn address(&self) -> u64 {
        self.start as u64
    }

    fn size(&self) -> usize {
        self.size
    }

    fn kind(&self) -> MemoryKind {
        if self.kind == Kind::Device { MemoryKind::Device } else { MemoryKind::Pinned }
    }

    fn device(&self) -> Option<Arc<dyn Device>> {
        (self.kind == Kind::Device).then(|| Arc::new(Gpu(self.device)) as _)
    }

    fn read(&self, at: usize, into: &mut [u8]) -> Result<(), DeviceError> {
        // SAFETY: the range is within the block. A race on its bytes is the program's.
        unsafe { ptr::copy(self.pointer(at, into.len())?, into.as_mut_ptr(), into.len()) };
        Ok(())
    }

    fn write(&self, at: usize, bytes: &[u8]) -> Result<(), DeviceError> {
        // SAFETY: as above.
        unsafe { ptr::copy(bytes.as_ptr(), self.pointer(at, bytes.len())?, bytes.len()) };
        Ok(())
    }
}

struct Gpu(u32);

impl Device for Gpu {
    fn index(&self) -> u32 {
        self.0
    }

    fn memory_bytes(&self) -> u64 {
        DEVICE_BYTES as u64
    }

    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<Arc<dyn Allocation>, DeviceError> {
        let kind = if kind == MemoryKind::Device { Kind::Device } else { Kind::Pinned };
        Ok(Arc::new(Block::mapped(kind, self.0, size, 0)?))
    }

    fn stream(&self) -> Result<Arc<dyn Stream>, DeviceError> {
        Ok(Arc::new(streams::unordered(self.0)))
    }

    fn staging(&self, size: usize) -> Result<Box<dyn Staging>, DeviceError> {
        static COPY_ENGINES: LazyLock<SoftDevice> = LazyLock::new(SoftDevice::os);
        COPY_ENGINES.staging(size)
    }
}
