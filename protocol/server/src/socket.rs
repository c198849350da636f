//! TCP sockets. None of their calls blocks, so they are made on the driver.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::{Arc, Weak};

use warpcall_world::{Connection, Direction, Listener, Lock, Wait};

use crate::budget::{Budget, Reservation};
use crate::refusal::Refusal;
use crate::signal::Signal;
use crate::{Awaiting, Context};

/// A port that is listened on, through any number of handles.
struct Queue {
    listener: Box<dyn Listener>,
    /// Only the first in line watches the socket, so a connection does not wake them all.
    turns: Budget,
}

enum Kind {
    Listening(Arc<Queue>),
    Connected {
        connection: Box<dyn Connection>,
        receivers: Budget,
        senders: Budget,
        untold_reset: Lock<bool>,
    },
}

/// What one handle names.
pub(crate) struct Socket {
    kind: Kind,
    pub(crate) closed: Signal,
}

/// The ports that are listened on.
#[derive(Default)]
pub(crate) struct Listeners(BTreeMap<u16, Weak<Queue>>);

impl Listeners {
    /// Returns the port too, which is any free one if `port` is 0.
    pub(crate) fn listen(&mut self, context: &Context, port: u16) -> io::Result<(Socket, u16)> {
        let queue = match self.0.get(&port).and_then(Weak::upgrade) {
            Some(queue) => queue,
            None => {
                let address = SocketAddr::new(context.shared().settings.listen_address, port);
                let listener = context.host().network.listen(address)?;
                Arc::new(Queue { listener, turns: Budget::new(context.threads(), 1) })
            }
        };
        let port = queue.listener.port();
        self.0.retain(|_, queue| queue.strong_count() > 0);
        self.0.insert(port, Arc::downgrade(&queue));
        Ok((Socket { kind: Kind::Listening(queue), closed: Signal::new(context.threads()) }, port))
    }
}

/// How a request waits for a socket.
#[derive(Clone, Copy)]
pub(crate) struct Patience<'a> {
    pub(crate) context: &'a Context,
    /// The wait ends when this is raised. Without it, there is no wait.
    pub(crate) closed: Option<&'a Signal>,
}

impl Patience<'_> {
    async fn turn(self, turns: &Budget) -> io::Result<Reservation> {
        match self.closed {
            Some(closed) => {
                self.context.wait_unless(closed, Awaiting::Turn, turns.reserve(1)).await
            }
            None => turns.try_reserve(1).ok_or(ErrorKind::WouldBlock.into()),
        }
    }

    async fn retry<T>(
        self,
        what: Awaiting,
        ready: impl Fn() -> Wait,
        mut call: impl FnMut() -> io::Result<T>,
    ) -> io::Result<T> {
        loop {
            match (call(), self.closed) {
                (Err(error), _) if error.kind() == ErrorKind::Interrupted => {}
                (Err(error), Some(closed)) if error.kind() == ErrorKind::WouldBlock => {
                    self.context.wait_unless(closed, what, ready()).await?;
                }
                (outcome, _) => return outcome,
            }
        }
    }
}

/// The sole use of one direction of a connection, so that a message's parts stay together.
pub(crate) struct Half<'a> {
    pub(crate) connection: &'a dyn Connection,
    direction: Direction,
    untold_reset: &'a Lock<bool>,
    _turn: Reservation,
}

impl Half<'_> {
    /// Notes an error that its request will not report, since that has moved bytes. The system tells
    /// of a reset only once, and after that the stream would seem to have ended well.
    pub(crate) fn keep_for_later(&self, error: &io::Error) {
        if error.kind() != ErrorKind::WouldBlock && !Refusal::caused(error) {
            self.untold_reset.with(|untold| *untold = true);
        }
    }

    /// What the end of the incoming bytes means.
    pub(crate) fn check_ended_well(&self) -> io::Result<()> {
        if self.untold_reset.with(std::mem::take) {
            Err(ErrorKind::ConnectionReset.into())
        } else {
            Ok(())
        }
    }

    /// Makes `call` until the connection is ready for it.
    pub(crate) async fn retry<T>(
        &self,
        patience: Patience<'_>,
        mut call: impl FnMut(&dyn Connection) -> io::Result<T>,
    ) -> io::Result<T> {
        let what = if self.direction == Direction::Read { Awaiting::Input } else { Awaiting::Peer };
        patience
            .retry(what, || self.connection.ready(self.direction), || call(self.connection))
            .await
    }
}

impl Socket {
    fn connected(context: &Context, connection: Box<dyn Connection>) -> Self {
        let [receivers, senders] = [(); 2].map(|()| Budget::new(context.threads(), 1));
        let untold_reset = Lock::new(context.threads(), false);
        let kind = Kind::Connected { connection, receivers, senders, untold_reset };
        Self { kind, closed: Signal::new(context.threads()) }
    }

    pub(crate) async fn connect(context: &Context, peer: SocketAddr) -> io::Result<Self> {
        let connecting = context.host().network.connect(peer);
        Ok(Self::connected(context, context.wait(Awaiting::Input, connecting).await??))
    }

    pub(crate) async fn accept(&self, context: &Context) -> io::Result<Self> {
        let Kind::Listening(queue) = &self.kind else { return Err(Refusal::UnknownHandle.into()) };
        let (patience, listener) =
            (Patience { context, closed: Some(&self.closed) }, &queue.listener);
        let _turn = patience.turn(&queue.turns).await?;
        let connection = patience.retry(Awaiting::Input, || listener.ready(), || listener.accept());
        Ok(Self::connected(context, connection.await?))
    }

    pub(crate) async fn half(
        &self,
        patience: Patience<'_>,
        direction: Direction,
    ) -> io::Result<Half<'_>> {
        let Kind::Connected { connection, receivers, senders, untold_reset } = &self.kind else {
            return Err(Refusal::UnknownHandle.into());
        };
        let turn =
            patience.turn(if direction == Direction::Read { receivers } else { senders }).await?;
        Ok(Half { connection: &**connection, direction, untold_reset, _turn: turn })
    }
}
