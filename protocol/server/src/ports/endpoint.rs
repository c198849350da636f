//! Watches a range of ports, and runs a handler for each call on them.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use warpcall_wire::ports::{DeclarationError, PortLayout, PortOpcode, ServerPort, Side, Turn};
use warpcall_world::{Memory, Watch};

use super::call::{Call, Progress};
use super::refuse::refuse;
use super::region::Region;
use crate::by_number::ByNumber;
use crate::driver::Endpoint;
use crate::tasks::{Ended, Task, Tasks, started};
use crate::{Awaiting, Context, Event, Occupant, Place, Quarantine};

type Outcome = Result<(), Quarantine>;

/// How many calls ahead their memory is asked for, so that it comes while others are served.
const PREFETCH_DISTANCE: usize = 2;
/// A scan of this many ports takes about as long as a look at one.
const PORTS_PER_LOOK: usize = 16;
/// A port that is followed gets this many turns before the others are scanned again.
const FOLLOWED_TURNS_MAX: usize = 64;
/// While a port is followed, a scan stops to look at it after each stretch of this many.
const STRETCH_PORTS: usize = 512;

#[derive(Clone)]
pub(crate) struct PortHandler {
    pub(crate) opcode: &'static PortOpcode,
    pub(crate) validity: Result<(), DeclarationError>,
    start: Arc<dyn Fn(Call) -> Task<Outcome> + Send + Sync>,
}

impl PortHandler {
    pub(crate) fn new<F: Future<Output = Outcome> + 'static>(
        opcode: &'static PortOpcode,
        handler: impl Fn(Call) -> F + Send + Sync + 'static,
    ) -> Self {
        Self {
            opcode,
            validity: opcode.validate(),
            start: Arc::new(move |call| Box::pin(handler(call))),
        }
    }

    /// Serves `call`, or refuses it if its permission is lacking.
    pub(super) fn start(&self, call: Call) -> Task<Outcome> {
        let opcode = self.opcode;
        let permitted = call.context.permits(opcode.name, opcode.permission);
        if call.context.is_traced() {
            call.context.trace(call.place, opcode.name, format_args!("starts for {}", call.lanes));
        }
        if permitted { started(|| (self.start)(call)) } else { Box::pin(refuse(call, opcode)) }
    }
}

enum State {
    Free,
    Serving(Rc<RefCell<Progress>>),
    /// Boxed, since every call writes a state twice.
    Quarantined(Box<Quarantine>),
    /// Its call was left unfinished at shutdown.
    Abandoned,
}

/// Everything here is indexed from the first port of the range.
pub(crate) struct PortEndpoint {
    context: Context,
    layout: PortLayout,
    region: Region,
    first_port: u32,
    handlers: Arc<ByNumber<PortHandler>>,
    ports: Vec<Rc<RefCell<ServerPort>>>,
    states: Vec<State>,
    /// The clients' mailboxes as last seen, side by side for scanning.
    inboxes: Vec<u32>,
    /// Whether the last flip of each came while new calls were still admitted.
    admitted: Vec<bool>,
    /// Whether each has a call that has begun and not ended.
    counted: Vec<bool>,
    /// When each last moved, and what its handler waits for.
    moves: Vec<(Duration, Option<Awaiting>)>,
    tasks: Tasks<Outcome>,
    /// Empty between polls, and kept for its room.
    changed: Vec<usize>,
    /// The port that a scan last listed alone, unless one has listed several since.
    followed: Option<usize>,
    /// That of the last call to end, whose allocation the next one takes.
    spare_progress: Option<Rc<RefCell<Progress>>>,
}

impl PortEndpoint {
    pub(crate) fn new(
        context: Context,
        layout: PortLayout,
        region: Arc<dyn Memory>,
        ports: Range<u32>,
        handlers: Arc<ByNumber<PortHandler>>,
    ) -> Self {
        Self {
            tasks: Tasks::new(context.doorbell().clone(), ports.len()),
            inboxes: vec![0; ports.len()],
            moves: vec![(Duration::ZERO, None); ports.len()],
            admitted: vec![true; ports.len()],
            counted: vec![false; ports.len()],
            states: ports.clone().map(|_| State::Free).collect(),
            first_port: ports.start,
            ports: ports.map(|port| Rc::new(RefCell::new(ServerPort::new(layout, port)))).collect(),
            context,
            layout,
            region: Region::new(region),
            handlers,
            changed: Vec::new(),
            followed: None,
            spare_progress: None,
        }
    }

