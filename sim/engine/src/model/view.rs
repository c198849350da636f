//! What an agent knows, and how releases and acquires pass that on.
//!
//! A release and an acquire synchronise only if each one's scope covers the other's agent. So a
//! release leaves its clock on one channel for each scope that it covers, and an acquire takes
//! from each channel that its own scope covers.

use std::collections::BTreeMap;
use std::rc::Rc;

use warpcall_world::Scope;

use super::{Access, Clock, Kind};
use crate::Site;
use crate::agent::{AgentId, Home};

/// Beyond this many, the messages that wait for an acquire fence are merged.
const UNACQUIRED_MAX: usize = 16;

/// What a store passes to the loads that read it.
#[derive(Clone, Default)]
pub(crate) struct Message {
    system: Clock,
    device: Clock,
    /// In the order of their numbers.
    blocks: Vec<(u32, Clock)>,
}

impl Message {
    pub(crate) fn absorb(&mut self, other: &Self) {
        self.system.join(&other.system);
        self.device.join(&other.device);
        for (block, clock) in &other.blocks {
            match self.blocks.binary_search_by_key(block, |&(known, _)| known) {
                Ok(index) => self.blocks[index].1.join(clock),
                Err(index) => self.blocks.insert(index, (*block, clock.clone())),
            }
        }
    }

    fn tells_of(&self, stamp: (AgentId, u32), listener: Home) -> bool {
        self.system.knows(stamp)
            || self.device.knows(stamp)
            || self.channel_of(listener).is_some_and(|clock| clock.knows(stamp))
    }

    fn channel_of(&self, listener: Home) -> Option<&Clock> {
        let Home::Block(own) = listener else { return None };
        let index = self.blocks.binary_search_by_key(&own, |&(block, _)| block).ok()?;
        Some(&self.blocks[index].1)
    }

    /// Nobody is left to listen on an ended block's channel.
    pub(crate) fn forget_ended_blocks(&mut self, ended: &[bool]) {
        self.blocks.retain(|(block, _)| !ended[*block as usize]);
    }
}

/// A flag's region and offset.
type Place = (usize, usize);

/// A message that a load has picked up, and that a wider acquire could learn more from.
struct Unacquired {
    message: Rc<Message>,
    /// Where it was last picked up, unless it is several merged.
    flag: Option<Place>,
    acquired: Option<Scope>,
}

pub(crate) struct View {
    pub(crate) id: AgentId,
    pub(crate) home: Home,
    pub(crate) is_stream: bool,
    pub(crate) reaches_device: bool,
    /// Counts this agent's releases: its accesses between two of them share an epoch.
    epoch: u32,
    /// Counts its stores and updates, wrapping, which places its accesses within an epoch.
    pub(crate) beat: u16,
    clock: Clock,
    /// What release fences have left for later stores to carry.
    fenced: Option<Rc<Message>>,
    /// This agent's last release on each flag. Its later stores to that flag carry it too.
    released: BTreeMap<Place, Rc<Message>>,
    /// What loads have picked up for a later acquire fence, or a later acquire of the same flag.
    unacquired: Vec<Unacquired>,
    /// What it, and the lanes that it has exchanged values with since, have read from memory that
    /// [orders by dependency](crate::SimMemory::order_by_dependency), until it acquires that.
    pub(crate) overheard: Option<Rc<Message>>,
}

impl View {
    #[inline]
    pub(crate) fn new(id: AgentId, home: Home, clock: Clock) -> Self {
        Self {
            id,
            home,
            is_stream: false,
            reaches_device: home != Home::Host,
            epoch: 1,
            beat: 0,
            clock,
            fenced: None,
            released: BTreeMap::new(),
            unacquired: Vec::new(),
            overheard: None,
        }
    }

    /// The scope that an operation really has. A CPU has no narrower one than the system.
    #[inline]
    pub(crate) fn effective(&self, scope: Scope) -> Scope {
        if self.home == Home::Host { Scope::System } else { scope }
    }

    #[inline]
    pub(crate) fn access(&self, kind: Kind, scope: Scope, site: Site) -> Access {
        let Self { id: agent, epoch, beat, .. } = *self;
        Access { agent, epoch, beat, kind, scope: self.effective(scope), site }
    }

    /// This agent, and the epoch of its next access.
    pub(crate) fn stamp(&self) -> (AgentId, u32) {
        (self.id, self.epoch)
    }

    /// Whether what `agent` did in `epoch` happens before this agent's next access.
    #[inline]
    pub(crate) fn knows(&self, agent: AgentId, epoch: u32) -> bool {
        agent == self.id || self.clock.knows((agent, epoch))
    }

    /// Whether it knows that, or would after an acquire fence.
    pub(super) fn has_heard_of(&self, agent: AgentId, epoch: u32) -> bool {
        self.knows(agent, epoch)
            || self.unacquired.iter().any(|it| it.message.tells_of((agent, epoch), self.home))
    }

    pub(super) fn has_overheard(&self, agent: AgentId, epoch: u32) -> bool {
        self.overheard.as_ref().is_some_and(|it| it.tells_of((agent, epoch), self.home))
    }

    /// Adds everything up to now to `clock`, for a lock, a launch or a join. Unless the agent is
    /// ending, `clock` must hold nothing that it does not know.
    pub(crate) fn publish_into(&mut self, clock: &mut Clock) {
        clock.join(&self.clock);
        self.end_epoch_in(clock);
    }

    /// Adds this agent's own accesses up to now to `clock`, which must hold all that it knows. If it
    /// holds more, the agent must adopt it or end.
    pub(crate) fn end_epoch_in(&mut self, clock: &mut Clock) {
        clock.publish(self.id, self.epoch);
        self.epoch += 1;
    }

