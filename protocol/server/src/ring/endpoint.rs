//! Takes requests off a ring, runs their handlers and writes their answers.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use warpcall_wire::ports::Side;
use warpcall_wire::ring::{Data, RingLayout, RingOpcode, ServedSlot, ServerEnd, header};
use warpcall_world::Watch;

use super::in_flight::InFlight;
use super::request::{Commons, Ring};
use super::{Failure, Request};
use crate::by_number::ByNumber;
use crate::driver::Endpoint;
use crate::tasks::{Task, Tasks};
use crate::{Awaiting, Context, Event, Occupant, Place, trace};

type Outcome = Result<(), Failure>;

#[derive(Clone)]
pub(crate) struct RingHandler {
    pub(crate) opcode: &'static RingOpcode,
    start: Arc<dyn Fn(Request) -> Task<Outcome> + Send + Sync>,
}

impl RingHandler {
    pub(crate) fn new<F: Future<Output = Outcome> + 'static>(
        opcode: &'static RingOpcode,
        handler: impl Fn(Request) -> F + Send + Sync + 'static,
    ) -> Self {
        Self { opcode, start: Arc::new(move |request| Box::pin(handler(request))) }
    }
}

#[derive(Clone, Default)]
struct Slot {
    in_flight: Option<Rc<InFlight>>,
    /// That of the last request that was taken since the last reset.
    opcode: Option<&'static RingOpcode>,
    awaiting: Option<Awaiting>,
    last_moved: Duration,
}

pub(crate) struct RingEndpoint {
    ring: Rc<Ring>,
    end: ServerEnd,
    /// Counted apart from the other drivers', which would fight over a cache line.
    handlers: ByNumber<Rc<RingHandler>>,
    tasks: Tasks<Outcome>,
    slots: Vec<Slot>,
    in_flight: usize,
    /// Empty between polls, and kept for its room.
    taken: Vec<ServedSlot>,
}

impl RingEndpoint {
    pub(crate) fn new(
        context: Context,
        layout: RingLayout,
        (end, commons): (ServerEnd, Arc<Commons>),
        handlers: &ByNumber<RingHandler>,
    ) -> Self {
        let slots = layout.slots() as usize;
        let tasks = Tasks::new(context.doorbell().clone(), slots);
        let ring = Rc::new(Ring {
            memory: end.memory().clone(),
            commons,
            moved: Cell::new(false),
            context,
        });
        let handlers = handlers.map(|it| Rc::new(it.clone()));
        let slots = vec![Slot::default(); slots];
        Self { ring, end, handlers, tasks, slots, in_flight: 0, taken: Vec::new() }
    }

    fn begin(&mut self, served: ServedSlot, now: Duration) {
        let slot = served.slot() as usize;
        let handler = self.handlers.get(served.request().opcode).cloned();
        let in_flight = Rc::new(InFlight::new(served, handler.as_ref().map(|known| known.opcode)));
        self.slots[slot].opcode = Some(in_flight.declaration());
        self.slots[slot].in_flight = Some(in_flight.clone());
        self.in_flight += 1;
        let ring = self.ring.clone();
        let task = async move {
            let handler = handler.ok_or(Failure::Invalid("no handler has its number"))?;
            let opcode = handler.opcode;
            if !ring.context.permits(opcode.name, opcode.permission) {
                return Err(Failure::Invalid("the opcode is not permitted"));
            }
            let place = in_flight.place();
            let mut request = Request::validate(ring, in_flight, opcode)?;
            request.context().trace(place, opcode.name, request.describe());
            if request.path().is_ok() {
                request.reserve_descriptor().await;
            }
            (handler.start)(request).await
        };
        self.tasks.insert(slot, Box::pin(task));
        self.run(slot, now);
    }

    fn run(&mut self, slot: usize, now: Duration) {
        let ended = self.tasks.resume(slot);
        self.slots[slot].awaiting = self.ring.context.waits().take_latest();
        self.slots[slot].last_moved = now;
        if let Some(ended) = ended {
            self.finish(slot, ended.unwrap_or_else(|panic| Err(Failure::HandlerFault(panic))));
        }
    }

    fn finish(&mut self, slot: usize, outcome: Outcome) {
        let Some(in_flight) = self.slots[slot].in_flight.take() else { return };
        let (context, opcode) = (&self.ring.context, in_flight.declaration());
        if let Err(Failure::HandlerFault(problem)) = &outcome {
            context.raise(Event::HandlerFault { opcode: opcode.name, problem: problem.clone() });
        }
        if opcode.data == Data::StreamedResult {
            // An empty result has no framing for a client to decode.
            in_flight.served.borrow_mut().choose_raw(&self.ring.memory);
        }
        let answer = in_flight.answer(outcome.is_ok());
        match outcome {
            Ok(()) => context.trace(in_flight.place(), opcode.name, trace::answer(opcode, &answer)),
            Err(why) => context.trace(
                in_flight.place(),
                opcode.name,
                format_args!("(#{}) ERROR: {why}", answer.opcode),
            ),
        }
        self.end.finish(&in_flight.served.borrow(), &answer);
        self.in_flight -= 1;
        self.ring.moved.set(true);
    }
}

impl Endpoint for RingEndpoint {
    fn poll(&mut self, admit: bool) -> bool {
        let (mut taken, mut time) = (std::mem::take(&mut self.taken), None);
        // Reading the clock costs as much as a request, so a whole poll has one time.
        let context = self.ring.context.clone();
        let mut now = || *time.get_or_insert_with(|| context.now());
        if admit {
            self.end.poll(&mut taken, |ticketed| {
                let slot = &mut self.slots[ticketed as usize];
                if slot.in_flight.is_none() {
                    slot.last_moved = now();
                }
            });
        }
        let found_work = !taken.is_empty();
        taken.drain(..).for_each(|served| self.begin(served, now()));
        self.taken = taken;
        found_work
    }

    fn watch(&self) -> Option<Watch> {
        let known = vec![self.end.quiet_tickets()?];
        Some(Watch { memory: self.ring.memory.ring.clone(), at: header::TICKETS, known })
    }

    fn resume(&mut self, slot: usize) {
        if self.tasks.has(slot) {
            self.run(slot, self.ring.context.now());
        }
    }

    fn abandon(&mut self) {
        for slot in 0..self.slots.len() {
            self.tasks.cancel(slot);
            self.finish(slot, Err(Failure::Invalid("the server is shutting down or being reset")));
        }
    }

    fn survey(&self, now: Duration) -> Vec<Occupant> {
        let occupant = |(index, slot): (u32, &Slot)| {
            let name = slot.opcode.map(|opcode| opcode.name);
            let (owner, opcode, step, awaiting) = if slot.in_flight.is_some() {
                (Side::Server, name, "in progress", slot.awaiting)
            } else if name.is_some() && self.end.status(index).is_final() {
                (Side::Client, name, "answered, and not yet released", None)
            } else if self.end.expects(index) {
                (Side::Client, None, "claimed, and not yet published", None)
            } else {
                return None;
            };
            let (place, age) = (Place::Slot(index), now.saturating_sub(slot.last_moved));
            Some(Occupant { place, owner, opcode, step: step.to_owned(), awaiting, age })
        };
        (0..).zip(&self.slots).filter_map(occupant).collect()
    }

    fn reset(&mut self) {
        self.end.reset();
        self.slots.fill(Slot::default());
    }

    fn take_moved(&mut self) -> bool {
        self.ring.moved.take()
    }

    fn has_requests(&self) -> bool {
        self.in_flight > 0
    }
}
