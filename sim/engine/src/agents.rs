//! The live agents, by slot. A kernel's threads come and go by the million, so a new one moves into
//! what an ended one has left.

use std::ops::{Index, IndexMut};
use std::rc::Rc;

use crate::Exchange;
use crate::accesses::merge;
use crate::agent::{Agent, AgentId, Home, Sleeper, Slot, Wait};
use crate::model::{Clock, View, Watch};

#[derive(Default)]
pub(crate) struct Agents {
    entries: Vec<Agent>,
    /// These are as new, but for their views, seats and sites.
    free: Vec<Slot>,
}

impl Index<Slot> for Agents {
    type Output = Agent;

    #[inline(always)]
    fn index(&self, slot: Slot) -> &Agent {
        debug_assert!(self.entries[slot].is_live);
        &self.entries[slot]
    }
}

impl IndexMut<Slot> for Agents {
    #[inline(always)]
    fn index_mut(&mut self, slot: Slot) -> &mut Agent {
        debug_assert!(self.entries[slot].is_live);
        &mut self.entries[slot]
    }
}

impl Agents {
    /// Adds one that is no lane and has no site yet.
    #[inline(always)]
    pub(crate) fn insert(&mut self, id: AgentId, home: Home, known: &Rc<Clock>) -> Slot {
        let Some(slot) = self.free.pop() else {
            return self.append(View::new(id, home, known.clone()));
        };
        let agent = &mut self.entries[slot];
        agent.view.renew(id, home, known);
        (agent.seat, agent.site, agent.is_live) = (None, None, true);
        slot
    }

    #[inline(never)]
    fn append(&mut self, view: View) -> Slot {
        self.entries.push(Agent {
            seat: None,
            block: 0,
            wait: None,
            wait_number: 0,
            site: None,
            exchange: None,
            spin: None,
            view,
            watch: Watch::default(),
            ordered_at: None,
            awaits: None,
            unwinding: false,
            is_live: true,
        });
        self.entries.len() - 1
    }

    #[inline]
    pub(crate) fn discard(&mut self, slot: Slot) {
        // This names every field, so that a new one cannot be passed on to the next agent unnoticed.
        let Agent {
            seat: _,
            block: _,
            site: _,
            wait,
            wait_number,
            exchange,
            spin,
            view,
            watch,
            ordered_at,
            awaits,
            unwinding,
            is_live,
        } = &mut self[slot];
        (*wait, *wait_number, *exchange, *spin, *watch) = (None, 0, None, None, Watch::default());
        (*ordered_at, *awaits, *unwinding, *is_live) = (None, None, false, false);
        view.drop_mail();
        self.free.push(slot);
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.entries.len() - self.free.len()
    }

    #[inline]
    pub(crate) fn get(&self, slot: Slot) -> Option<&Agent> {
        self.entries.get(slot).filter(|agent| agent.is_live)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Slot, &Agent)> {
        self.entries.iter().enumerate().filter(|(_, agent)| agent.is_live)
    }

    /// What `sleeper` waits for, unless that wait is over.
    pub(crate) fn wait_of(&self, sleeper: Sleeper) -> Option<Wait> {
        self.get(sleeper.slot).filter(|agent| agent.wait_number == sleeper.wait_number)?.wait
    }

    /// Adds to a list that is never told when a wait is over, and so would otherwise only grow.
    pub(crate) fn enlist(&self, sleeper: Sleeper, list: &mut Vec<Sleeper>) {
        if list.len() == list.capacity() {
            list.retain(|&sleeper| self.wait_of(sleeper).is_some());
            list.reserve(list.len());
        }
        list.push(sleeper);
    }

    /// Ends the waits of these agents, and lists those that were waiting, but for the one that is `stepping`.
    #[inline(never)]
    pub(crate) fn end_waits(
        &mut self,
        slots: &[Slot],
        stepping: Option<Slot>,
        woken: &mut Vec<Slot>,
    ) {
        let (entries, stepping) = (&mut self.entries[..], stepping.unwrap_or(Slot::MAX));
        woken.extend_from_slice(slots);
        woken.retain(|&slot| entries[slot].end_wait() && slot != stepping);
    }

    /// Gives each of these lanes what their exchange came to, and what any of them has overheard.
    #[inline(never)]
    pub(crate) fn hand_out(&mut self, slots: &[Slot], exchange: &Rc<Exchange>) {
        let (entries, mut all) = (&mut self.entries[..], None);
        for &slot in slots {
            let agent = &mut entries[slot];
            agent.exchange = Some(exchange.clone());
            if let Some(message) = agent.view.overheard() {
                all = merge(all, Some(message.clone()));
            }
        }
        if all.is_some() {
            slots.iter().for_each(|&slot| entries[slot].view.overheard_mut().clone_from(&all));
        }
    }

    /// Orders what these agents have done, and `clock`, before what any of them does next.
    pub(crate) fn meet(&mut self, slots: &[Slot], mut clock: Clock) {
        let (entries, mut joined) = (&mut self.entries[..], std::ptr::null());
        // Joins come first: they are nearly free while the agents still share one tree.
        for known in slots.iter().map(|&slot| entries[slot].view.clock()) {
            if Rc::as_ptr(known) != joined {
                joined = Rc::as_ptr(known);
                clock.join(known);
            }
        }
        clock.publish_all(slots.iter().map(|&slot| entries[slot].view.end_epoch()));
        let clock = Rc::new(clock);
        slots.iter().for_each(|&slot| entries[slot].view.adopt(&clock));
    }
}
