//! TCP between the sockets of one host, much as Linux's loopback has it. Nothing else is reachable.

use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use warpcall_world::{Channel, Connection, Direction, Listener, Network, Wait};

use super::lock;

/// Far less than Linux holds, so that a sender meets a full connection soon.
const IN_FLIGHT_BYTES_MAX: usize = 48 << 10;
const FIRST_FREE_PORT: u16 = 32768;

/// One end of a connection.
#[derive(Default)]
struct End {
    unread: VecDeque<u8>,
    /// The peer will send no more, nor read.
    peer_gone: bool,
    /// The peer has reset the connection, so writes fail.
    reset: bool,
    /// As on Linux, only one call is told of a reset.
    reset_is_news: bool,
}

#[derive(Default)]
struct State {
    /// Each port's address, and the connections that wait there.
    listeners: BTreeMap<u16, (SocketAddr, VecDeque<(usize, SocketAddr)>)>,
    /// In pairs: an end's peer has its index with the last bit flipped.
    ends: Vec<End>,
    ports_taken: u16,
    failed: bool,
    failed_a_call: bool,
    /// By the end, or by the port with the other bits set.
    waiting: BTreeMap<usize, Vec<Waker>>,
    woken: Vec<Waker>,
}

fn port_key(port: u16) -> usize {
    usize::MAX << 16 | usize::from(port)
}

impl State {
    fn free_port(&mut self) -> io::Result<u16> {
        for _ in FIRST_FREE_PORT..=u16::MAX {
            let port = FIRST_FREE_PORT | self.ports_taken;
            self.ports_taken = self.ports_taken.wrapping_add(1);
            if !self.listeners.contains_key(&port) {
                return Ok(port);
            }
        }
        Err(ErrorKind::AddrInUse.into())
    }

    fn notify(&mut self, key: usize) {
        self.woken.extend(self.waiting.remove(&key).into_iter().flatten());
    }

    /// What a call that cannot go on fails with.
    fn blocked<T>(&mut self) -> io::Result<T> {
        self.failed_a_call |= self.failed;
        Err(if self.failed { ErrorKind::NetworkDown } else { ErrorKind::WouldBlock }.into())
    }

    fn close(&mut self, end: usize, resets: bool) {
        let unread = std::mem::take(&mut self.ends[end].unread);
        self.ends[end].peer_gone = true;
        let peer = &mut self.ends[end ^ 1];
        peer.reset_is_news |= !peer.peer_gone && (resets || !unread.is_empty());
        (peer.peer_gone, peer.reset) = (true, peer.reset || peer.reset_is_news);
        self.notify(end);
        self.notify(end ^ 1);
    }
}

#[derive(Clone, Default)]
pub(super) struct SimNetwork(Arc<Mutex<State>>);

impl SimNetwork {
    /// Waking is a switch point, so it comes after the lock.
    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = lock(&self.0);
        let (outcome, woken) = (change(&mut state), std::mem::take(&mut state.woken));
        drop(state);
        woken.into_iter().for_each(Waker::wake);
        outcome
    }

    fn until(&self, key: usize, is_ready: impl Fn(&State) -> bool + Send + 'static) -> Wait {
        let network = self.clone();
        Box::pin(poll_fn(move |context| {
            let mut state = lock(&network.0);
            if state.failed || is_ready(&state) {
                return Poll::Ready(());
            }
            state.waiting.entry(key).or_default().push(context.waker().clone());
            Poll::Pending
        }))
    }

    pub(super) fn has_failed_a_call(&self) -> bool {
        lock(&self.0).failed_a_call
    }

    /// From now on, whatever would wait fails.
    pub(super) fn fail(&self) {
        self.change(|state| {
            state.failed = true;
            state.woken.extend(std::mem::take(&mut state.waiting).into_values().flatten());
        });
    }
}

impl Network for SimNetwork {
    fn listen(&self, address: SocketAddr) -> io::Result<Box<dyn Listener>> {
        let port = self.change(|state| {
            let port = if address.port() == 0 { state.free_port()? } else { address.port() };
            if state.listeners.contains_key(&port) {
                return Err(io::Error::from(ErrorKind::AddrInUse));
            }
            state.listeners.insert(port, (address, VecDeque::new()));
            Ok(port)
        })?;
        Ok(Box::new(SimListener { network: self.clone(), port }))
    }

