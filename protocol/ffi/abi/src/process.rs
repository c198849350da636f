//! What the numbers and pointers of a C program stand for.

use std::ffi::{c_int, c_void};
use std::io;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

use warpcall_storage::{Descriptor, Error};
use warpcall_world::{Allocation, DeviceError, MemoryKind, Place, RelayStep, Stream};

use crate::types::Handle;

/// The program that makes the calls.
pub trait Process: Send + Sync {
    /// The file that is open as `number`.
    fn descriptor(&self, number: c_int) -> Result<Descriptor, Error> {
        if number < 0 {
            return Err(Error::InvalidValue);
        }
        // SAFETY: it is not -1, and is only asked about and duplicated, which fail if it is closed.
        Descriptor::of(unsafe { BorrowedFd::borrow_raw(number) })
    }

    /// The memory at `address`, or `None` for ordinary host memory.
    ///
    /// # Safety
    ///
    /// The program must not free that memory while the result is used.
    unsafe fn locate(&self, address: u64) -> Result<Option<Place>, DeviceError>;

    /// The stream that `handle` names, or `None` if the program has no GPU.
    ///
    /// # Safety
    ///
    /// It must be a default stream, or one that is alive whenever the result is used.
    unsafe fn stream(&self, handle: Handle) -> Result<Option<Arc<dyn Stream>>, DeviceError>;
}

/// A program with no GPU.
pub struct HostOnly;

impl Process for HostOnly {
    unsafe fn locate(&self, _: u64) -> Result<Option<Place>, DeviceError> {
        Ok(None)
    }

    unsafe fn stream(&self, _: Handle) -> Result<Option<Arc<dyn Stream>>, DeviceError> {
        Ok(None)
    }
}

/// Host memory of unknown extent. The kernel makes the copies, so an address at which nothing is
/// mapped, such as that of freed device memory, is an error and no crash.
///
/// # Safety
///
/// Whatever part of it is read or written must be the caller's to lend, or not mapped.
pub unsafe fn host_memory(base: *const c_void) -> Place {
    Place::new(Arc::new(HostMemory(base.expose_provenance())))
}

struct HostMemory(usize);

impl HostMemory {
    fn copy(&self, at: usize, own: libc::iovec, is_write: bool) -> Result<(), DeviceError> {
        let mut done = 0;
        while done < own.iov_len {
            let address = self.0.checked_add(at + done).ok_or(DeviceError::BadAddress)?;
            let (theirs, length) =
                (std::ptr::with_exposed_provenance_mut(address), own.iov_len - done);
            let ours = own.iov_base.wrapping_byte_add(done);
            let [local, remote] =
                [ours, theirs].map(|iov_base| libc::iovec { iov_base, iov_len: length });
            let call = if is_write { libc::process_vm_writev } else { libc::process_vm_readv };
            // SAFETY: `own` is a slice of ours, and the kernel checks the other range.
            let moved =
                unsafe { call(libc::getpid(), &raw const local, 1, &raw const remote, 1, 0) };
            if moved > 0 {
                done += moved as usize;
            } else if let Some(libc::ENOSYS | libc::EPERM) =
                io::Error::last_os_error().raw_os_error()
            {
                // Some sandboxes forbid these calls.
                let (from, to) = if is_write { (ours, theirs) } else { (theirs, ours) };
                // SAFETY: `host_memory`'s caller lends the range.
                unsafe { std::ptr::copy(from.cast::<u8>(), to.cast(), length) };
                break;
            } else {
                return Err(DeviceError::BadAddress);
            }
        }
        Ok(())
    }
}

impl Allocation for HostMemory {
    fn address(&self) -> u64 {
        self.0 as u64
    }

    fn size(&self) -> usize {
        (usize::MAX - self.0).min(isize::MAX as usize)
    }

    fn kind(&self) -> MemoryKind {
        MemoryKind::Pageable
    }

    fn read(&self, at: usize, into: &mut [u8]) -> Result<(), DeviceError> {
        self.copy(
            at,
            libc::iovec { iov_base: into.as_mut_ptr().cast(), iov_len: into.len() },
            false,
        )
    }

    fn write(&self, at: usize, bytes: &[u8]) -> Result<(), DeviceError> {
        let iov_base = bytes.as_ptr().cast_mut().cast();
        self.copy(at, libc::iovec { iov_base, iov_len: bytes.len() }, true)
    }
}

/// The default stream of a program with no GPU, on which a host function runs at once.
pub(crate) struct Immediate;

impl Stream for Immediate {
    fn id(&self) -> u64 {
        u64::MAX
    }

    fn fill(&self, _: &Place, _: usize, _: u8) -> Result<(), DeviceError> {
        Err(DeviceError::NotSupported)
    }

    fn copy(&self, _: &Place, _: &Place, _: usize) -> Result<(), DeviceError> {
        Err(DeviceError::NotSupported)
    }

    fn call(&self, function: Box<dyn FnOnce() + Send>) -> Result<(), DeviceError> {
        function();
        Ok(())
    }

    fn relay(
        &self,
        _: &Arc<dyn Allocation>,
        _: usize,
        _: usize,
        _: RelayStep,
    ) -> Result<(), DeviceError> {
        Err(DeviceError::NotSupported)
    }

    fn is_idle(&self) -> Result<bool, DeviceError> {
        Ok(true)
    }

    fn synchronize(&self) -> Result<(), DeviceError> {
        Ok(())
    }
}
