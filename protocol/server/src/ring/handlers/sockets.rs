//! Sockets. A request that waits for one holds no thread and no buffer.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use warpcall_wire::ring::opcodes::{self, flag};
use warpcall_world::Direction;

use super::in_band;
use crate::handles::{Resource, Vacancy};
use crate::refusal::Refusal;
use crate::ring::request::STEP_BYTES;
use crate::signal::Signal;
use crate::socket::{Half, Patience, Socket};
use crate::{Builder, Failure, Request};

const IGNORED_FLAGS: i64 = flag::NO_SIGNAL | flag::MORE;
const AF_INET: u16 = 2;
const AF_INET6: u16 = 10;

pub(super) fn add(builder: Builder) -> Builder {
    builder
        .ring_opcode(&opcodes::LISTEN, listen)
        .ring_opcode(&opcodes::CONNECT, connect)
        .ring_opcode(&opcodes::ACCEPT, accept)
        .ring_opcode(&opcodes::SEND, send)
        .ring_opcode(&opcodes::RECV, receive)
}

fn named_socket(request: &Request) -> Result<Arc<Socket>, Failure> {
    Ok(request.context().handles().get(request.socket_handle()?, Resource::socket)?)
}

fn port(request: &Request) -> Result<u16, Failure> {
    request.record().offset.try_into().or(Err(Failure::Invalid("the port is over 65535")))
}

fn answer_with(request: &Request, vacancy: Vacancy, socket: Socket) -> Result<(), Failure> {
    request.set_code(vacancy.fill(Resource::Socket(Arc::new(socket))).cast_signed())
}

pub(super) fn close(request: &Request) -> Result<(), Failure> {
    request.context().handles().take(request.socket_handle()?, Resource::socket)?.closed.raise();
    Ok(())
}

async fn listen(request: Request) -> Result<(), Failure> {
    let vacancy = request.context().handles().vacancy()?;
    let (listeners, wanted) = (&request.ring.commons.listeners, port(&request)?);
    let (socket, port) = listeners.with(|all| all.listen(request.context(), wanted))?;
    request.set_offset(port.into())?;
    answer_with(&request, vacancy, socket)
}

async fn connect(request: Request) -> Result<(), Failure> {
    let address = str::from_utf8(&request.text()).ok().and_then(|text| text.parse().ok());
    let peer = SocketAddr::new(
        address.ok_or(Failure::Invalid("the address is not numeric"))?,
        port(&request)?,
    );
    let vacancy = request.context().handles().vacancy()?;
    answer_with(&request, vacancy, Socket::connect(request.context(), peer).await?)
}

/// A request's flags, once they are known to be among `known`.
#[derive(Clone, Copy)]
struct Flags(i64);

impl Flags {
    fn of(request: &Request, known: i64) -> Result<Self, Failure> {
        let flags = Self(request.record().offset);
        // Nothing says when more has come than can be peeked at already.
        if flags.0 & !(known | IGNORED_FLAGS) != 0 || flags.has(flag::PEEK | flag::WAIT_ALL) {
            return Err(Failure::Invalid("the flags are not supported"));
        }
        Ok(flags)
    }

    fn for_receiving(request: &Request) -> Result<Self, Failure> {
        Self::of(request, flag::PEEK | flag::DONT_WAIT | flag::WAIT_ALL)
    }

    fn has(self, flags: i64) -> bool {
        self.0 & flags == flags
    }

    fn patience<'a>(self, request: &'a Request, closed: &'a Signal) -> Patience<'a> {
        Patience {
            context: request.context(),
            closed: (!self.has(flag::DONT_WAIT)).then_some(closed),
        }
    }
}

