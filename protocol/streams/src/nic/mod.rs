//! The software NIC, as its owner sees it.

mod card;
mod transfer;

use std::fmt;
use std::sync::{Arc, Weak};

use warpcall_world::{Device, DeviceError, Joiner, Lock, MemoryKind, Parker, Place, Threads};

use self::card::Card;
use crate::rings::Rings;
use crate::{DEPTH_MAX, Error, QueueOptions, QueuePair};

/// An address at which nothing is ever registered.
const NOWHERE: u64 = 0;

/// A thread that stands where a network card would. It watches doorbells, and copies each message
/// into the peer's next receive buffer. It ends when its last clone and queue pair are dropped.
#[derive(Clone)]
pub struct Nic(Arc<Running>);

/// On a GPU, freeing memory waits for every stream, and a stream may be waiting for the NIC. So the
/// NIC's thread never drops memory, and nobody drops any while holding the card's lock.
struct Running {
    device: Arc<dyn Device>,
    threads: Arc<dyn Threads>,
    card: Arc<Lock<Card>>,
    parker: Arc<dyn Parker>,
    /// The thread runs while this exists.
    power: Option<Arc<()>>,
    joiner: Lock<Option<Joiner>>,
}

fn run(card: &Lock<Card>, parker: &dyn Parker, power: &Weak<()>) {
    let mut empty_polls = 0u32;
    while power.strong_count() > 0 {
        if card.with(Card::poll) {
            empty_polls = 0;
        } else {
            parker.idle(empty_polls);
            empty_polls = empty_polls.saturating_add(1);
        }
    }
}

impl Nic {
    /// Starts one that reaches `device`'s memory.
    pub fn start(device: Arc<dyn Device>, threads: Arc<dyn Threads>) -> Result<Self, Error> {
        let card = Arc::new(Lock::new(&*threads, Card::new(device.dma()?)));
        let (parker, power) = (threads.parker(), Arc::new(()));
        let own = (card.clone(), parker.clone(), Arc::downgrade(&power));
        let started = threads.spawn("nic", Box::new(move || run(&own.0, &*own.1, &own.2)));
        let joiner = Lock::new(&*threads, Some(started.map_err(|_| DeviceError::OutOfMemory)?));
        Ok(Self(Arc::new(Running { device, threads, card, parker, power: Some(power), joiner })))
    }

    /// Lets messages use the whole allocation that `place` is in, and keeps it alive. Registering
    /// it again changes nothing. It must be memory of the NIC's device.
    pub fn register(&self, place: &Place) -> Result<(), Error> {
        let allocation = place.allocation();
        if allocation.kind() == MemoryKind::Pageable {
            return Err(Error::MemoryType);
        }
        self.0.device.require_addressable(place)?;
        let whole = Place::new(allocation.clone());
        drop(self.0.card.with(|card| card.regions.insert(whole)));
        Ok(())
    }

    /// Undoes that. A message or a receive that still names the allocation fails.
    pub fn deregister(&self, place: &Place) -> Result<(), Error> {
        let address = self.address_of(&Place::new(place.allocation().clone()));
        let removed = self.0.card.with(|card| card.regions.remove(address));
        // A send from it may be waiting for a receive.
        self.0.parker.unpark();
        removed.map(drop).ok_or(Error::NotRegistered)
    }

    /// The card knows memory only by address, and another device's may equal a registered one.
    pub(crate) fn address_of(&self, place: &Place) -> u64 {
        self.0.device.require_addressable(place).map_or(NOWHERE, |()| place.address())
    }

    /// Makes two queue pairs, each of which sends to the other.
    pub fn connected_pair(&self, options: QueueOptions) -> Result<(QueuePair, QueuePair), Error> {
        let (first, second) = (self.allocate(options)?, self.allocate(options)?);
        let numbers = (first.number, second.number);
        Ok((self.attach(first, numbers.1), self.attach(second, numbers.0)))
    }

    /// Makes a queue pair that sends to itself.
    pub fn loopback(&self, options: QueueOptions) -> Result<QueuePair, Error> {
        let rings = self.allocate(options)?;
        let number = rings.number;
        Ok(self.attach(rings, number))
    }

    fn allocate(&self, options: QueueOptions) -> Result<Rings, Error> {
        if !options.depth.is_power_of_two() || options.depth > DEPTH_MAX {
            return Err(Error::Depth);
        }
        let number = self.0.card.with(Card::take_number).ok_or(DeviceError::OutOfMemory)?;
        Rings::allocate(&*self.0.device, number, options)
    }

    fn attach(&self, rings: Rings, peer: u32) -> QueuePair {
        let rings = Arc::new(rings);
        self.0.card.with(|card| card.attach(rings.clone(), peer));
        self.0.parker.unpark();
        QueuePair::new(self.clone(), &*self.0.threads, rings)
    }

    pub(crate) fn forget(&self, number: u32) {
        // A simulated thread cannot wait while it unwinds.
        if !std::thread::panicking() {
            drop(self.0.card.with(|card| card.detach(number)));
            // A send may be waiting for one of its receives.
            self.0.parker.unpark();
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.power = None;
        self.parker.unpark();
        // As above. The thread ends by itself.
        if !std::thread::panicking()
            && let Some(join) = self.joiner.with(Option::take)
        {
            join();
        }
    }
}

impl fmt::Debug for Nic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Nic").finish_non_exhaustive()
    }
}