    fn connect(&self, peer: SocketAddr) -> Wait<io::Result<Box<dyn Connection>>> {
        let network = self.clone();
        Box::pin(async move {
            let end = network.change(|state| {
                let (end, own) = (state.ends.len(), SocketAddr::new(peer.ip(), state.free_port()?));
                let reaches = |bound: &SocketAddr| {
                    bound.ip() == peer.ip()
                        || (bound.ip().is_unspecified() && peer.ip().is_loopback())
                };
                let listener =
                    state.listeners.get_mut(&peer.port()).filter(|(bound, _)| reaches(bound));
                listener.ok_or(ErrorKind::ConnectionRefused)?.1.push_back((end + 1, own));
                state.ends.extend([End::default(), End::default()]);
                state.notify(port_key(peer.port()));
                io::Result::Ok(end)
            })?;
            Ok(Box::new(SimConnection { network, end, peer }) as _)
        })
    }
}

struct SimListener {
    network: SimNetwork,
    port: u16,
}

impl Listener for SimListener {
    fn port(&self) -> u16 {
        self.port
    }

    fn accept(&self) -> io::Result<Box<dyn Connection>> {
        let (end, peer) = self.network.change(|state| {
            let next = state.listeners.get_mut(&self.port).and_then(|(_, queue)| queue.pop_front());
            next.map_or_else(|| state.blocked(), Ok)
        })?;
        Ok(Box::new(SimConnection { network: self.network.clone(), end, peer }))
    }

    fn ready(&self) -> Wait {
        let port = self.port;
        self.network.until(port_key(port), move |state| {
            state.listeners.get(&port).is_none_or(|(_, queue)| !queue.is_empty())
        })
    }
}

impl Drop for SimListener {
    fn drop(&mut self) {
        self.network.change(|state| {
            let queue = state.listeners.remove(&self.port).into_iter().flat_map(|(_, queue)| queue);
            queue.for_each(|(end, _)| state.close(end, true));
        });
    }
}

struct SimConnection {
    network: SimNetwork,
    end: usize,
    peer: SocketAddr,
}

impl SimConnection {
    fn receive(&self, into: &mut [u8], takes: bool) -> io::Result<usize> {
        self.network.change(|state| {
            let end = &mut state.ends[self.end];
            let length = into.iter_mut().zip(&end.unread).map(|(to, from)| *to = *from).count();
            match length {
                0 if std::mem::take(&mut end.reset_is_news) => {
                    return Err(ErrorKind::ConnectionReset.into());
                }
                0 if !end.peer_gone && !into.is_empty() => return state.blocked(),
                _ if takes => drop(end.unread.drain(..length)),
                _ => {}
            }
            state.notify(self.end ^ 1);
            Ok(length)
        })
    }
}

impl Channel for SimConnection {
    fn read(&self, into: &mut [u8]) -> io::Result<usize> {
        self.receive(into, true)
    }

    fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        self.network.change(|state| {
            let own = &mut state.ends[self.end];
            if std::mem::take(&mut own.reset_is_news) {
                return Err(ErrorKind::ConnectionReset.into());
            } else if own.peer_gone {
                // Only the first bytes to a peer that has closed seem to go out.
                let known = std::mem::replace(&mut own.reset, true);
                return if known {
                    Err(ErrorKind::BrokenPipe.into())
                } else {
                    Ok(bytes.len().min(IN_FLIGHT_BYTES_MAX))
                };
            }
            let unread = &mut state.ends[self.end ^ 1].unread;
            let length = bytes.len().min(IN_FLIGHT_BYTES_MAX - unread.len());
            unread.extend(&bytes[..length]);
            state.notify(self.end ^ 1);
            if length == 0 && !bytes.is_empty() { state.blocked() } else { Ok(length) }
        })
    }

    fn ready(&self, direction: Direction) -> Wait {
        let end = self.end;
        self.network.until(end, move |state| {
            state.ends[end].peer_gone
                || match direction {
                    Direction::Read => !state.ends[end].unread.is_empty(),
                    Direction::Write => state.ends[end ^ 1].unread.len() < IN_FLIGHT_BYTES_MAX,
                }
        })
    }
}

impl Connection for SimConnection {
    fn peek(&self, into: &mut [u8]) -> io::Result<usize> {
        self.receive(into, false)
    }

    fn peer(&self) -> SocketAddr {
        self.peer
    }

    fn abort(&self) {
        self.network.change(|state| {
            state.ends[self.end].reset = true;
            state.close(self.end, true);
        });
    }
}

impl Drop for SimConnection {
    fn drop(&mut self) {
        self.network.change(|state| state.close(self.end, false));
    }
}
