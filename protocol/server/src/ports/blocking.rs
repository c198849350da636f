//! Serving ports on the callers' threads, one whole call at a time.

use std::cell::{Cell, RefCell};
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{self, Poll, Waker};

use futures_lite::FutureExt;
use warpcall_wire::ports::{
    Exchange, Header, Message, Number, PortLayout, PortOpcode, Role, ServerPort, Side, Step, Turn,
};
use warpcall_world::{LaneMask, Lock, Memory};

use super::call::Progress;
use super::region::Region;
use super::{Call, PortHandler};
use crate::by_number::ByNumber;
use crate::shared::Shared;
use crate::tasks::{Doorbell, panicked};
use crate::{Context, Event, Place, Quarantine, log};

/// A scan stops at the first batch with a call in it, so a busy pass is not quadratic.
const SCAN_BATCH_PORTS: usize = 256;

/// An exchange that nobody declared is taken one message at a time.
const fn undeclared(exchange: &'static [Step]) -> PortOpcode {
    PortOpcode::new("CALLBACK", Number::Fixed(0), exchange)
}

static NO_MESSAGE: PortOpcode = undeclared(&[]);
static CLIENT_STREAM: PortOpcode = undeclared(&[Step::Client(BYTES)]);
static SERVER_STREAM: PortOpcode = undeclared(&[Step::Server(BYTES)]);
const BYTES: Message = Message::Stream("bytes", Role::Bytes);

struct Rack {
    /// A port is missing while a thread holds it, and for good once it is quarantined.
    ports: Vec<Option<ServerPort>>,
    /// What each client's mailbox holds while there is no call.
    quiet: Vec<u32>,
}

/// A server whose callers each take a port and see its call through, handler and jobs alike, on
/// their own threads. Unlike any other, it waits inside a port for as long as the client takes.
pub struct BlockingServer {
    shared: Arc<Shared>,
    /// Only for idling: a held port's handler is polled whether or not it was woken.
    doorbell: Arc<Doorbell>,
    layout: PortLayout,
    region: Arc<dyn Memory>,
    handlers: ByNumber<PortHandler>,
    rack: Lock<Rack>,
}

impl BlockingServer {
    pub(crate) fn new(
        shared: Arc<Shared>,
        layout: PortLayout,
        region: Arc<dyn Memory>,
        handlers: ByNumber<PortHandler>,
    ) -> Self {
        let ports = (0..layout.ports()).map(|port| Some(ServerPort::new(layout, port))).collect();
        let threads = &*shared.threads;
        let rack = Lock::new(threads, Rack { ports, quiet: vec![0; layout.ports() as usize] });
        let doorbell = Arc::new(Doorbell::new(threads, threads.parker()));
        Self { shared, doorbell, layout, region, handlers, rack }
    }

    /// Takes the lowest port from `first` on that has a call and that no thread holds. An error says
    /// why that port has been quarantined instead.
    pub fn take(&self, first: u32) -> Option<Result<HeldPort<'_>, Quarantine>> {
        let mut batches = (first..self.layout.ports()).step_by(SCAN_BATCH_PORTS);
        let (index, port, turn) =
            batches.find_map(|start| self.rack.with(|rack| self.take_in_batch(rack, start)))?;
        let context = Context::new(self.shared.clone(), self.doorbell.clone());
        let header = match turn {
            Turn::Illegal(value) => Err(Quarantine::IllegalFlip(value)),
            _ => Ok(port.header(&*self.region)),
        };
        let lanes = header.as_ref().map_or(LaneMask::EMPTY, |header| header.lanes);
        let (port, region) = (Rc::new(RefCell::new(port)), Region::new(self.region.clone()));
        let call = Call::new(
            context,
            region,
            port,
            Progress::start(&NO_MESSAGE, None),
            (Place::Port(index), lanes),
        );
        let opcode = header.as_ref().map_or(0, |header| header.opcode);
        let held = HeldPort { server: self, index, opcode, call, has_begun: Cell::new(false) };
        Some(match header {
            Ok(_) if self.layout.has_lanes(lanes) => Ok(held),
            Ok(_) => Err(held.quarantine(Quarantine::BadLanes(lanes))),
            Err(reason) => Err(held.quarantine(reason)),
        })
    }

    fn take_in_batch(&self, rack: &mut Rack, start: u32) -> Option<(u32, ServerPort, Turn)> {
        let (quiet, mut changed) = (&rack.quiet[start as usize..], Vec::new());
        let quiet = &quiet[..quiet.len().min(SCAN_BATCH_PORTS)];
        self.region.scan(self.layout.outbox(Side::Client, start), quiet, &mut changed);
        changed.into_iter().map(|offset| start + offset as u32).find_map(|index| {
            let place = &mut rack.ports[index as usize];
            let turn = place.as_mut()?.poll(&*self.region);
            let port = place.take_if(|port| port.owns() || turn != Turn::Unchanged)?;
            Some((index, port, turn))
        })
    }
}

