//! cuFile's calls, answered by a [`Storage`].

mod arguments;

use std::ffi::CStr;
use std::sync::Arc;

use warpcall_storage::{Direction, Error, Property, Storage, StreamFlags};
use warpcall_world::MemoryKind;

use self::arguments::{Pointers, batch_id, driver_properties, file_id, handle, io_event};
use crate::codes::{blocking_count, status};
use crate::parameters::{Number, Parameters};
use crate::pointers::Checked;
use crate::types::*;
use crate::{Code, CuFile, Process};

/// The release of cuFile whose header this follows, 1.20.
const VERSION: c_int = 1200;
/// The header names two, which are about RDMA and change nothing here.
const BUFFER_FLAGS: c_int = 3;

/// One instance of the library.
pub struct Interface {
    storage: Arc<Storage>,
    process: Arc<dyn Process>,
    parameters: Parameters,
}

impl Interface {
    /// Answers the calls of `process` with `storage`.
    pub fn new(storage: Arc<Storage>, process: Arc<dyn Process>) -> Self {
        Self { storage, process, parameters: Parameters::default() }
    }

    /// The four older setters succeed while the driver is open, and do nothing.
    fn stage(&self, property: Property, value: usize) -> Result<(), Status> {
        match self.storage.set(property, value as u64) {
            Err(Error::AlreadyOpen) => Ok(()),
            result => Ok(result?),
        }
    }
}

/// Some calls have a code of their own for a driver that is closed.
fn when_closed(code: Code) -> impl Fn(Error) -> Status {
    move |error| if error == Error::NotOpen { code.into() } else { error.into() }
}

// Every unsafe operation here uses a pointer only as the C function's contract allows.
#[allow(unsafe_op_in_unsafe_fn)]
impl CuFile for Interface {
    unsafe fn driver_open(&self) -> Status {
        status(|| Ok(self.storage.open()?))
    }

    unsafe fn driver_close(&self) -> Status {
        status(|| Ok(self.storage.close()?))
    }

    unsafe fn use_count(&self) -> c_long {
        self.storage.use_count() as c_long
    }

    unsafe fn version(&self, version: *mut c_int) -> Status {
        status(|| Ok(Checked::new(version).map(|version| version.set(VERSION))?))
    }

    unsafe fn properties(&self, properties: *mut DriverProperties) -> Status {
        status(|| {
            Checked::new(properties)?.set(driver_properties(&self.storage.properties()?));
            Ok(())
        })
    }

    unsafe fn set_poll_mode(&self, polls: u8, kib: usize) -> Status {
        status(|| {
            self.stage(Property::PollThresholdKib, kib)?;
            self.stage(Property::PollMode, usize::from(polls != 0))
        })
    }

    unsafe fn set_direct_io_max(&self, kib: usize) -> Status {
        status(|| self.stage(Property::DirectIoKib, kib))
    }

    unsafe fn set_cache_max(&self, kib: usize) -> Status {
        status(|| self.stage(Property::CacheKib, kib))
    }

    unsafe fn set_pinned_max(&self, kib: usize) -> Status {
        status(|| self.stage(Property::PinnedKib, kib))
    }

    unsafe fn size_parameter(&self, name: c_uint, value: *mut usize) -> Status {
        status(|| {
            let number = self.parameters.number(&self.storage, Number::Size(name))?;
            Checked::new(value)?.set(number as usize);
            Ok(())
        })
    }

    unsafe fn flag_parameter(&self, name: c_uint, value: *mut u8) -> Status {
        status(|| {
            let number = self.parameters.number(&self.storage, Number::Flag(name))?;
            Checked::new(value)?.set(number as u8);
            Ok(())
        })
    }

    unsafe fn text_parameter(&self, name: c_uint, text: *mut c_char, room: c_int) -> Status {
        status(|| {
            let (into, text) = (Checked::new(text.cast::<u8>())?, self.parameters.text(name)?);
            if text.count_bytes() >= usize::try_from(room).unwrap_or(0) {
                return Err(Code::INVALID_VALUE.into());
            }
            text.as_bytes_with_nul()
                .iter()
                .enumerate()
                .for_each(|(at, &byte)| into.set_at(at, byte));
            Ok(())
        })
    }

