//! A port call as its handler sees it: held to its declaration, one message at a time.

use std::cell::RefCell;
use std::fmt;
use std::future::poll_fn;
use std::panic::Location;
use std::rc::Rc;
use std::task::Poll;

use warpcall_wire::ports::{Exchange, Message, Packet, PortOpcode, ServerPort, Side, stream};
use warpcall_world::LaneMask;

use super::packets::Packets;
use super::region::Region;
use crate::meter::Meter;
use crate::tasks::Ended;
use crate::trace::Site;
use crate::{Context, Event, Place, Quarantine, trace};

const NO_STREAMS: &[&[u8]] = &[];

/// How far a call has come. Its handler moves it on, and the endpoint judges where it ended.
pub(super) struct Progress {
    pub(super) opcode: &'static PortOpcode,
    pub(super) exchange: Exchange,
    /// How many messages are behind it.
    pub(super) messages: u64,
    /// The last packet was the client's, and has not been acknowledged.
    pub(super) received: bool,
    /// Kept so that a handler which ignores an error cannot go on out of step.
    pub(super) broken: Option<Quarantine>,
}

impl Progress {
    pub(super) fn next_in_words(&self) -> String {
        match self.exchange.next_message() {
            None => "the end".to_owned(),
            Some((side, Message::Packet(_))) => format!("a packet from the {side}"),
            Some((side, Message::Stream(..))) => format!("a stream from the {side}"),
        }
    }

    pub(super) fn fault(&self, did: &str) -> Quarantine {
        let problem = format!("{did} where its declaration has {}", self.next_in_words());
        Quarantine::HandlerFault { opcode: self.opcode.name, problem }
    }

    /// Judges a call whose handler has ended. An error is the reason to quarantine its port.
    pub(super) fn conclude(
        &mut self,
        context: &Context,
        ended: Ended<Result<(), Quarantine>>,
    ) -> Result<(), Quarantine> {
        let opcode = self.opcode.name;
        let outcome =
            ended.unwrap_or_else(|problem| Err(Quarantine::HandlerFault { opcode, problem }));
        let failure = self.broken.take().or(outcome.err());
        if self.exchange.next_message().is_some() {
            return Err(failure.unwrap_or_else(|| self.fault("ends")));
        }
        // The wire is in step and the port may look free already, so it has to stay in service.
        if let Some(failure) = failure {
            let problem = match failure {
                Quarantine::HandlerFault { problem, .. } => problem,
                other => format!("failed: {other}"),
            };
            context.raise(Event::HandlerFault { opcode, problem });
        }
        Ok(())
    }
}

/// One call on one port. Lists hold an element for each of [`lanes`](Self::lanes), lowest first.
///
/// Any message that the opcode's declaration does not have at that point is an error, which the
/// handler should pass on.
pub struct Call {
    pub(super) context: Context,
    pub(super) region: Region,
    pub(super) port: Rc<RefCell<ServerPort>>,
    pub(super) progress: Rc<RefCell<Progress>>,
    pub(super) place: Place,
    pub(super) lanes: LaneMask,
    /// Counts every stream that the call has received or read, until it ends.
    pub(super) meter: Meter,
    /// Where the handler asked for the message that is under way.
    pub(super) site: Site,
}

impl Call {
    pub(super) fn new(
        context: Context,
        region: Region,
        port: Rc<RefCell<ServerPort>>,
        opcode: &'static PortOpcode,
        (place, lanes): (Place, LaneMask),
    ) -> Self {
        let exchange = Exchange::new(opcode);
        let progress = Progress { opcode, exchange, messages: 0, received: false, broken: None };
        let (progress, meter) = (Rc::new(RefCell::new(progress)), Meter::default());
        Self { context, region, port, progress, place, lanes, meter, site: Location::caller() }
    }

    /// The same call, with a meter of its own.
    pub(super) fn twin(&self) -> Self {
        Self {
            context: self.context.clone(),
            region: self.region.clone(),
            port: self.port.clone(),
            progress: self.progress.clone(),
            meter: Meter::default(),
            ..*self
        }
    }