/// Receives up to `length` bytes, a step at a time. It fails only if none came.
async fn receive_steps(
    half: &Half<'_>,
    mut patience: Patience<'_>,
    flags: Flags,
    length: usize,
    deliver: impl AsyncFn(&[u8]) -> Result<(), Failure>,
) -> Result<io::Result<()>, Failure> {
    let mut done = 0;
    while done < length {
        let step = half.retry(patience, |connection| {
            let mut bytes = vec![0; STEP_BYTES.min(length - done)];
            let received = if flags.has(flag::PEEK) {
                connection.peek(&mut bytes)
            } else {
                connection.read(&mut bytes)
            };
            bytes.truncate(received?);
            Ok(bytes)
        });
        let step = match step.await {
            Ok(step) if step.is_empty() && done == 0 => return Ok(half.check_ended_well()),
            Err(error) if done == 0 => return Ok(Err(error)),
            // Bytes that have left the socket must reach the device, whatever came after them.
            step => step.inspect_err(|error| half.keep_for_later(error)).unwrap_or_default(),
        };
        deliver(&step).await?;
        done += step.len();
        if step.is_empty() || flags.has(flag::PEEK) {
            break;
        } else if !flags.has(flag::WAIT_ALL) {
            patience.closed = None;
        }
        drop(step);
        patience.context.yield_now().await;
    }
    Ok(Ok(()))
}

async fn accept(request: Request) -> Result<(), Failure> {
    let (listener, length) = (named_socket(&request)?, request.room2().len());
    let flags = if length > 0 { Flags::for_receiving(&request)? } else { Flags(0) };
    let accepted = async {
        Ok((listener.accept(request.context()).await?, request.context().handles().vacancy()?))
    };
    let Ok((socket, vacancy)) = in_band(accepted.await)? else { return request.set_code(-1) };
    // The device cannot close a connection that it has not been told of, but it can close this.
    let patience = flags.patience(&request, &listener.closed);
    let half = socket.half(patience, Direction::Read).await?;
    match receive_steps(&half, patience, flags, length, async |step| request.deliver2(step).await)
        .await?
    {
        Err(error) if Refusal::caused(&error) => return Err(error.into()),
        // A connection that has failed already is still the device's to close.
        Err(error) => half.keep_for_later(&error),
        Ok(()) => {}
    }
    drop(half);
    answer_with(&request, vacancy, socket)
}

async fn receive(request: Request) -> Result<(), Failure> {
    let (socket, flags) = (named_socket(&request)?, Flags::for_receiving(&request)?);
    let (patience, length) = (flags.patience(&request, &socket.closed), request.room().len());
    let half = socket.half(patience, Direction::Read).await?;
    receive_steps(&half, patience, flags, length, async |step| request.deliver(step).await)
        .await??;
    let address = encode_address(half.connection.peer());
    request.deliver2(&address[..address.len().min(request.room2().len())]).await
}

/// Linux's `sockaddr_in` or `sockaddr_in6`.
fn encode_address(address: SocketAddr) -> Vec<u8> {
    let port = address.port().to_be_bytes();
    match address {
        SocketAddr::V4(v4) => {
            [&AF_INET.to_le_bytes()[..], &port, &v4.ip().octets(), &[0; 8]].concat()
        }
        SocketAddr::V6(v6) => {
            let (flow, scope) = (v6.flowinfo().to_le_bytes(), v6.scope_id().to_le_bytes());
            [&AF_INET6.to_le_bytes()[..], &port, &flow, &v6.ip().octets(), &scope].concat()
        }
    }
}

async fn send_all(request: &Request, socket: &Socket) -> Result<usize, Failure> {
    let patience = Flags::of(request, flag::DONT_WAIT)?.patience(request, &socket.closed);
    let (half, mut done) = (socket.half(patience, Direction::Write).await?, 0);
    while done < request.payload_bytes() {
        if done > 0 {
            request.context().yield_now().await;
        }
        match half.retry(patience, |connection| connection.write(&request.payload_step(done))).await
        {
            Ok(0) => break,
            Ok(sent) => done += sent,
            Err(error) if done == 0 => return Err(error.into()),
            Err(error) => {
                half.keep_for_later(&error);
                break;
            }
        }
    }
    Ok(done)
}

async fn send(request: Request) -> Result<(), Failure> {
    let sent = send_all(&request, &*named_socket(&request)?).await;
    if request.record().progress != 0 {
        // It fails only if a CLOSE got there first.
        _ = close(&request);
    }
    request.set_payload_used(sent?)
}