    unsafe fn parameter_range(&self, name: c_uint, least: *mut usize, most: *mut usize) -> Status {
        status(|| {
            let (least, most) = (Checked::new(least)?, Checked::new(most)?);
            let range = Number::Size(name).property()?.map_or(0..=u64::MAX, Property::range);
            least.set(*range.start() as usize);
            most.set(*range.end() as usize);
            Ok(())
        })
    }

    unsafe fn set_size_parameter(&self, name: c_uint, value: usize) -> Status {
        status(|| {
            Ok(self.parameters.set_number(&self.storage, Number::Size(name), value as u64)?)
        })
    }

    unsafe fn set_flag_parameter(&self, name: c_uint, value: u8) -> Status {
        let value = u64::from(value != 0);
        status(|| Ok(self.parameters.set_number(&self.storage, Number::Flag(name), value)?))
    }

    unsafe fn set_text_parameter(&self, name: c_uint, text: *const c_char) -> Status {
        status(|| {
            Checked::new(text)?;
            Ok(self.parameters.set_text(&self.storage, name, CStr::from_ptr(text))?)
        })
    }

    unsafe fn register_file(
        &self,
        file: *mut Handle,
        description: *const FileDescription,
    ) -> Status {
        status(|| {
            let (file, description) = (Checked::new(file)?, Checked::new(description)?.get());
            match description.kind {
                FileDescription::DESCRIPTOR => {}
                FileDescription::WIN32 | FileDescription::USER_SPACE => {
                    return Err(Code::IO_NOT_SUPPORTED.into());
                }
                _ => return Err(Code::INVALID_VALUE.into()),
            }
            let number = description.handle.descriptor;
            // Asked first, because closing a duplicate would drop the caller's locks on the file.
            if self.storage.has_descriptor(number) {
                return Err(Error::FileRegistered.into());
            }
            let descriptor = self.process.descriptor(number)?;
            file.set(handle(self.storage.register_file(descriptor)?.0));
            Ok(())
        })
    }

    unsafe fn deregister_file(&self, file: Handle) {
        _ = self.storage.deregister_file(file_id(file));
    }

    unsafe fn register_buffer(&self, base: *const c_void, length: usize, flags: c_int) -> Status {
        status(|| {
            if flags & !BUFFER_FLAGS != 0 || length == 0 {
                return Err(Code::INVALID_VALUE.into());
            }
            let base = self.place(base)?;
            if base.allocation().kind() == MemoryKind::Pageable {
                // Only trying tells whether anything is there.
                base.read(&mut [0])?;
                base.plus(length - 1).read(&mut [0]).map_err(|_| Error::OutsideAllocation)?;
            }
            Ok(self.storage.register_buffer(&base, length)?)
        })
    }

    unsafe fn deregister_buffer(&self, base: *const c_void) -> Status {
        let result = self.storage.deregister_buffer(base.addr() as u64);
        status(|| result.map_err(when_closed(Code::DRIVER_CLOSING)))
    }

    unsafe fn read(
        &self,
        file: Handle,
        base: *mut c_void,
        size: usize,
        at: i64,
        skip: i64,
    ) -> isize {
        let request = self.request(Direction::Read, (file, base), (size, at, skip));
        blocking_count(request.and_then(|request| self.storage.transfer(&request)))
    }

    unsafe fn write(
        &self,
        file: Handle,
        base: *const c_void,
        size: usize,
        at: i64,
        skip: i64,
    ) -> isize {
        let request = self.request(Direction::Write, (file, base), (size, at, skip));
        blocking_count(request.and_then(|request| self.storage.transfer(&request)))
    }

