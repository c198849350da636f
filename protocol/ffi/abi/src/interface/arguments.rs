//! From C's arguments to a storage's, and back.

use std::ptr;
use std::sync::Arc;

use warpcall_storage::{
    BatchId, Direction, Entry, Error, Event, FileId, Operands, Outcome, Properties, Property,
    Request,
};
use warpcall_world::{DeviceError, Place, Stream};

use super::Interface;
use crate::codes::deferred_count;
use crate::pointers::Checked;
use crate::process::{Immediate, host_memory};
use crate::types::*;

/// As for `readv`.
const VECTORS_MAX: usize = 1024;
/// Null, the legacy stream and the per-thread one.
const LAST_DEFAULT_STREAM: usize = 2;

pub(super) fn file_id(handle: Handle) -> FileId {
    FileId(handle.addr() as u64)
}

pub(super) fn batch_id(handle: Handle) -> BatchId {
    BatchId(handle.addr() as u64)
}

pub(super) fn handle(number: u64) -> Handle {
    ptr::without_provenance_mut(number as usize)
}

pub(super) fn io_event(event: Event) -> IoEvent {
    let (status, result) = match event.outcome {
        Outcome::Complete(count) => (IoEvent::COMPLETE, deferred_count(Ok(count))),
        Outcome::Failed(error) => (IoEvent::FAILED, deferred_count(Err(error))),
        _ => (IoEvent::CANCELED, 0),
    };
    IoEvent { cookie: ptr::with_exposed_provenance_mut(event.cookie as usize), status, result }
}

pub(super) fn driver_properties(properties: &Properties) -> DriverProperties {
    let narrow = |property| u32::try_from(properties.get(property)).unwrap_or(u32::MAX - 3);
    DriverProperties {
        // These describe NVIDIA's kernel module, and say that there is none.
        major_version: 0,
        minor_version: 0,
        status_flags: 0,
        poll_threshold: properties.get(Property::PollThresholdKib) as usize,
        direct_io_max: properties.get(Property::DirectIoKib) as usize,
        control_flags: DriverProperties::COMPATIBILITY_MODE
            | (DriverProperties::POLL_MODE * narrow(Property::PollMode)),
        feature_flags: DriverProperties::BATCHES
            | DriverProperties::STREAMS
            | DriverProperties::PARALLEL_IO,
        cache_max: narrow(Property::CacheKib),
        bounce_buffer: narrow(Property::BounceBufferKib),
        pinned_max: narrow(Property::PinnedKib),
        batch_entries_max: narrow(Property::BatchEntries),
        batch_timeout_ms: narrow(Property::BatchTimeoutMs),
    }
}

/// The four pointers of a stream-ordered call.
pub(super) struct Pointers {
    size: Checked<usize>,
    file_offset: Checked<i64>,
    buffer_offset: Checked<i64>,
    result: Checked<isize>,
}

impl Pointers {
    /// # Safety
    ///
    /// They must stay valid until the transfer has run, but for those that its stream has fixed.
    pub(super) unsafe fn new(
        (size, file_offset, buffer_offset): (*const usize, *const i64, *const i64),
        result: *mut isize,
    ) -> Result<Self, Error> {
        // SAFETY: the caller vouches for all four.
        unsafe {
            Ok(Self {
                size: Checked::new(size)?,
                file_offset: Checked::new(file_offset)?,
                buffer_offset: Checked::new(buffer_offset)?,
                result: Checked::new(result)?,
            })
        }
    }

    pub(super) fn extent(&self) -> (usize, i64, i64) {
        (self.size.get(), self.file_offset.get(), self.buffer_offset.get())
    }
}

impl Operands for Pointers {
    fn size(&self) -> Option<usize> {
        Some(self.size.get())
    }

    fn file_offset(&self) -> Option<i64> {
        Some(self.file_offset.get())
    }

    fn buffer_offset(&self) -> Option<i64> {
        Some(self.buffer_offset.get())
    }

    fn finish(self: Box<Self>, result: Result<usize, Error>) {
        self.result.set(deferred_count(result));
    }
}

