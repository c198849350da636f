//! Storage with no threads, pieces or blocks: vectors, and the rules of the manual.

use std::collections::BTreeMap;

use warpcall_storage::{Access, Direction, Error};
use warpcall_world::MemoryKind;

use super::KINDS;
use super::disk::FILE_BYTES_MAX;

pub(super) const FILES: usize = 4;
/// Each file's access, and whether it is direct.
pub(super) const MODES: [(Access, bool); FILES] = [
    (Access::ReadWrite, true),
    (Access::ReadWrite, false),
    (Access::Read, true),
    (Access::Write, true),
];
pub(super) const ALLOCATION_BYTES: usize = 140_000;
pub(super) const BOUNCE_BYTES: usize = 1 << 16;

/// An allocation, and an offset into it.
type Base = (usize, usize);

#[derive(Clone, Copy, Debug)]
pub(super) struct Ask {
    pub(super) direction: Direction,
    pub(super) file: usize,
    pub(super) base: Base,
    pub(super) size: usize,
    pub(super) file_offset: i64,
    pub(super) buffer_offset: i64,
}

impl Ask {
    /// Whether the order of the two could show.
    pub(super) fn may_conflict_with(&self, other: &Self) -> bool {
        let overlap = |start: fn(&Self) -> i128| {
            start(self) < start(other) + other.size as i128
                && start(other) < start(self) + self.size as i128
        };
        let writes = [self, other].iter().filter(|ask| ask.direction == Direction::Write).count();
        let in_memory = self.base.0 == other.base.0
            && overlap(|ask| ask.base.1 as i128 + i128::from(ask.buffer_offset));
        // A write can move the end of the file under any read.
        let in_file = self.file == other.file
            && (writes == 1 || (writes == 2 && overlap(|ask| ask.file_offset.into())));
        in_file || (in_memory && writes < 2)
    }
}

pub(super) struct Model {
    pub(super) files: [Vec<u8>; FILES],
    pub(super) memory: [Vec<u8>; KINDS.len()],
    opens: u64,
    cap: usize,
    cache: usize,
    is_registered: [bool; FILES],
    buffers: BTreeMap<Base, usize>,
}

fn pattern(salt: usize, length: usize) -> Vec<u8> {
    (0..length).map(|at| (at % 251 + at / 251 * 7 + salt * 31) as u8).collect()
}

fn require(holds: bool, error: Error) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(error) }
}

fn pinned_by((allocation, _): Base, length: usize) -> usize {
    if KINDS[allocation] == MemoryKind::Device { length.div_ceil(4096) * 4096 } else { 0 }
}

impl Model {
    pub(super) fn new() -> Self {
        Self {
            files: [(0, 150_001), (1, 5000), (2, 131_072), (3, 0)]
                .map(|(salt, size)| pattern(salt, size)),
            memory: [4, 5, 6].map(|salt| pattern(salt, ALLOCATION_BYTES)),
            opens: 0,
            cap: usize::MAX,
            cache: 0,
            is_registered: [false; FILES],
            buffers: BTreeMap::new(),
        }
    }

    fn pinned(&self) -> usize {
        self.cache
            + self.buffers.iter().map(|(&base, &length)| pinned_by(base, length)).sum::<usize>()
    }

    pub(super) fn counts(&self) -> (u64, u64) {
        (self.opens, self.pinned() as u64)
    }

    pub(super) fn require_open(&self) -> Result<(), Error> {
        require(self.opens > 0, Error::NotOpen)
    }

    pub(super) fn require_file(&self, file: usize) -> Result<(), Error> {
        self.require_open().and(require(self.is_registered[file], Error::FileNotRegistered))
    }

    pub(super) fn open(&mut self) -> Result<(), Error> {
        self.opens += 1;
        Ok(())
    }

    pub(super) fn close(&mut self) -> Result<(), Error> {
        self.require_open()?;
        self.opens -= 1;
        if self.opens == 0 {
            (self.cache, self.is_registered, self.buffers) = Default::default();
        }
        Ok(())
    }

    pub(super) fn set_cap(&mut self, kib: u64) -> Result<(), Error> {
        require(kib >= 64, Error::OutOfRange)?;
        require(kib.is_multiple_of(4), Error::InvalidValue)?;
        require(self.opens == 0, Error::AlreadyOpen)?;
        self.cap = kib as usize * 1024;
        Ok(())
    }

    pub(super) fn register_file(&mut self, file: usize) -> Result<(), Error> {
        require(!self.is_registered[file], Error::FileRegistered)?;
        (self.is_registered[file], self.opens) = (true, self.opens.max(1));
        Ok(())
    }

    pub(super) fn deregister_file(&mut self, file: usize) -> Result<(), Error> {
        self.require_file(file).map(|()| self.is_registered[file] = false)
    }

    pub(super) fn register_buffer(&mut self, base: Base, length: usize) -> Result<(), Error> {
        require(length > 0, Error::InvalidValue)?;
        require(length <= ALLOCATION_BYTES - base.1, Error::OutsideAllocation)?;
        require(!self.buffers.contains_key(&base), Error::BufferRegistered)?;
        require(pinned_by(base, length) <= self.cap, Error::LargerThanCap)?;
        require(self.pinned() + pinned_by(base, length) <= self.cap, Error::CapReached)?;
        self.buffers.insert(base, length);
        self.opens = self.opens.max(1);
        Ok(())
    }

    pub(super) fn deregister_buffer(&mut self, base: Base) -> Result<(), Error> {
        self.require_open()?;
        self.buffers.remove(&base).map(drop).ok_or(Error::BufferNotRegistered)
    }

    pub(super) fn check(&self, ask: &Ask) -> Result<(), Error> {
        self.require_file(ask.file)?;
        require(ask.file_offset >= 0 && ask.buffer_offset >= 0, Error::InvalidValue)?;
        let end = ask.buffer_offset as u128 + ask.size as u128;
        let registered = self.buffers.get(&ask.base);
        require(
            registered.is_none_or(|&length| end <= length as u128),
            Error::OutsideRegistration,
        )?;
        require(end <= (ALLOCATION_BYTES - ask.base.1) as u128, Error::OutsideAllocation)?;
        require(ask.file_offset.checked_add(ask.size as i64).is_some(), Error::InvalidValue)
    }

    /// `ask` has passed [`check`](Self::check).
    pub(super) fn transfer(&mut self, ask: &Ask) -> Result<usize, Error> {
        let forbidden = if ask.direction == Direction::Read { Access::Write } else { Access::Read };
        require(MODES[ask.file].0 != forbidden, Error::File(libc::EBADF))?;
        let bounces = pinned_by(ask.base, ask.size) > 0 && !self.buffers.contains_key(&ask.base);
        if bounces && self.cache == 0 && self.pinned() + BOUNCE_BYTES <= self.cap {
            self.cache = BOUNCE_BYTES;
        }
        let memory = &mut self.memory[ask.base.0][ask.base.1 + ask.buffer_offset as usize..];
        let (file, at) = (&mut self.files[ask.file], ask.file_offset as usize);
        let end = if ask.direction == Direction::Read { file.len() } else { FILE_BYTES_MAX };
        let count = ask.size.min(end.saturating_sub(at));
        if count > 0 && ask.direction == Direction::Read {
            memory[..count].copy_from_slice(&file[at..][..count]);
        } else if count > 0 {
            file.resize(file.len().max(at + count), 0);
            file[at..][..count].copy_from_slice(&memory[..count]);
        }
        require(count == ask.size || ask.direction == Direction::Read, Error::File(libc::EFBIG))?;
        Ok(count)
    }
}