    unsafe fn read_vectors(
        &self,
        file: Handle,
        vectors: *const IoVector,
        count: usize,
        at: i64,
        flags: c_uint,
    ) -> isize {
        blocking_count(self.vectored((Direction::Read, file), (vectors, count), (at, flags)))
    }

    unsafe fn write_vectors(
        &self,
        file: Handle,
        vectors: *const IoVector,
        count: usize,
        at: i64,
        flags: c_uint,
    ) -> isize {
        blocking_count(self.vectored((Direction::Write, file), (vectors, count), (at, flags)))
    }

    unsafe fn create_batch(&self, batch: *mut Handle, capacity: c_uint) -> Status {
        status(|| {
            let batch = Checked::new(batch)?;
            let made = self.storage.create_batch(capacity as usize);
            batch.set(handle(made.map_err(when_closed(Code::INTERNAL_ERROR))?.0));
            Ok(())
        })
    }

    /// The flags are reserved, and both NVIDIA's and AMD's libraries ignore them.
    unsafe fn submit(
        &self,
        batch: Handle,
        count: c_uint,
        entries: *const IoParameters,
        _: c_uint,
    ) -> Status {
        status(|| {
            let (batch, given, count) = (batch_id(batch), Checked::new(entries)?, count as usize);
            // A count that cannot be right is not trusted with the array.
            if count > self.storage.free_slots(batch)? {
                return Err(Error::BatchFull.into());
            }
            let entries = self.entries((0..count).map(|index| given.get_at(index)))?;
            Ok(self.storage.submit(batch, &entries)?)
        })
    }

    unsafe fn collect(
        &self,
        batch: Handle,
        at_least: c_uint,
        count: *mut c_uint,
        events: *mut IoEvent,
        timeout: *const timespec,
    ) -> Status {
        status(|| {
            let (count, into) = (Checked::new(count)?, Checked::new(events)?);
            let timeout = (!timeout.is_null())
                .then(|| duration_of(Checked::new(timeout)?.get()).ok_or(Error::InvalidValue));
            let (at_least, at_most) = (at_least as usize, count.get() as usize);
            let events =
                self.storage.collect(batch_id(batch), at_least, at_most, timeout.transpose()?)?;
            count.set(events.len() as c_uint);
            events.into_iter().enumerate().for_each(|(at, event)| into.set_at(at, io_event(event)));
            Ok(())
        })
    }

    unsafe fn cancel(&self, batch: Handle) -> Status {
        // As with `free`, NVIDIA's library takes null for nothing to do.
        status(|| if batch.is_null() { Ok(()) } else { Ok(self.storage.cancel(batch_id(batch))?) })
    }

    unsafe fn destroy_batch(&self, batch: Handle) {
        _ = self.storage.destroy_batch(batch_id(batch));
    }

    unsafe fn register_stream(&self, stream: Handle, flags: c_uint) -> Status {
        status(|| {
            let flags = StreamFlags::from_bits(flags).ok_or(Error::InvalidValue)?;
            Ok(self.storage.register_stream(&*self.stream(stream)?, flags)?)
        })
    }

    unsafe fn deregister_stream(&self, stream: Handle) -> Status {
        status(|| Ok(self.storage.deregister_stream(&*self.stream(stream)?)?))
    }

    unsafe fn enqueue_read(
        &self,
        file: Handle,
        base: *mut c_void,
        size: *const usize,
        at: *const i64,
        skip: *const i64,
        result: *mut isize,
        stream: Handle,
    ) -> Status {
        status(|| {
            let pointers = Pointers::new((size, at, skip), result)?;
            Ok(self.enqueue((Direction::Read, file, base), pointers, stream)?)
        })
    }

    unsafe fn enqueue_write(
        &self,
        file: Handle,
        base: *mut c_void,
        size: *const usize,
        at: *const i64,
        skip: *const i64,
        result: *mut isize,
        stream: Handle,
    ) -> Status {
        status(|| {
            let pointers = Pointers::new((size, at, skip), result)?;
            Ok(self.enqueue((Direction::Write, file, base), pointers, stream)?)
        })
    }
}