    #[inline]
    pub(crate) fn clock(&self) -> &Clock {
        &self.clock
    }

    pub(crate) fn learn(&mut self, clock: &Clock) {
        self.clock.join(clock);
    }

    /// Takes `clock` for its own. It must already hold what this agent knew.
    pub(crate) fn adopt(&mut self, clock: &Clock) {
        self.clock = clock.clone();
    }

    /// Adds everything up to now to `message`, on each channel that `scope` covers.
    fn release(&mut self, mut message: Message, scope: Scope) -> Rc<Message> {
        self.clock.publish(self.id, self.epoch);
        self.epoch += 1;
        if self.effective(scope) == Scope::System {
            message.system = self.clock.clone();
        }
        if let Home::Block(block) = self.home {
            message.blocks = vec![(block, self.clock.clone())];
            if scope >= Scope::Device {
                message.device = self.clock.clone();
            }
        }
        Rc::new(message)
    }

    /// What a store to `flag` carries: its own release, earlier ones on that flag, and fences.
    pub(crate) fn store_message(
        &mut self,
        flag: Place,
        release: Option<Scope>,
    ) -> Option<Rc<Message>> {
        let carried = match (self.fenced.clone(), self.released.get(&flag)) {
            // A release to the whole system replaces every channel anyway.
            _ if release == Some(Scope::System) => None,
            (Some(mut fenced), Some(released)) => {
                Rc::make_mut(&mut fenced).absorb(released);
                Some(fenced)
            }
            (fenced, released) => fenced.or(released.cloned()),
        };
        let Some(scope) = release else { return carried };
        let message = self.release(carried.map(Rc::unwrap_or_clone).unwrap_or_default(), scope);
        self.released.insert(flag, message.clone());
        Some(message)
    }

    /// What its fences have released to the whole system.
    pub(crate) fn fenced(&self) -> Option<&Clock> {
        self.fenced.as_ref().map(|message| &message.system)
    }

    /// What its later stores carry to the whole system.
    pub(super) fn carried(&mut self) -> &mut Clock {
        &mut Rc::make_mut(self.fenced.get_or_insert_default()).system
    }

    /// What is visible to the whole system when a stream hears of it needs no barrier of that stream.
    pub(crate) fn pass_on(&mut self, clock: &Clock) {
        if self.is_stream {
            self.carried().join(clock);
        }
    }

    pub(crate) fn release_fence(&mut self, scope: Scope) {
        let earlier = self.fenced.take().map(Rc::unwrap_or_clone).unwrap_or_default();
        self.fenced = Some(self.release(earlier, scope));
    }

    /// A sequentially consistent fence. It comes after each earlier one that it is morally strong
    /// with, and `earlier` is what those have released.
    pub(crate) fn enter_total_fence(&mut self, scope: Scope, earlier: &Message) {
        self.acquire_fence(scope);
        self.acquire(earlier, scope);
    }

    /// Its second half.
    pub(crate) fn leave_total_fence(&mut self, scope: Scope, earlier: &mut Message) {
        self.release_fence(scope);
        self.fenced.iter().for_each(|fenced| earlier.absorb(fenced));
    }

    /// Adds everything up to now to `clock`, which may hold more than this agent will ever know.
    pub(crate) fn contribute_to(&mut self, clock: &mut Clock) {
        self.clock.publish(self.id, self.epoch);
        self.epoch += 1;
        clock.join(&self.clock);
    }

    /// Takes the message of a store that was read, with or without an acquire.
    pub(crate) fn receive(&mut self, message: &Rc<Message>, flag: Place, acquire: Option<Scope>) {
        if let Some(scope) = acquire {
            self.acquire(message, scope);
            if self.effective(scope) == Scope::System {
                return;
            }
        }
        if let Some(known) = self.unacquired.iter_mut().find(|it| Rc::ptr_eq(&it.message, message))
        {
            (known.flag, known.acquired) = (Some(flag), known.acquired.max(acquire));
            return;
        }
        if self.unacquired.len() == UNACQUIRED_MAX {
            let mut merged = Message::default();
            self.unacquired.drain(..).for_each(|it| merged.absorb(&it.message));
            merged.blocks.retain(|(block, _)| self.home == Home::Block(*block));
            self.unacquired.push(Unacquired {
                message: Rc::new(merged),
                flag: None,
                acquired: None,
            });
        }
        let message = message.clone();
        self.unacquired.push(Unacquired { message, flag: Some(flag), acquired: acquire });
    }

    /// An acquire of `flag` also takes what the earlier loads of it picked up: PTX's acquire pattern.
    pub(crate) fn acquire_flag(&mut self, flag: Place, scope: Scope) {
        let is_due = |it: &&mut Unacquired| it.flag == Some(flag) && it.acquired < Some(scope);
        while let Some(due) = self.unacquired.iter_mut().find(is_due) {
            due.acquired = Some(scope);
            let message = due.message.clone();
            self.acquire(&message, scope);
        }
    }

    pub(crate) fn acquire_fence(&mut self, scope: Scope) {
        let messages = std::mem::take(&mut self.unacquired);
        messages.iter().for_each(|it| self.acquire(&it.message, scope));
        let overheard = self.overheard.take();
        overheard.iter().for_each(|message| self.acquire(message, scope));
        if self.effective(scope) != Scope::System {
            (self.unacquired, self.overheard) = (messages, overheard);
        }
    }

    fn acquire(&mut self, message: &Message, scope: Scope) {
        if self.effective(scope) == Scope::System {
            self.clock.join(&message.system);
            self.pass_on(&message.system);
        }
        if scope >= Scope::Device && self.home != Home::Host {
            self.clock.join(&message.device);
        }
        if let Some(clock) = message.channel_of(self.home) {
            self.clock.join(clock);
        }
    }
}
