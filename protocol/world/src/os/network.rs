//! The operating system's TCP sockets.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;

use async_io::Async;

use super::Os;
use crate::{Channel, Connection, Direction, Listener, Network, Wait};

const BACKLOG: i32 = 1024;

impl Network for Os {
    fn listen(&self, address: SocketAddr) -> io::Result<Box<dyn Listener>> {
        let listener = TcpListener::bind(address)?;
        // Listening again only changes the length of the queue, which std keeps short.
        rustix::net::listen(&listener, BACKLOG)?;
        let port = listener.local_addr()?.port();
        Ok(Box::new(OsListener { listener: Arc::new(Async::new(listener)?), port }))
    }

    fn connect(&self, peer: SocketAddr) -> Wait<io::Result<Box<dyn Connection>>> {
        Box::pin(async move { OsConnection::of(Async::<TcpStream>::connect(peer).await?, peer) })
    }
}

struct OsListener {
    listener: Arc<Async<TcpListener>>,
    port: u16,
}

impl Listener for OsListener {
    fn port(&self) -> u16 {
        self.port
    }

    fn accept(&self) -> io::Result<Box<dyn Connection>> {
        let (stream, peer) = self.listener.get_ref().accept()?;
        OsConnection::of(Async::new(stream)?, peer)
    }

    fn ready(&self) -> Wait {
        super::ready(&self.listener, Direction::Read)
    }
}

impl Drop for OsListener {
    fn drop(&mut self) {
        // A command that is just starting holds a copy of the descriptor, and would keep it listening.
        _ = rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both);
    }
}

struct OsConnection {
    stream: Arc<Async<TcpStream>>,
    peer: SocketAddr,
}

impl OsConnection {
    fn of(stream: Async<TcpStream>, peer: SocketAddr) -> io::Result<Box<dyn Connection>> {
        // A device's sends are whole messages, and nothing else would flush them.
        stream.get_ref().set_nodelay(true)?;
        Ok(Box::new(Self { stream: Arc::new(stream), peer }))
    }
}

impl Channel for OsConnection {
    fn read(&self, into: &mut [u8]) -> io::Result<usize> {
        self.stream.get_ref().read(into)
    }

    fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        // std sends with MSG_NOSIGNAL.
        self.stream.get_ref().write(bytes)
    }

    fn ready(&self, direction: Direction) -> Wait {
        super::ready(&self.stream, direction)
    }
}

impl Connection for OsConnection {
    fn peek(&self, into: &mut [u8]) -> io::Result<usize> {
        self.stream.get_ref().peek(into)
    }

    fn peer(&self) -> SocketAddr {
        self.peer
    }

    fn abort(&self) {
        // It fails only if the connection has ended already.
        _ = self.stream.get_ref().shutdown(Shutdown::Both);
    }
}
