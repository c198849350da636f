//! Finding the bytes that a ring entry names, and moving them.

use std::collections::BTreeMap;

use warpcall_world::{DeviceError, Dma, Place};

use crate::rings::Entry;
use crate::{MESSAGE_BYTES_MAX, Status};

const PIECE_BYTES: usize = 256 << 10;

/// The registered allocations, by address.
#[derive(Default)]
pub(super) struct Regions(BTreeMap<u64, Place>);

pub(super) enum Source<'a> {
    Registered(Place),
    Inline(&'a [u8]),
}

impl Regions {
    /// Returns what it replaces.
    pub(super) fn insert(&mut self, whole: Place) -> Option<Place> {
        self.0.insert(whole.address(), whole)
    }

    pub(super) fn remove(&mut self, address: u64) -> Option<Place> {
        self.0.remove(&address)
    }

    pub(super) fn locate(&self, entry: &Entry) -> Result<Place, Status> {
        if entry.inline.is_some() || entry.length > MESSAGE_BYTES_MAX {
            return Err(Status::Malformed);
        }
        let below = self.0.range(..=entry.address).next_back();
        let place = below.and_then(|(start, whole)| {
            Some(whole.plus(usize::try_from(entry.address - start).ok()?))
        });
        place.filter(|place| place.require(entry.length).is_ok()).ok_or(Status::NotRegistered)
    }

    pub(super) fn source<'a>(&self, send: &'a Entry) -> Result<Source<'a>, Status> {
        match &send.inline {
            Some(bytes) => bytes.get(..send.length).map(Source::Inline).ok_or(Status::Malformed),
            None => self.locate(send).map(Source::Registered),
        }
    }
}

pub(super) struct Transfers {
    dma: Box<dyn Dma>,
    piece: Vec<u8>,
}

impl Transfers {
    pub(super) fn new(dma: Box<dyn Dma>) -> Self {
        Self { dma, piece: Vec::new() }
    }

    pub(super) fn copy(&mut self, to: &Place, from: &Source, length: usize) -> Result<(), Status> {
        let copied = match from {
            Source::Inline(bytes) => self.dma.write(to, bytes),
            Source::Registered(from) => self.copy_pieces(to, from, length),
        };
        copied.map_err(|_| Status::DeviceFailed)
    }

    fn copy_pieces(&mut self, to: &Place, from: &Place, length: usize) -> Result<(), DeviceError> {
        for done in (0..length).step_by(PIECE_BYTES) {
            self.piece.resize(PIECE_BYTES.min(length - done), 0);
            self.dma.read(&from.plus(done), &mut self.piece)?;
            self.dma.write(&to.plus(done), &self.piece)?;
        }
        Ok(())
    }
}