    fn place(&self, index: usize) -> Place {
        Place::Port(self.first_port + index as u32)
    }

    fn inbox(&self, index: usize) -> usize {
        self.layout.outbox(Side::Client, self.first_port + index as u32)
    }

    /// Takes the port's call off the doorbell's count, if it has one that is still on it.
    fn count_off(&mut self, index: usize) {
        if std::mem::take(&mut self.counted[index])
            && let Some((doorbell, _)) = &self.context.shared().settings.doorbell
        {
            doorbell.finish();
        }
    }

    fn prefetch(&self, index: usize) {
        self.ports[index].borrow().prefetch(&*self.region);
    }

    /// Looks at one port's mailbox, and returns whether that led to any work.
    fn serve(&mut self, index: usize, admit: bool) -> bool {
        let turn = self.ports[index].borrow_mut().poll(&*self.region);
        self.act_on(turn, index, admit)
    }

    fn act_on(&mut self, turn: Turn, index: usize, admit: bool) -> bool {
        self.inboxes[index] = self.ports[index].borrow().inbox();
        self.admitted[index] = admit;
        match (&self.states[index], turn) {
            (State::Quarantined(_) | State::Abandoned, _) | (_, Turn::Unchanged) => return false,
            (State::Free, _) if !admit => return false,
            (_, Turn::Illegal(value)) => self.quarantine(index, Quarantine::IllegalFlip(value)),
            (State::Free, Turn::Received) => self.begin(index),
            (State::Serving(_), Turn::Received) => self.resume(index),
        }
        true
    }

    /// Serves a port's next turn, if that comes within so many `looks`.
    fn serve_within(&mut self, looks: usize, index: usize, admit: bool) -> bool {
        let mut turns = (0..looks).map(|_| self.ports[index].borrow_mut().poll(&*self.region));
        let Some(turn) = turns.find(|&turn| turn != Turn::Unchanged) else { return false };
        if matches!(self.states[index], State::Free) {
            // Otherwise the slots would be asked for only once the header has come.
            self.prefetch(index);
        }
        self.act_on(turn, index, admit)
    }

    /// Stays with the only busy port for as long as its client answers sooner than a scan would end.
    fn follow(&mut self, index: usize, admit: bool) {
        let looks = self.ports.len() / PORTS_PER_LOOK;
        for _ in 0..FOLLOWED_TURNS_MAX {
            if !self.serve_within(looks, index, admit) {
                return;
            }
        }
    }

    /// Lists the ports whose mailboxes have changed, but serves the followed one at once if it is the
    /// first. Returns whether that led to any work.
    fn scan(&mut self, changed: &mut Vec<usize>, admit: bool) -> bool {
        let stretch = if self.followed.is_some() { STRETCH_PORTS } else { self.ports.len() };
        let mut found_work = false;
        for start in (0..self.ports.len()).step_by(stretch.max(1)) {
            if let Some(index) = self.followed.filter(|_| start > 0) {
                found_work |= self.serve_within(1, index, admit);
            }
            let known = &self.inboxes[start..self.ports.len().min(start + stretch)];
            let earlier = changed.len();
            self.region.scan(self.inbox(start), known, changed);
            changed[earlier..].iter_mut().for_each(|index| *index += start);
            if let Some(index) = self.followed.filter(|it| changed[..] == [*it]) {
                changed.clear();
                found_work |= self.serve_within(1, index, admit);
            }
        }
        found_work
    }

    fn begin(&mut self, index: usize) {
        self.counted[index] = true;
        let header = self.ports[index].borrow().header(&*self.region);
        let lanes = header.lanes;
        if !self.layout.has_lanes(lanes) {
            return self.quarantine(index, Quarantine::BadLanes(lanes));
        }
        let Some(handler) = self.handlers.get(header.opcode) else {
            return self.quarantine(index, Quarantine::UnknownOpcode(header.opcode));
        };
        let (context, region) = (self.context.clone(), self.region.clone());
        let (port, place) = (self.ports[index].clone(), self.place(index));
        let progress = Progress::start(handler.opcode, self.spare_progress.take());
        let call = Call::new(context, region, port, progress, (place, lanes));
        self.states[index] = State::Serving(call.progress.clone());
        self.tasks.insert(index, handler.start(call));
        self.resume(index);
    }

