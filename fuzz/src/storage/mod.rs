//! Any sequence of storage calls, in the simulator, gives the results and the bytes of a plain model.

mod disk;
mod model;

use std::sync::{Arc, mpsc};

use arbitrary::Arbitrary;
use warpcall_sim::{FaultMix, SimHost, SimThreads, Simulation};
use warpcall_storage::{
    Descriptor, Direction, Entry, Error, FileId, Outcome, Property, Request, Storage,
};
use warpcall_world::{Host, MemoryKind, Place, Stream};

use self::disk::Disk;
use self::model::{ALLOCATION_BYTES, Ask, FILES, Model};

const STEPS_MAX: usize = 40;
const ENTRIES_MAX: usize = 8;
const KINDS: [MemoryKind; 3] = [MemoryKind::Device, MemoryKind::Device, MemoryKind::Pinned];

/// A number near a multiple of a block, or now and then any at all.
#[derive(Arbitrary, Clone, Copy, Debug)]
struct Number {
    blocks: u8,
    off_by: i8,
    is_wild: u8,
    wild: i16,
}

impl Number {
    fn get(self) -> i64 {
        match self.is_wild {
            0xFF => i64::MAX - i64::from(self.wild.unsigned_abs()),
            0xFE => self.wild.into(),
            // Small ones are likelier, so that most transfers fit.
            shift => {
                i64::from((self.blocks % 36) >> (shift % 4)) * 4096 + i64::from(self.off_by / 16)
            }
        }
    }
}

#[derive(Arbitrary, Clone, Copy, Debug)]
struct Base {
    allocation: u8,
    is_interior: bool,
}

impl Base {
    fn get(self) -> (usize, usize) {
        (usize::from(self.allocation) % KINDS.len(), if self.is_interior { 1001 } else { 0 })
    }
}

#[derive(Arbitrary, Clone, Copy, Debug)]
struct Wish {
    writes: bool,
    file: u8,
    base: Base,
    size: Number,
    file_offset: Number,
    buffer_offset: Number,
}

#[derive(Arbitrary, Debug)]
enum Step {
    Transfer(Wish),
    Batch { entries: Vec<Wish>, capacity: u8, first_collect: u8, cancels: bool },
    InStreamOrder(Vec<Wish>),
    RegisterFile(u8),
    RegisterBuffer(Base, Number),
    DeregisterFile(u8),
    DeregisterBuffer(Base),
    SetCap(u8),
    Open,
    Close,
}

struct World {
    host: SimHost,
    storage: Storage,
    stream: Arc<dyn Stream>,
    disks: [Disk; FILES],
    handles: [FileId; FILES],
    memory: [Place; KINDS.len()],
    model: Model,
}

/// The target's body.
pub fn check(input: &[u8]) {
    let (seed, has_faults, steps): (u16, bool, Vec<Step>) = crate::structured(input);
    let real = Host::os(std::env::temp_dir()).expect("there is a temporary folder");
    let report = Simulation::seeded(seed.into()).run(move || {
        let faults = if has_faults { FaultMix::Hidden } else { FaultMix::None };
        let mut world = World::new(SimHost::new(real, faults));
        let prelude = (0..FILES as u8).map(Step::RegisterFile);
        for step in prelude.chain(steps.into_iter().take(STEPS_MAX)) {
            world.take(&step);
            world.compare(&step);
        }
    });
    assert_eq!(report.finding, None);
}

impl World {
    fn new(host: SimHost) -> Self {
        let (device, model) = (warpcall_sim::device(), Model::new());
        let storage =
            Storage::builder().world(Arc::new(SimThreads), host.host().clock).workers(2).build();
        storage.set(Property::BounceBufferKib, model::BOUNCE_BYTES as u64 / 1024).unwrap();
        // With one buffer, what the cache holds does not depend on the schedule.
        storage.set(Property::CacheKib, model::BOUNCE_BYTES as u64 / 1024).unwrap();
        let memory = KINDS.map(|kind| Place::new(device.allocate(kind, ALLOCATION_BYTES).unwrap()));
        memory.iter().zip(&model.memory).for_each(|(place, bytes)| place.write(bytes).unwrap());
        let disks = model.files.clone().map(Disk::new);
        Self {
            host,
            storage,
            stream: device.stream().unwrap(),
            disks,
            handles: [FileId(0); FILES],
            memory,
            model,
        }
    }

    fn place(&self, (allocation, offset): (usize, usize)) -> Place {
        self.memory[allocation].plus(offset)
    }

    fn spell_out(&self, wish: &Wish) -> (Ask, Request) {
        let ask = Ask {
            direction: if wish.writes { Direction::Write } else { Direction::Read },
            file: usize::from(wish.file) % FILES,
            base: wish.base.get(),
            size: wish.size.get() as usize,
            file_offset: wish.file_offset.get(),
            buffer_offset: wish.buffer_offset.get(),
        };
        let request =
            Request::new(ask.direction, self.handles[ask.file], &self.place(ask.base), ask.size);
        (ask, request.file_offset(ask.file_offset).buffer_offset(ask.buffer_offset))
    }

