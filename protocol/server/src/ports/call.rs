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
    /// It takes the place of `spare`, unless a handler has kept its call.
    #[inline]
    pub(super) fn start(
        opcode: &'static PortOpcode,
        spare: Option<Rc<RefCell<Self>>>,
    ) -> Rc<RefCell<Self>> {
        let exchange = Exchange::new(opcode);
        let progress = Self { opcode, exchange, messages: 0, received: false, broken: None };
        match spare.filter(|spare| Rc::strong_count(spare) == 1) {
            Some(spare) => {
                *spare.borrow_mut() = progress;
                spare
            }
            None => Rc::new(RefCell::new(progress)),
        }
    }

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
    #[inline]
    pub(super) fn new(
        context: Context,
        region: Region,
        port: Rc<RefCell<ServerPort>>,
        progress: Rc<RefCell<Progress>>,
        (place, lanes): (Place, LaneMask),
    ) -> Self {
        let meter = Meter::default();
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
    #[inline]
    pub fn next_message(&self) -> Option<(Side, Message)> {
        self.progress.borrow().exchange.next_message()
    }

    fn fail(&self, reason: Quarantine) -> Quarantine {
        self.progress.borrow_mut().broken.get_or_insert(reason).clone()
    }

    #[inline]
    fn require(&self, kept: bool, did: &str) -> Result<(), Quarantine> {
        if kept && self.progress.borrow().broken.is_none() { Ok(()) } else { Err(self.blame(did)) }
    }

    #[cold]
    fn blame(&self, did: &str) -> Quarantine {
        let (opcode, fault) =
            (self.progress.borrow().opcode.name, self.progress.borrow().fault(did));
        let (file, line) = (self.site.file(), self.site.line());
        self.context.trace(self.place, opcode, format_args!("wrongly {did} ({file}:{line})"));
        self.fail(fault)
    }

    fn blame_for_answering(&self, count: usize) -> Quarantine {
        match self.lanes.count() as usize {
            lanes if count < lanes => self.blame(&format!("answers {count} of {lanes} lanes")),
            lanes => self.blame(&format!("answers more than its {lanes} lanes")),
        }
    }

    /// Moves past the next message, which is `packets` or else `streams`.
    fn advance(&self, packets: &[Packet], streams: &[impl AsRef<[u8]>]) {
        let mut progress = self.progress.borrow_mut();
        if self.context.is_traced()
            && let Some((side, message)) = progress.exchange.next_message()
        {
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
    pub(super) fn await_turn(&self) -> impl Future<Output = ()> {
        poll_fn(|_| if self.port.borrow().owns() { Poll::Ready(()) } else { Poll::Pending })
    }

    fn flip(&self) {
        self.port.borrow_mut().flip(&*self.region);
        self.progress.borrow_mut().received = false;
    }

    /// How much of each slot moves for the message that is under way.
    #[inline]
    fn words(&self) -> usize {
        let needed = self.next_message().map_or(Packet::WORDS, |(_, message)| message.words());
        self.port.borrow().words_moved(needed)
    }

    /// Two packets in one direction have an acknowledgement between them.
    #[inline]
    fn acknowledge(&self) {
        if self.progress.borrow().received {
            self.flip();
        }
    }

    pub(super) async fn take(&self, lanes: LaneMask) -> Packets {
        self.acknowledge();
        self.await_turn().await;
        self.read(lanes)
    }

    #[inline]
    fn read(&self, lanes: LaneMask) -> Packets {
        self.progress.borrow_mut().received = true;
        let words = self.words();
        Packets::filled(&self.region, (lanes.count() as usize, words), |packets| {
            self.port.borrow().read(&*self.region, lanes, packets, words);
        })
    }

    pub(super) async fn give(&self, lanes: LaneMask, packets: &[Packet]) {
        self.await_turn().await;
        self.write(lanes, packets);
    }

    fn write(&self, lanes: LaneMask, packets: &[Packet]) {
        self.port.borrow().write(&*self.region, lanes, packets, self.words());
        self.flip();
    }

    /// Receives a packet from each lane.
    #[track_caller]
    #[inline]
    pub fn recv(&mut self) -> impl Future<Output = Result<Packets, Quarantine>> {
        self.site = Location::caller();
        // Not built on `take`: each layer of futures copies the packets' handle once more.
        async move {
            let declared = matches!(self.next_message(), Some((Side::Client, Message::Packet(_))));
            self.require(declared, "receives a packet")?;
            self.acknowledge();
            self.await_turn().await;
            let packets = self.read(self.lanes);
            self.advance(&packets, NO_STREAMS);
            Ok(packets)
        }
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

    async fn give_packets(
        &mut self,
        packets: impl IntoIterator<Item = Packet>,
    ) -> Result<(), Quarantine> {
        let declared = matches!(self.next_message(), Some((Side::Server, Message::Packet(_))));
        self.require(declared, "sends a packet")?;
        let shape = (self.lanes.count() as usize, self.words());
        let packets = Packets::gather(&self.region, shape, packets)
            .map_err(|count| self.blame_for_answering(count))?;
        // Not `give`, for the reason that `recv` is not `take`.
        self.await_turn().await;
        self.write(self.lanes, &packets);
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
        if streams.len() != self.lanes.count() as usize {
            return Err(self.blame_for_answering(streams.len()));
        }
        let mut packets = Packets::filled(&self.region, (streams.len(), Packet::WORDS), |_| ());
        for index in 0.. {
            let mut lanes = LaneMask::EMPTY;
            for (lane, bytes) in self.lanes.lanes().zip(streams) {
                if let Some(packet) = stream::packet(bytes.as_ref(), index) {
                    packets[lanes.count() as usize] = packet;
                    lanes.0 |= LaneMask::only(lane).0;
                }
            }
            if lanes.is_empty() {
                break;
            }
            self.give(lanes, &packets[..lanes.count() as usize]).await;
        }
        self.advance(&[], streams);
        Ok(())
    }
}
