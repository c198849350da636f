//! The numbered parameters of `cuFileGetParameter*` and `cuFileSetParameter*`.
//!
//! Some are properties. The others tune hardware or logging that is not here, and are only
//! remembered, so that a program which sets them runs unchanged.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_uint};
use std::sync::{Mutex, MutexGuard, PoisonError};

use warpcall_storage::{Error, Property, Storage};

const SIZES: c_uint = 12;
const FLAGS: c_uint = 14;
const TEXTS: c_uint = 4;
const ALLOW_COMPATIBILITY_MODE: c_uint = 1;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Number {
    Size(c_uint),
    Flag(c_uint),
}

impl Number {
    pub(crate) fn property(self) -> Result<Option<Property>, Error> {
        Ok(Some(match self {
            Self::Size(5) => Property::DirectIoKib,
            Self::Size(6) => Property::CacheKib,
            Self::Size(7) => Property::BounceBufferKib,
            Self::Size(8) => Property::PinnedKib,
            Self::Size(9) => Property::BatchEntries,
            Self::Size(10) => Property::PollThresholdKib,
            Self::Size(11) => Property::BatchTimeoutMs,
            Self::Flag(0) => Property::PollMode,
            Self::Size(..SIZES) | Self::Flag(..FLAGS) => return Ok(None),
            _ => return Err(Error::InvalidValue),
        }))
    }
}

/// Its locks are held across no other call, so a simulated thread is never switched under one.
#[derive(Default)]
pub(crate) struct Parameters {
    numbers: Mutex<BTreeMap<Number, u64>>,
    texts: Mutex<[CString; TEXTS as usize]>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn require_closed(storage: &Storage) -> Result<(), Error> {
    if storage.use_count() == 0 { Ok(()) } else { Err(Error::AlreadyOpen) }
}

impl Parameters {
    pub(crate) fn number(&self, storage: &Storage, name: Number) -> Result<u64, Error> {
        if let Some(property) = name.property()? {
            return Ok(storage.properties()?.get(property));
        }
        let default = u64::from(name == Number::Flag(ALLOW_COMPATIBILITY_MODE));
        Ok(lock(&self.numbers).get(&name).copied().unwrap_or(default))
    }

    pub(crate) fn set_number(
        &self,
        storage: &Storage,
        name: Number,
        value: u64,
    ) -> Result<(), Error> {
        if let Some(property) = name.property()? {
            return storage.set(property, value);
        }
        require_closed(storage)?;
        lock(&self.numbers).insert(name, value);
        Ok(())
    }

    pub(crate) fn text(&self, name: c_uint) -> Result<CString, Error> {
        lock(&self.texts).get(name as usize).cloned().ok_or(Error::InvalidValue)
    }

    pub(crate) fn set_text(
        &self,
        storage: &Storage,
        name: c_uint,
        text: &CStr,
    ) -> Result<(), Error> {
        require_closed(storage)?;
        *lock(&self.texts).get_mut(name as usize).ok_or(Error::InvalidValue)? = text.to_owned();
        Ok(())
    }
}
