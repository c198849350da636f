//! Takes requests off a ring, runs their handlers and writes their answers.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use warpcall_wire::ring::{Data, RingLayout, RingOpcode, ServedSlot, ServerEnd};

use super::request::{InFlight, Ring};
use super::{Failure, Request};
use crate::budget::Budget;
use crate::driver::Endpoint;
use crate::tasks::{Task, Tasks};
use crate::{Context, Event};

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

pub(crate) struct RingEndpoint {
    ring: Rc<Ring>,
    end: ServerEnd,
    handlers: BTreeMap<u32, RingHandler>,
    tasks: Tasks<Outcome>,
    in_flight: Vec<Option<Rc<InFlight>>>,
}

impl RingEndpoint {
    pub(crate) fn new(
        context: Context,
        layout: RingLayout,
        end: ServerEnd,
        handlers: BTreeMap<u32, RingHandler>,
    ) -> Self {
        let slots = layout.slots() as usize;
        let tasks = Tasks::new(context.doorbell().clone(), slots);
        let buffers = Budget::new(context.limits().ring_buffer_bytes_max);
        let paths = Budget::new(context.limits().ring_paths_max);
        let ring = Rc::new(Ring {
            context,
            memory: end.memory().clone(),
            buffers,
            paths,
            standard_streams: [(); 3].map(|()| Budget::new(1)),
        });
        Self { ring, end, handlers, tasks, in_flight: vec![None; slots] }
    }

    fn begin(&mut self, served: ServedSlot) {
        let slot = served.slot() as usize;
        let handler = self.handlers.get(&served.request().opcode).cloned();
        let in_flight = Rc::new(InFlight::new(served, handler.as_ref().map(|known| known.opcode)));
        self.in_flight[slot] = Some(in_flight.clone());
        let ring = self.ring.clone();
        let task = async move {
            let RingHandler { opcode, start } =
                handler.ok_or(Failure::Invalid("the opcode is unknown"))?;
            if !ring.context.permits(opcode.name, opcode.permission) {
                return Err(Failure::Invalid("the opcode is not permitted"));
            }
            let request = Request::validate(ring.clone(), in_flight, opcode)?;
            // Taken before any buffer, so that the two budgets cannot deadlock.
            let _descriptor = match request.path() {
                Ok(_) => Some(ring.paths.reserve(1).await),
                Err(_) => None,
            };
            start(request).await
        };
        self.tasks.insert(slot, Box::pin(task));
        self.resume(slot);
    }

    fn finish(&mut self, slot: usize, outcome: Outcome) {
        let Some(in_flight) = self.in_flight[slot].take() else { return };
        if let Some(opcode) = in_flight.opcode {
            if let Err(Failure::HandlerFault(problem)) = &outcome {
                let problem = problem.clone();
                self.ring.context.raise(Event::HandlerFault { opcode: opcode.name, problem });
            }
            if opcode.data == Data::StreamedResult {
                // An empty result has no framing for a client to decode.
                in_flight.served.borrow_mut().choose_raw(&self.ring.memory);
            }
        }
        self.end.finish(&in_flight.served.borrow(), &in_flight.answer(outcome.is_ok()));
    }
}

impl Endpoint for RingEndpoint {
    fn poll(&mut self, admit: bool) -> bool {
        let mut taken = Vec::new();
        if admit {
            self.end.poll(&mut taken);
        }
        let found_work = !taken.is_empty();
        taken.into_iter().for_each(|served| self.begin(served));
        found_work
    }

    fn resume(&mut self, slot: usize) {
        if let Some(ended) = self.tasks.resume(slot) {
            self.finish(slot, ended.unwrap_or_else(|panic| Err(Failure::HandlerFault(panic))));
        }
    }

    fn abandon(&mut self) {
        for slot in 0..self.in_flight.len() {
            self.tasks.cancel(slot);
            self.finish(slot, Err(Failure::Invalid("the server is shutting down")));
        }
    }
}