/// A port with a call on it, which no other thread can take. If it is dropped, instead of being
/// served, closed or put back, it stays out of service, since its exchange may be half done.
///
/// An opcode with no handler can be served by hand, in any order of messages. For packets the
/// holder goes to the slots itself, while the port is the server's.
#[must_use = "a port that is dropped stays out of service"]
pub struct HeldPort<'a> {
    server: &'a BlockingServer,
    index: u32,
    opcode: u32,
    /// Handlers and streams get a twin of it.
    call: Call,
    has_begun: Cell<bool>,
}

impl HeldPort<'_> {
    /// The port's number.
    pub fn index(&self) -> u32 {
        self.index
    }

    /// The call's lanes and opcode.
    pub fn header(&self) -> Header {
        Header { lanes: self.call.lanes(), opcode: self.opcode }
    }

    /// Whether [`serve`](Self::serve) knows the opcode.
    pub fn has_handler(&self) -> bool {
        self.server.handlers.get(self.opcode).is_some()
    }

    /// Runs the opcode's handler to its end and closes the port, or else quarantines it.
    pub fn serve(self) -> Result<(), Quarantine> {
        let Some(handler) = self.server.handlers.get(self.opcode) else {
            return Err(self.quarantine(Quarantine::UnknownOpcode(self.opcode)));
        };
        let task = AssertUnwindSafe(handler.start(self.call_as(handler.opcode))).catch_unwind();
        let ended = self.wait(task)?.map_err(|panic| panicked(&*panic));
        let verdict = self.call.progress.borrow_mut().conclude(self.call.context(), ended);
        verdict.map_err(|reason| self.quarantine(reason))?;
        self.close()
    }

    /// Waits until the slots hold the client's next packets.
    pub fn await_packets(&self) -> Result<(), Quarantine> {
        self.wait(self.call.take(LaneMask::EMPTY)).map(drop)
    }

    /// Waits until the slots may be filled.
    pub fn await_turn(&self) -> Result<(), Quarantine> {
        self.wait(self.call.await_turn())
    }

    /// Sends what the slots hold.
    pub fn send_packets(&self) -> Result<(), Quarantine> {
        self.wait(self.call.give(LaneMask::EMPTY, &[]))
    }

    /// As [`Call::recv_stream`].
    pub fn recv_stream(&self) -> Result<Vec<Vec<u8>>, Quarantine> {
        let received = self.wait(self.call_as(&CLIENT_STREAM).recv_stream())?;
        received.map_err(|reason| self.quarantine(reason))
    }

    /// As [`Call::send_stream`].
    pub fn send_stream(&self, streams: &[&[u8]]) -> Result<(), Quarantine> {
        let sent = self.wait(self.call_as(&SERVER_STREAM).send_stream(streams))?;
        sent.map_err(|reason| self.quarantine(reason))
    }

    /// Ends the call, with a flip if the client is still owed one.
    pub fn close(self) -> Result<(), Quarantine> {
        if !self.has_begun.get() || self.call.progress.borrow().received {
            self.send_packets()?;
        }
        self.fate()?;
        self.put_back();
        Ok(())
    }

    /// Lets go of a call that has not been begun, so that it can be taken again.
    pub fn put_back(self) {
        self.write_log();
        let index = self.index as usize;
        let port = self.call.port.replace(ServerPort::new(self.server.layout, self.index));
        self.server.rack.with(|rack| {
            rack.quiet[index] = port.inbox() ^ u32::from(port.owns());
            rack.ports[index] = Some(port);
        });
    }

    /// A call on this port that goes on as `opcode` declares.
    fn call_as(&self, opcode: &'static PortOpcode) -> Call {
        let mut progress = self.call.progress.borrow_mut();
        (progress.opcode, progress.exchange) = (opcode, Exchange::new(opcode));
        self.call.twin()
    }

    fn fate(&self) -> Result<(), Quarantine> {
        let Progress { broken, .. } = &*self.call.progress.borrow();
        broken.clone().map_or(Ok(()), Err)
    }

    fn quarantine(&self, reason: Quarantine) -> Quarantine {
        self.call.progress.borrow_mut().broken = Some(reason.clone());
        self.call.context().raise(Event::Quarantined { port: self.index, reason: reason.clone() });
        self.write_log();
        reason
    }

    fn write_log(&self) {
        if self.call.context().log().borrow().needs_a_writer() {
            futures_lite::future::block_on(log::write_backlog(self.call.context().clone()));
        }
    }

    /// Polls `work` and the client's mailbox in turn.
    fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T, Quarantine> {
        self.fate()?;
        self.has_begun.set(true);
        let (mut work, mut empty_polls) = (pin!(work), 0_u32);
        loop {
            let waker = &mut task::Context::from_waker(Waker::noop());
            if let Poll::Ready(done) = work.as_mut().poll(waker) {
                return Ok(done);
            }
            let turn = self.call.port.borrow_mut().poll(&*self.server.region);
            empty_polls = match turn {
                Turn::Illegal(value) => return Err(self.quarantine(Quarantine::IllegalFlip(value))),
                Turn::Received => 0,
                Turn::Unchanged => {
                    self.server.doorbell.idle(empty_polls, &|| None);
                    empty_polls.saturating_add(1)
                }
            };
        }
    }
}