    fn take(&mut self, step: &Step) {
        match *step {
            Step::Open => assert_eq!(self.storage.open(), self.model.open()),
            Step::Close => assert_eq!(self.storage.close(), self.model.close()),
            Step::SetCap(pages) => {
                let kib = 2 * u64::from(pages);
                assert_eq!(self.storage.set(Property::PinnedKib, kib), self.model.set_cap(kib));
            }
            Step::RegisterFile(file) => self.register_file(usize::from(file) % FILES),
            Step::DeregisterFile(file) => {
                let file = usize::from(file) % FILES;
                assert_eq!(
                    self.storage.deregister_file(self.handles[file]),
                    self.model.deregister_file(file)
                );
            }
            Step::RegisterBuffer(base, length) => {
                let (base, length) = (base.get(), length.get() as usize);
                let found = self.storage.register_buffer(&self.place(base), length);
                assert_eq!(found, self.model.register_buffer(base, length));
            }
            Step::DeregisterBuffer(base) => {
                let found = self.storage.deregister_buffer(self.place(base.get()).address());
                assert_eq!(found, self.model.deregister_buffer(base.get()));
            }
            Step::Transfer(wish) => {
                let (ask, request) = self.spell_out(&wish);
                let expected = self.model.check(&ask).and_then(|()| self.model.transfer(&ask));
                assert_eq!(self.storage.transfer(&request), expected, "{ask:?}");
            }
            Step::InStreamOrder(ref wishes) => self.enqueue(wishes),
            Step::Batch { ref entries, capacity, first_collect, cancels } => {
                self.batch(
                    entries,
                    usize::from(capacity) % 10,
                    usize::from(first_collect) % 4,
                    cancels,
                );
            }
        }
    }

    fn register_file(&mut self, file: usize) {
        let (access, is_direct) = model::MODES[file];
        let way = |is_direct| self.host.adopt(Box::new(self.disks[file].way(is_direct)));
        let mut descriptor = Descriptor::new(file as i32, access, way(false));
        if is_direct {
            descriptor = descriptor.with_direct(way(true));
        }
        let found =
            self.storage.register_file(descriptor).map(|handle| self.handles[file] = handle);
        assert_eq!(found, self.model.register_file(file));
    }

    fn enqueue(&mut self, wishes: &[Wish]) {
        let ((done, results), mut expected) = (mpsc::channel(), Vec::new());
        for wish in wishes.iter().take(ENTRIES_MAX) {
            let ((ask, request), done) = (self.spell_out(wish), done.clone());
            let found =
                self.storage.enqueue(&*self.stream, request, move |result| _ = done.send(result));
            assert_eq!(found, self.model.require_file(ask.file));
            expected.extend(
                found.map(|()| self.model.check(&ask).and_then(|()| self.model.transfer(&ask))),
            );
        }
        self.stream.synchronize().unwrap();
        assert_eq!(results.try_iter().collect::<Vec<_>>(), expected);
    }

    fn batch(&mut self, wishes: &[Wish], capacity: usize, first_collect: usize, cancels: bool) {
        let made = self.storage.create_batch(capacity);
        let is_sized = if capacity == 0 { Err(Error::InvalidValue) } else { Ok(()) };
        assert_eq!(made.map(drop), self.model.require_open().and(is_sized));
        let Ok(batch) = made else { return };
        let (mut asks, mut entries) = (Vec::<Ask>::new(), Vec::new());
        for (ask, request) in wishes.iter().take(ENTRIES_MAX).map(|wish| self.spell_out(wish)) {
            if !asks.iter().any(|earlier| earlier.may_conflict_with(&ask)) {
                entries.push(Entry::new(request, asks.len() as u64));
                asks.push(ask);
            }
        }
        let expected = match asks.len() {
            0 => Err(Error::InvalidValue),
            count if count > capacity => Err(Error::BatchFull),
            _ => asks.iter().try_for_each(|ask| self.model.check(ask)),
        };
        assert_eq!(self.storage.submit(batch, &entries), expected);
        let owed = if expected.is_ok() { asks.len() } else { 0 };
        let mut events =
            self.storage.collect(batch, first_collect, first_collect.max(1), None).unwrap();
        assert!((first_collect.min(owed)..=first_collect.max(1)).contains(&events.len()));
        if cancels {
            self.storage.cancel(batch).unwrap();
        }
        events.extend(self.storage.collect(batch, ENTRIES_MAX, ENTRIES_MAX, None).unwrap());
        events.sort_by_key(|event| event.cookie);
        assert!(events.iter().map(|event| event.cookie).eq(0..owed as u64), "{events:?}");
        for (event, ask) in events.iter().zip(&asks) {
            if !(cancels && event.outcome == Outcome::Canceled) {
                let expected =
                    self.model.transfer(ask).map_or_else(Outcome::Failed, Outcome::Complete);
                assert_eq!(event.outcome, expected, "{ask:?}");
            }
        }
        self.storage.destroy_batch(batch).unwrap();
    }

    fn compare(&self, step: &Step) {
        assert_eq!(
            (self.storage.use_count(), self.storage.pinned_bytes()),
            self.model.counts(),
            "{step:?}"
        );
        for (disk, expected) in self.disks.iter().zip(&self.model.files) {
            assert!(disk.holds(expected), "a file is wrong after {step:?}");
        }
        let mut found = vec![0; ALLOCATION_BYTES];
        for (place, expected) in self.memory.iter().zip(&self.model.memory) {
            place.read(&mut found).unwrap();
            assert!(found == *expected, "memory is wrong after {step:?}");
        }
    }
}
