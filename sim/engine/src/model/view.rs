//! What an agent knows, and how releases and acquires pass that on.

use std::collections::BTreeMap;
use std::rc::Rc;

use warpcall_world::Scope;

use super::{Access, Clock, Kind, Message};
use crate::Site;
use crate::agent::{AgentId, Home};

/// Beyond this many, the messages that wait for an acquire fence are merged.
const UNACQUIRED_MAX: usize = 16;

/// A flag's region and offset.
type Place = (usize, usize);

/// A message that a load has picked up, and that a wider acquire could learn more from.
struct Unacquired {
    message: Rc<Message>,
    /// Where it was last picked up, unless it is several merged.
    flag: Option<Place>,
    acquired: Option<Scope>,
}

/// The messages that an agent holds.
#[derive(Default)]
struct Mail {
    /// What release fences have left for later stores to carry.
    fenced: Option<Rc<Message>>,
    /// This agent's last release on each flag. Its later stores to that flag carry it too.
    released: BTreeMap<Place, Rc<Message>>,
    /// What loads have picked up for a later acquire fence, or a later acquire of the same flag.
    unacquired: Vec<Unacquired>,
    /// What it, and the lanes that it has exchanged values with since, have read from memory that
    /// [orders by dependency](crate::SimMemory::order_by_dependency), until it acquires that.
    overheard: Option<Rc<Message>>,
}

// What every turn touches comes first.
#[repr(C)]
pub(crate) struct View {
    pub(crate) id: AgentId,
    pub(crate) home: Home,
    /// Counts this agent's releases: its accesses between two of them share an epoch.
    epoch: u32,
    /// Counts its stores and updates, wrapping, which places its accesses within an epoch.
    pub(crate) beat: u16,
    pub(crate) is_stream: bool,
    pub(crate) reaches_device: bool,
    /// It is boxed since most threads of a kernel never get any.
    mail: Option<Box<Mail>>,
    /// Lanes share it from a launch or a barrier until they learn something.
    clock: Rc<Clock>,
}

impl View {
    #[inline]
    pub(crate) fn new(id: AgentId, home: Home, clock: Rc<Clock>) -> Self {
        Self {
            id,
            home,
            is_stream: false,
            reaches_device: home != Home::Host,
            epoch: 1,
            beat: 0,
            clock,
            mail: None,
        }
    }

    /// Makes it as new, once it has [dropped](Self::drop_mail) its messages.
    #[inline(always)]
    pub(crate) fn renew(&mut self, new_id: AgentId, new_home: Home, known: &Rc<Clock>) {
        let Self { id, home, epoch, beat, is_stream, reaches_device, mail: _, clock } = self;
        (*id, *home, *epoch, *beat) = (new_id, new_home, 1, 0);
        (*is_stream, *reaches_device) = (false, new_home != Home::Host);
        if !Rc::ptr_eq(clock, known) {
            *clock = known.clone();
        }
    }

    /// Lets go of its messages, now that its agent has ended.
    #[inline]
    pub(crate) fn drop_mail(&mut self) {
        if self.mail.is_some() {
            self.mail = None;
        }
    }

    fn mail(&mut self) -> &mut Mail {
        self.mail.get_or_insert_default()
    }

    #[inline]
    pub(crate) fn overheard(&self) -> Option<&Rc<Message>> {
        self.mail.as_ref()?.overheard.as_ref()
    }

