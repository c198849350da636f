//! What our library finds behind a case's descriptors, addresses and streams.

use std::any::Any;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use warpcall_cufile_abi::types::Handle;
use warpcall_cufile_abi::{HostOnly, Process};
use warpcall_storage::{Descriptor, Error};
use warpcall_world::{DeviceError, Place, Stream};

use super::files::Quirks;
use crate::program::Bench;

#[derive(Default)]
pub(super) struct Entries {
    /// By the number that the library is told.
    pub(super) files: BTreeMap<c_int, Quirks>,
    pub(super) memory: BTreeMap<u64, Place>,
    pub(super) streams: BTreeMap<usize, Arc<dyn Stream>>,
    /// Host memory that a transfer may still be using when its case ends.
    pub(super) kept: Vec<Arc<dyn Any + Send + Sync>>,
}

pub(super) struct Table {
    bench: Bench,
    entries: Mutex<Entries>,
}

impl Table {
    pub(super) fn new(bench: &Bench) -> Self {
        Self { bench: bench.clone(), entries: Mutex::default() }
    }

    /// It must not be held across a switch point.
    pub(super) fn entries(&self) -> MutexGuard<'_, Entries> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Process for Table {
    fn descriptor(&self, number: c_int) -> Result<Descriptor, Error> {
        let quirks = self.entries().files.get(&number).cloned();
        match quirks {
            Some(quirks) => quirks.descriptor(&self.bench).map(|file| file.numbered(number)),
            None => HostOnly.descriptor(number),
        }
    }

    unsafe fn locate(&self, address: u64) -> Result<Option<Place>, DeviceError> {
        let entries = self.entries();
        let nearest = entries.memory.range(..=address).next_back();
        let place = nearest.map(|(base, place)| place.plus((address - base) as usize));
        Ok(place.filter(|place| place.require(1).is_ok()))
    }

    unsafe fn stream(&self, handle: Handle) -> Result<Option<Arc<dyn Stream>>, DeviceError> {
        self.entries()
            .streams
            .get(&handle.addr())
            .cloned()
            .map(Some)
            .ok_or(DeviceError::InvalidValue)
    }
}

impl Drop for Table {
    /// A case that fails may leave work on its streams, which uses what is kept here. A simulated
    /// stream takes no step after that.
    fn drop(&mut self) {
        if self.bench.venue() != crate::Device::Sim {
            self.entries().streams.values().for_each(|stream| _ = stream.synchronize());
        }
    }
}