    fn end(&mut self, index: usize, ended: Ended<Outcome>) {
        let State::Serving(progress) = std::mem::replace(&mut self.states[index], State::Free)
        else {
            return;
        };
        let verdict = progress.borrow_mut().conclude(&self.context, ended);
        if let Err(reason) = verdict {
            return self.quarantine(index, reason);
        }
        self.count_off(index);
        let ended_on_a_receive = progress.borrow().received;
        self.spare_progress = Some(progress);
        if ended_on_a_receive {
            self.ports[index].borrow_mut().flip(&*self.region);
        } else if self.ports[index].borrow().owns() && self.admitted[index] {
            // The handler lingered after its last send, and the port has been reopened since.
            self.begin(index);
        }
    }

    fn quarantine(&mut self, index: usize, reason: Quarantine) {
        self.tasks.cancel(index);
        self.count_off(index);
        self.states[index] = State::Quarantined(Box::new(reason.clone()));
        self.moves[index] = (self.context.now(), None);
        self.context.raise(Event::Quarantined { port: self.first_port + index as u32, reason });
    }
}

impl Endpoint for PortEndpoint {
    fn poll(&mut self, admit: bool) -> bool {
        let mut changed = std::mem::take(&mut self.changed);
        let mut found_work = self.scan(&mut changed, admit);
        changed.iter().take(PREFETCH_DISTANCE).for_each(|&index| self.prefetch(index));
        for (served, &index) in changed.iter().enumerate() {
            if let Some(&ahead) = changed.get(served + PREFETCH_DISTANCE) {
                self.prefetch(ahead);
            }
            found_work |= self.serve(index, admit);
        }
        self.followed = match changed[..] {
            [] => self.followed,
            [only] => Some(only),
            _ => None,
        };
        if let Some(index) = self.followed.filter(|_| found_work) {
            self.follow(index, admit);
        }
        changed.clear();
        self.changed = changed;
        found_work
    }

    fn watch(&self) -> Option<Watch> {
        let memory = self.region.memory();
        Some(Watch { memory, at: self.inbox(0), known: self.inboxes.clone() })
    }

    fn resume(&mut self, index: usize) {
        if !self.tasks.has(index) {
            return;
        }
        let (ended, awaiting) = (self.tasks.resume(index), self.context.waits().take_latest());
        match ended {
            Some(ended) => self.end(index, ended),
            None => self.moves[index] = (self.context.now(), awaiting),
        }
    }

    fn survey(&self, now: Duration) -> Vec<Occupant> {
        let occupant = |(index, state): (usize, &State)| {
            let (opcode, step) = match state {
                State::Free | State::Abandoned => return None,
                State::Quarantined(reason) => (None, format!("quarantined: {reason}")),
                State::Serving(progress) => {
                    let progress = progress.borrow();
                    let step =
                        format!("message {}: {}", progress.messages + 1, progress.next_in_words());
                    (Some(progress.opcode.name), step)
                }
            };
            let owner = if self.ports[index].borrow().owns() { Side::Server } else { Side::Client };
            let (place, (last_moved, awaiting)) = (self.place(index), self.moves[index]);
            Some(Occupant {
                place,
                owner,
                opcode,
                step,
                awaiting,
                age: now.saturating_sub(last_moved),
            })
        };
        self.states.iter().enumerate().filter_map(occupant).collect()
    }

    fn is_quiet(&self) -> bool {
        let doorbell = self.context.shared().settings.doorbell.as_ref();
        doorbell.is_some_and(|(doorbell, _)| doorbell.is_quiet())
    }

    fn abandon(&mut self) {
        for index in 0..self.states.len() {
            let state = std::mem::replace(&mut self.states[index], State::Abandoned);
            if let State::Serving(progress) = state {
                self.tasks.cancel(index);
                self.count_off(index);
                let (port, opcode) =
                    (self.first_port + index as u32, progress.borrow().opcode.name);
                self.context.raise(Event::Abandoned { port, opcode });
            }
        }
    }
}