    /// Tells the embedder that the client misused this call's opcode.
    pub(crate) fn report_misuse(&self, problem: impl Into<String>) {
        let opcode = self.progress.borrow().opcode.name;
        self.context().raise(Event::Misuse { opcode, problem: problem.into() });
    }

    /// The way to the host.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The lanes that take part. There is at least one.
    pub fn lanes(&self) -> LaneMask {
        self.lanes
    }

    /// Who sends what next, or `None` at the end.
    pub fn next_message(&self) -> Option<(Side, Message)> {
        self.progress.borrow().exchange.next_message()
    }

    fn fail(&self, reason: Quarantine) -> Quarantine {
        self.progress.borrow_mut().broken.get_or_insert(reason).clone()
    }

    fn require(&self, kept: bool, did: &str) -> Result<(), Quarantine> {
        if kept && self.progress.borrow().broken.is_none() {
            return Ok(());
        }
        let (opcode, fault) =
            (self.progress.borrow().opcode.name, self.progress.borrow().fault(did));
        let (file, line) = (self.site.file(), self.site.line());
        self.context.trace(self.place, opcode, format_args!("wrongly {did} ({file}:{line})"));
        Err(self.fail(fault))
    }

    fn require_one_each(&self, count: usize) -> Result<(), Quarantine> {
        let lanes = self.lanes.count() as usize;
        if count == lanes {
            return Ok(());
        }
        self.require(false, &format!("answers {count} of {lanes} lanes"))
    }

    /// Moves past the next message, which is `packets` or else `streams`.
    fn advance(&self, packets: &[Packet], streams: &[impl AsRef<[u8]>]) {
        let mut progress = self.progress.borrow_mut();
        if let Some((side, message)) = progress.exchange.next_message() {
            let verb = if side == Side::Client { "sends" } else { "gets" };
            self.context.trace_lanes(
                self.place,
                progress.opcode.name,
                (self.lanes, self.site),
                |rank| {
                    fmt::from_fn(move |f| match message {
                        Message::Packet(fields) => {
                            write!(f, "{verb} {}", trace::packet(fields, &packets[rank]))
                        }
                        Message::Stream(name, _) => {
                            write!(f, "{verb} {name}={}", trace::bytes(streams[rank].as_ref()))
                        }
                    })
                },
            );
        }
        progress.exchange.advance(packets);
        progress.messages += 1;
    }

    /// The endpoint resumes the handler when the client flips, so no waker is needed.
    pub(super) async fn await_turn(&self) {
        poll_fn(|_| if self.port.borrow().owns() { Poll::Ready(()) } else { Poll::Pending }).await;
    }

    fn flip(&self) {
        self.port.borrow_mut().flip(&*self.region);
        self.progress.borrow_mut().received = false;
    }

    /// How much of each slot the message that is under way needs.
    fn words(&self) -> usize {
        self.next_message().map_or(Packet::WORDS, |(_, message)| message.words())
    }

    pub(super) async fn take(&self, lanes: LaneMask) -> Packets {
        if self.progress.borrow().received {
            // Two packets in one direction have an acknowledgement between them.
            self.flip();
        }
        self.await_turn().await;
        self.progress.borrow_mut().received = true;
        let mut packets = Packets::empty(&self.region);
        self.port.borrow().read(&*self.region, lanes, &mut packets.packets, self.words());
        packets
    }

    pub(super) async fn give(&self, lanes: LaneMask, packets: &[Packet]) {
        self.await_turn().await;
        self.port.borrow().write(&*self.region, lanes, packets, self.words());
        self.flip();
    }

    /// Receives a packet from each lane.
    #[track_caller]
    pub fn recv(&mut self) -> impl Future<Output = Result<Packets, Quarantine>> {
        self.site = Location::caller();
        self.take_packets()
    }

    /// Sends a packet to each lane.
    #[track_caller]
    pub fn send(
        &mut self,
        packets: impl IntoIterator<Item = Packet>,
    ) -> impl Future<Output = Result<(), Quarantine>> {
        self.site = Location::caller();
        self.give_packets(packets)
    }

    /// Sends the same packet to every lane.
    #[track_caller]
    pub fn send_all(&mut self, packet: Packet) -> impl Future<Output = Result<(), Quarantine>> {
        self.send(self.lanes.lanes().map(move |_| packet))
    }