/// Each of these needs what C's contract promises: that the memory and the stream last as long as
/// the call or the transfer that uses them.
impl Interface {
    pub(super) unsafe fn place(&self, base: *const c_void) -> Result<Place, Error> {
        if base.is_null() {
            return Err(Error::InvalidValue);
        }
        // SAFETY: the caller vouches for the memory.
        Ok(unsafe { self.process.locate(base.addr() as u64)?.unwrap_or_else(|| host_memory(base)) })
    }

    pub(super) unsafe fn request(
        &self,
        direction: Direction,
        (file, base): (Handle, *const c_void),
        (size, file_offset, buffer_offset): (usize, i64, i64),
    ) -> Result<Request, Error> {
        // SAFETY: the caller vouches for the memory.
        let request = Request::new(direction, file_id(file), &unsafe { self.place(base) }?, size);
        Ok(request.file_offset(file_offset).buffer_offset(buffer_offset))
    }

    pub(super) unsafe fn entries(
        &self,
        given: impl ExactSizeIterator<Item = IoParameters>,
    ) -> Result<Vec<Entry>, Error> {
        let (mut entries, mut last_base) = (Vec::with_capacity(given.len()), None);
        for given in given {
            let direction = match (given.mode, given.opcode) {
                (IoParameters::BATCH, IoParameters::READ) => Direction::Read,
                (IoParameters::BATCH, IoParameters::WRITE) => Direction::Write,
                _ => return Err(Error::InvalidValue),
            };
            // Neighbours often share a base, and finding one takes calls to the driver.
            let base = match last_base.take() {
                Some((pointer, place)) if pointer == given.base => place,
                // SAFETY: the caller vouches for the memory.
                _ => unsafe { self.place(given.base) }?,
            };
            let request = Request::new(direction, file_id(given.file), &base, given.size)
                .file_offset(given.file_offset)
                .buffer_offset(given.buffer_offset);
            entries.push(Entry::new(request, given.cookie.expose_provenance() as u64));
            last_base = Some((given.base, base));
        }
        Ok(entries)
    }

    pub(super) unsafe fn vectored(
        &self,
        (direction, file): (Direction, Handle),
        (vectors, count): (*const IoVector, usize),
        (mut file_offset, flags): (i64, c_uint),
    ) -> Result<usize, Error> {
        // SAFETY: the caller vouches for `count` vectors.
        let vectors = unsafe { Checked::new(vectors) }?;
        if flags != 0 || !(1..=VECTORS_MAX).contains(&count) {
            return Err(Error::InvalidValue);
        }
        let mut requests = Vec::new();
        for IoVector { base, length } in (0..count).map(|index| vectors.get_at(index)) {
            // SAFETY: and for their memory.
            requests
                .push(unsafe { self.request(direction, (file, base), (length, file_offset, 0)) }?);
            file_offset = file_offset.saturating_add_unsigned(length as u64);
        }
        self.storage.transfer_all(&requests)
    }

    pub(super) unsafe fn stream(&self, handle: Handle) -> Result<Arc<dyn Stream>, Error> {
        // SAFETY: the caller vouches for the stream.
        match unsafe { self.process.stream(handle) }? {
            Some(stream) => Ok(stream),
            None if handle.addr() <= LAST_DEFAULT_STREAM => Ok(Arc::new(Immediate)),
            None => Err(DeviceError::NotSupported.into()),
        }
    }

    pub(super) unsafe fn enqueue(
        &self,
        (direction, file, base): (Direction, Handle, *const c_void),
        pointers: Pointers,
        handle: Handle,
    ) -> Result<(), Error> {
        // SAFETY: the caller vouches for the memory and the stream.
        let (request, stream) = unsafe {
            (self.request(direction, (file, base), pointers.extent())?, self.stream(handle)?)
        };
        self.storage.enqueue(&*stream, request, pointers)?;
        if handle.is_null() {
            stream.synchronize()?;
        }
        Ok(())
    }
}
