//! A case's memory.

use std::ffi::c_void;
use std::os::fd::AsFd;
use std::ptr;
use std::sync::{Arc, LazyLock};

use cudarc::driver::result;
use rustix::fs::{MemfdFlags, ftruncate, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous, munmap};
use warpcall_cuda::ProcessGpus;
use warpcall_cufile_abi::{Code, host_memory};
use warpcall_world::{DeviceError, MemoryKind, Place};

use super::Rig;
use crate::Device;

/// What every buffer starts out as.
pub(crate) const FILLER: u8 = 0xA5;
const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

/// A range of memory, which may have been registered.
#[derive(Clone)]
pub(crate) struct Buffer {
    pub(crate) place: Place,
    pub(crate) size: usize,
}

impl Buffer {
    pub(crate) fn pointer(&self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.place.address() as usize)
    }

    pub(crate) fn part(&self, at: usize, size: usize) -> Self {
        Self { place: self.place.plus(at), size }
    }
}

struct Mapping {
    address: usize,
    size: usize,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the table drops it after the library, so nothing uses it any more.
        _ = unsafe { munmap(ptr::with_exposed_provenance_mut(self.address), self.size) };
    }
}

impl Rig {
    /// Another library has device memory and streams only on a GPU.
    fn has_a_device(&self) -> bool {
        self.is_ours() || self.venue() == Device::Cuda
    }

    pub(crate) fn require_a_device(&self) {
        if !self.has_a_device() {
            self.skip("it needs device memory or streams, which this library gets only with --device cuda");
        }
    }

    /// Device memory, or host memory where the library has no device.
    #[track_caller]
    pub(crate) fn buffer(&self, size: usize) -> Buffer {
        self.buffer_in(
            if self.has_a_device() { MemoryKind::Device } else { MemoryKind::Pageable },
            size,
        )
    }

    #[track_caller]
    pub(crate) fn buffer_in(&self, kind: MemoryKind, size: usize) -> Buffer {
        if kind == MemoryKind::Pageable {
            return self.filled(self.map(size));
        }
        self.require_a_device();
        let place = match kind == MemoryKind::Device && !self.is_ours() {
            true => self.allocate_classically(size),
            false => self.allocate(kind, size),
        };
        self.adopt_memory(place, size)
    }

    /// Memory as the device gives it, which on a GPU comes from the virtual memory calls.
    #[track_caller]
    pub(crate) fn mapped_buffer(&self, size: usize) -> Buffer {
        self.require_a_device();
        self.adopt_memory(self.allocate(MemoryKind::Device, size), size)
    }

    #[track_caller]
    fn adopt_memory(&self, place: Place, size: usize) -> Buffer {
        self.table.entries().memory.insert(place.address(), place.clone());
        self.filled(Buffer { place, size })
    }

    #[track_caller]
    fn filled(&self, buffer: Buffer) -> Buffer {
        self.set(&buffer, &vec![FILLER; buffer.size]);
        buffer
    }

    /// Memory as `cudaMalloc` gives it, which is all that NVIDIA's guide allows. It lasts as long as
    /// the case's process.
    #[track_caller]
    fn allocate_classically(&self, size: usize) -> Place {
        static GPUS: LazyLock<ProcessGpus> = LazyLock::new(ProcessGpus::default);
        // SAFETY: each thread of the case has a current context, and only `free` frees the memory.
        let located = unsafe { GPUS.locate(self.must("allocating", result::malloc_sync(size))) };
        self.must("finding it", located.and_then(|place| place.ok_or(DeviceError::BadAddress)))
    }

    #[track_caller]
    fn map(&self, size: usize) -> Buffer {
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        // SAFETY: the kernel picks an unused address.
        let base = self
            .must("mapping", unsafe { mmap_anonymous(ptr::null_mut(), size, READ_WRITE, flags) });
        self.table
            .entries()
            .kept
            .push(Arc::new(Mapping { address: base.expose_provenance(), size }));
        // SAFETY: no Rust value lives in the mapping, and no case leaves its buffer.
        Buffer { place: unsafe { host_memory(base) }, size }
    }

    /// Host memory of `windows` times `window` bytes, in which every window is the same memory.
    #[track_caller]
    pub(crate) fn hall_of_mirrors(&self, window: usize, windows: usize) -> Buffer {
        let buffer = self.map(window * windows);
        let memory = self.must("making a window", memfd_create("window", MemfdFlags::CLOEXEC));
        self.must("sizing a window", ftruncate(&memory, window as u64));
        for at in (0..windows).map(|index| buffer.part(index * window, window).pointer()) {
            let flags = MapFlags::SHARED | MapFlags::FIXED;
            // SAFETY: this replaces a part of the mapping that was just made.
            self.must("mapping", unsafe { mmap(at, window, READ_WRITE, flags, memory.as_fd(), 0) });
        }
        buffer
    }

    /// Frees device memory, and returns where it was.
    pub(crate) fn free(&self, buffer: Buffer) -> *mut c_void {
        let _freed = self.table.entries().memory.remove(&buffer.place.address());
        if !self.is_ours() {
            // SAFETY: it came from `allocate_classically`, and the buffer is given up.
            self.must("freeing", unsafe { result::free_sync(buffer.place.address()) });
        }
        buffer.pointer()
    }

    #[track_caller]
    pub(crate) fn set(&self, buffer: &Buffer, bytes: &[u8]) {
        self.must("setting a buffer", buffer.place.write(bytes));
    }

    #[track_caller]
    pub(crate) fn contents(&self, buffer: &Buffer) -> Vec<u8> {
        let mut bytes = vec![0; buffer.size];
        self.must("reading a buffer", buffer.place.read(&mut bytes));
        bytes
    }

    /// What a short read leaves in the rest of its range is left open, so for another library this
    /// puts the filler back there.
    #[track_caller]
    pub(crate) fn forgive(&self, rest: &Buffer) {
        if !self.is_ours() {
            self.set(rest, &vec![FILLER; rest.size]);
        }
    }

    /// Requires `buffer` to hold `expected` at `at`, and its filler everywhere else.
    #[track_caller]
    pub(crate) fn expect_buffer(&self, buffer: &Buffer, at: usize, expected: &[u8]) {
        let mut whole = vec![FILLER; buffer.size];
        whole[at..][..expected.len()].copy_from_slice(expected);
        self.expect_bytes("the buffer", &self.contents(buffer), &whole);
    }

    pub(crate) fn register_buffer(&self, buffer: &Buffer) -> Code {
        self.register_with_flags(buffer, 0)
    }

    pub(crate) fn register_with_flags(&self, buffer: &Buffer, flags: i32) -> Code {
        // SAFETY: registering touches nothing, whatever the length.
        unsafe { self.library.register_buffer(buffer.pointer(), buffer.size, flags) }.code
    }

    pub(crate) fn deregister_buffer(&self, buffer: &Buffer) -> Code {
        // SAFETY: the pointer is only a key.
        unsafe { self.library.deregister_buffer(buffer.pointer()) }.code
    }

    #[track_caller]
    pub(crate) fn registered_buffer(&self, size: usize) -> Buffer {
        let buffer = self.buffer(size);
        self.given("registering a buffer", self.register_buffer(&buffer));
        buffer
    }
}