    /// Receives a byte stream from each lane. A long one may have to wait for room.
    #[track_caller]
    pub fn recv_stream(&mut self) -> impl Future<Output = Result<Vec<Vec<u8>>, Quarantine>> {
        self.site = Location::caller();
        self.take_streams()
    }

    /// Sends a byte stream to each lane.
    #[track_caller]
    pub fn send_stream(
        &mut self,
        streams: &[impl AsRef<[u8]>],
    ) -> impl Future<Output = Result<(), Quarantine>> {
        self.site = Location::caller();
        self.give_streams(streams)
    }

    async fn take_packets(&mut self) -> Result<Packets, Quarantine> {
        let declared = matches!(self.next_message(), Some((Side::Client, Message::Packet(_))));
        self.require(declared, "receives a packet")?;
        let packets = self.take(self.lanes).await;
        self.advance(&packets, NO_STREAMS);
        Ok(packets)
    }

    async fn give_packets(
        &mut self,
        packets: impl IntoIterator<Item = Packet>,
    ) -> Result<(), Quarantine> {
        let declared = matches!(self.next_message(), Some((Side::Server, Message::Packet(_))));
        self.require(declared, "sends a packet")?;
        let (given, mut packets) = (packets, Packets::empty(&self.region));
        packets.packets.extend(given);
        self.require_one_each(packets.len())?;
        self.give(self.lanes, &packets).await;
        self.advance(&packets, NO_STREAMS);
        Ok(())
    }

    async fn take_streams(&mut self) -> Result<Vec<Vec<u8>>, Quarantine> {
        let declared = matches!(self.next_message(), Some((Side::Client, Message::Stream(..))));
        self.require(declared, "receives a stream")?;
        let mut packets = self.take(self.lanes).await;
        let lengths: Vec<u64> = packets.iter().map(|packet| packet.word(0)).collect();
        let claimed = lengths.iter().fold(0, |sum: u64, &length| sum.saturating_add(length));
        let limit = self.context.limits().stream_bytes_max;
        if claimed > limit as u64 {
            return Err(self.fail(Quarantine::StreamTooLong { claimed, limit }));
        }
        if self.meter.take(&self.context, claimed as usize).await.is_none() {
            let limit = self.context.limits().port_buffer_bytes_max;
            return Err(self.fail(Quarantine::BuffersFull { limit }));
        }
        let mut streams: Vec<_> =
            lengths.iter().map(|&it| Vec::with_capacity(it as usize)).collect();
        let mut unfinished = self.lanes;
        for index in 0.. {
            for (lane, packet) in unfinished.lanes().zip(&packets) {
                let rank = self.lanes.rank(lane) as usize;
                let bytes = stream::payload(packet, index, lengths[rank]);
                streams[rank].extend_from_slice(bytes);
            }
            let goes_on =
                |&lane: &u32| index + 1 < stream::packets(lengths[self.lanes.rank(lane) as usize]);
            unfinished = unfinished.lanes().filter(goes_on).collect();
            if unfinished.is_empty() {
                break;
            }
            packets = self.take(unfinished).await;
        }
        self.advance(&[], &streams);
        Ok(streams)
    }

    async fn give_streams(&mut self, streams: &[impl AsRef<[u8]>]) -> Result<(), Quarantine> {
        let declared = matches!(self.next_message(), Some((Side::Server, Message::Stream(..))));
        self.require(declared, "sends a stream")?;
        self.require_one_each(streams.len())?;
        let packets = &mut Packets::empty(&self.region).packets;
        for index in 0.. {
            let mut lanes = LaneMask::EMPTY;
            for (lane, bytes) in self.lanes.lanes().zip(streams) {
                if let Some(packet) = stream::packet(bytes.as_ref(), index) {
                    packets.push(packet);
                    lanes.0 |= LaneMask::only(lane).0;
                }
            }
            if lanes.is_empty() {
                break;
            }
            self.give(lanes, packets).await;
            packets.clear();
        }
        self.advance(&[], streams);
        Ok(())
    }
}
