//! TCP. None of these calls blocks.

use std::io;
use std::net::SocketAddr;

use super::{Channel, Wait};

/// Makes sockets.
pub trait Network: Send + Sync {
    /// Listens at `address`, on any free port if it names port 0.
    fn listen(&self, address: SocketAddr) -> io::Result<Box<dyn Listener>>;

    /// Ends once the connection stands, or has failed.
    fn connect(&self, address: SocketAddr) -> Wait<io::Result<Box<dyn Connection>>>;
}

/// A listening socket.
pub trait Listener: Send + Sync {
    /// The port that it listens on.
    fn port(&self) -> u16;

    /// Takes a connection that is waiting.
    fn accept(&self) -> io::Result<Box<dyn Connection>>;

    /// Ends when [`accept`](Self::accept) is worth another try.
    fn ready(&self) -> Wait;
}

/// A connected socket. Writing to one whose peer has gone is an error, and raises no signal.
pub trait Connection: Channel {
    /// Reads without taking the bytes away.
    fn peek(&self, into: &mut [u8]) -> io::Result<usize>;

    /// The other end.
    fn peer(&self) -> SocketAddr;

    /// Ends the connection in both directions.
    fn abort(&self);
}