    pub(crate) fn overheard_mut(&mut self) -> &mut Option<Rc<Message>> {
        &mut self.mail().overheard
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

    /// What tells its next access from those of other agents, epochs and beats.
    #[inline(always)]
    pub(super) fn moment(&self) -> (AgentId, u32, u16) {
        (self.id, self.epoch, self.beat)
    }

    /// This agent, and the epoch of its next access.
    pub(crate) fn stamp(&self) -> (AgentId, u32) {
        (self.id, self.epoch)
    }

    /// Whether what `agent` did in `epoch` happens before this agent's next access.
    #[inline(always)]
    pub(crate) fn knows(&self, agent: AgentId, epoch: u32) -> bool {
        agent == self.id || self.clock.knows((agent, epoch))
    }

    /// Whether it knows that, or would after an acquire fence.
    pub(super) fn has_heard_of(&self, agent: AgentId, epoch: u32) -> bool {
        let mut unacquired = self.mail.iter().flat_map(|mail| &mail.unacquired);
        self.knows(agent, epoch)
            || unacquired.any(|it| it.message.tells_of((agent, epoch), self.home))
    }

    pub(super) fn has_overheard(&self, agent: AgentId, epoch: u32) -> bool {
        self.overheard().is_some_and(|it| it.tells_of((agent, epoch), self.home))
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
        let (agent, epoch) = self.end_epoch();
        clock.publish(agent, epoch);
    }

    /// Returns the stamp of the epoch that has ended.
    #[inline]
    pub(crate) fn end_epoch(&mut self) -> (AgentId, u32) {
        self.epoch += 1;
        (self.id, self.epoch - 1)
    }

    #[inline]
    pub(crate) fn clock(&self) -> &Rc<Clock> {
        &self.clock
    }

    #[inline]
    pub(crate) fn learn(&mut self, clock: &Clock) {
        Rc::make_mut(&mut self.clock).join(clock);
    }

    /// Takes `clock` for its own. It must already hold what this agent knew.
    #[inline]
    pub(crate) fn adopt(&mut self, clock: &Rc<Clock>) {
        self.clock = clock.clone();
    }

    /// Adds everything up to now to the `earlier` message, on each channel that `scope` covers.
    fn release(&mut self, earlier: Option<&Message>, scope: Scope) -> Rc<Message> {
        Rc::make_mut(&mut self.clock).publish(self.id, self.epoch);
        self.epoch += 1;
        Rc::new(Message::released(earlier, &self.clock, self.home, scope))
    }

    /// What a store to `flag` carries: its own release, earlier ones on that flag, and fences.
    #[inline]
    pub(crate) fn store_message(
        &mut self,
        flag: Place,
        release: Option<Scope>,
    ) -> Option<Rc<Message>> {
        // A release to the whole system replaces every channel anyway.
        let mail = self.mail.as_ref().filter(|_| release != Some(Scope::System));
        let carried = mail.and_then(|mail| match (mail.fenced.clone(), mail.released.get(&flag)) {
            (Some(mut fenced), Some(released)) => {
                Rc::make_mut(&mut fenced).absorb(released);
                Some(fenced)
            }
            (fenced, released) => fenced.or(released.cloned()),
        });
        let Some(scope) = release else { return carried };
        let message = self.release(carried.as_deref(), scope);
        self.mail().released.insert(flag, message.clone());
        Some(message)
    }

    /// What its fences have released to the whole system.
    #[inline]
    pub(crate) fn fenced(&self) -> Option<&Clock> {
        Some(&self.mail.as_ref()?.fenced.as_ref()?.system)
    }

    /// What its later stores carry to the whole system.
    pub(super) fn carried(&mut self) -> &mut Clock {
        &mut Rc::make_mut(self.mail().fenced.get_or_insert_default()).system
    }

    /// What is visible to the whole system when a stream hears of it needs no barrier of that stream.
    pub(crate) fn pass_on(&mut self, clock: &Clock) {
        if self.is_stream {
            self.carried().join(clock);
        }
    }

    pub(crate) fn release_fence(&mut self, scope: Scope) {
        let earlier = self.mail().fenced.take();
        self.mail().fenced = Some(self.release(earlier.as_deref(), scope));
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
        self.mail().fenced.iter().for_each(|fenced| earlier.absorb(fenced));
    }

    /// Adds everything up to now to `clock`, which may hold more than this agent will ever know.
    pub(crate) fn contribute_to(&mut self, clock: &mut Clock) {
        Rc::make_mut(&mut self.clock).publish(self.id, self.epoch);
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
        let (home, unacquired) = (self.home, &mut self.mail().unacquired);
        if let Some(known) = unacquired.iter_mut().find(|it| Rc::ptr_eq(&it.message, message)) {
            (known.flag, known.acquired) = (Some(flag), known.acquired.max(acquire));
            return;
        }
        if unacquired.len() == UNACQUIRED_MAX {
            let mut merged = Message::default();
            unacquired.drain(..).for_each(|it| merged.absorb_for(&it.message, home, it.acquired));
            unacquired.push(Unacquired { message: Rc::new(merged), flag: None, acquired: None });
        }
        let message = message.clone();
        unacquired.push(Unacquired { message, flag: Some(flag), acquired: acquire });
    }

    /// An acquire of `flag` also takes what the earlier loads of it picked up: PTX's acquire pattern.
    pub(crate) fn acquire_flag(&mut self, flag: Place, scope: Scope) {
        let is_due = |it: &&mut Unacquired| it.flag == Some(flag) && it.acquired < Some(scope);
        while let Some(due) =
            self.mail.as_mut().and_then(|mail| mail.unacquired.iter_mut().find(is_due))
        {
            due.acquired = Some(scope);
            let message = due.message.clone();
            self.acquire(&message, scope);
        }
    }

    pub(crate) fn acquire_fence(&mut self, scope: Scope) {
        let Some(mail) = &mut self.mail else { return };
        let (mut messages, mut overheard) =
            (std::mem::take(&mut mail.unacquired), mail.overheard.take());
        messages.iter().for_each(|it| self.acquire(&it.message, scope));
        overheard.iter().for_each(|message| self.acquire(message, scope));
        if self.effective(scope) == Scope::System {
            messages.clear();
            overheard = None;
        }
        let mail = self.mail();
        (mail.unacquired, mail.overheard) = (messages, overheard);
    }

    fn acquire(&mut self, message: &Message, scope: Scope) {
        if self.effective(scope) == Scope::System {
            self.learn(&message.system);
            self.pass_on(&message.system);
        }
        if let Home::Block(block) = self.home {
            message.tell_lane(Rc::make_mut(&mut self.clock), block, scope);
        }
    }
}
