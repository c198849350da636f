//! What lasts from the first open to the last close: properties and registrations.

use std::collections::BTreeMap;
use std::sync::Arc;

use warpcall_world::Place;

use crate::pins::Pins;
use crate::transfer::Route;
use crate::{Descriptor, Error, FileId, Properties, Property, StreamFlags};

/// Whose cap something counts against.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Account {
    /// `None` is the host.
    device: Option<u32>,
    memory_bytes: u64,
}

impl Account {
    pub(crate) const HOST: Self = Self { device: None, memory_bytes: u64::MAX };

    pub(crate) fn of_device_memory(place: &Place) -> Option<Self> {
        let device = place.allocation().device()?;
        Some(Self { device: Some(device.index()), memory_bytes: device.memory_bytes() })
    }
}

pub(crate) struct Buffer {
    /// It keeps the address from being reused.
    _base: Place,
    length: usize,
    account: Option<Account>,
}

pub(crate) struct Session {
    pub(crate) number: u64,
    pub(crate) opens: u64,
    pub(crate) properties: Properties,
    pub(crate) files: BTreeMap<FileId, Arc<Descriptor>>,
    pub(crate) streams: BTreeMap<u64, StreamFlags>,
    buffers: BTreeMap<u64, Buffer>,
    accounts: BTreeMap<Account, Pins>,
}

impl Session {
    pub(crate) fn new(number: u64, properties: Properties) -> Self {
        let (files, streams, buffers, accounts) = Default::default();
        Self { number, opens: 1, properties, files, streams, buffers, accounts }
    }

    pub(crate) fn pins(&mut self, account: Account) -> &mut Pins {
        let opened = || Pins::new(&self.properties, account.memory_bytes);
        self.accounts.entry(account).or_insert_with(opened)
    }

    pub(crate) fn pinned_bytes(&self) -> u64 {
        self.accounts.values().map(Pins::total).fold(0, u64::saturating_add)
    }

    pub(crate) fn has_descriptor(&self, number: i32) -> bool {
        self.files.values().any(|known| known.number == number)
    }

    pub(crate) fn add_file(&mut self, id: FileId, file: &Arc<Descriptor>) -> Result<(), Error> {
        if self.has_descriptor(file.number) {
            return Err(Error::FileRegistered);
        }
        self.files.insert(id, file.clone());
        Ok(())
    }

    pub(crate) fn add_buffer(
        &mut self,
        (base, length): (&Place, usize),
        account: Option<Account>,
    ) -> Result<(), Error> {
        if self.buffers.contains_key(&base.address()) {
            return Err(Error::BufferRegistered);
        }
        if let Some(account) = account {
            self.pins(account).pin(length)?;
        }
        self.buffers.insert(base.address(), Buffer { _base: base.clone(), length, account });
        Ok(())
    }

    pub(crate) fn remove_buffer(&mut self, address: u64) -> Result<Buffer, Error> {
        let buffer = self.buffers.remove(&address).ok_or(Error::BufferNotRegistered)?;
        if let Some(account) = buffer.account {
            self.pins(account).unpin(buffer.length);
        }
        Ok(buffer)
    }

    pub(crate) fn route(&self, file: FileId, base: &Place) -> Result<Route, Error> {
        let piece_limits = [Property::DirectIoKib, Property::BounceBufferKib];
        let [direct, bounce] = piece_limits.map(|limit| self.properties.bytes(limit));
        Ok(Route {
            session: self.number,
            file: self.files.get(&file).ok_or(Error::FileNotRegistered)?.clone(),
            base: base.clone(),
            registered_bytes: self.buffers.get(&base.address()).map(|buffer| buffer.length),
            piece_bytes: direct.min(bounce) as usize,
        })
    }
}
