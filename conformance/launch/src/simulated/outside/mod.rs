//! A simulated host that has this process's real standard streams and sockets.

mod relay;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use futures_lite::future::block_on;
use warpcall_sim::{FaultMix, SimHost};
use warpcall_world::{
    Channel, Connection, Direction, Host, Listener, Network, Output, StandardStreams, Wait,
};

use self::relay::Relay;
use crate::Error;

/// `real` with the simulator's clock, for a server on simulated threads.
pub(super) fn connect(real: Host) -> Result<Host, Error> {
    let relay = Relay::start().map_err(Error::new)?;
    let network = Arc::new(Relayed { real: real.network.clone(), relay: relay.clone() });
    let streams = Arc::new(Relayed { real: real.streams.clone(), relay });
    let mut host = SimHost::new(real.with_streams(streams), FaultMix::None).host();
    host.network = network;
    Ok(host)
}

/// Something real, whose waits end by way of the relay.
struct Relayed<T> {
    real: T,
    relay: Arc<Relay>,
}

fn relayed<T>(real: T, relay: &Arc<Relay>) -> Box<Relayed<T>> {
    Box::new(Relayed { real, relay: relay.clone() })
}

impl StandardStreams for Relayed<Arc<dyn StandardStreams>> {
    fn read_input(&self, into: &mut [u8]) -> io::Result<usize> {
        self.real.read_input(into)
    }

    /// It holds up the whole run, so that a reader's pace cannot change the schedule.
    fn write_output(&self, output: Output, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match self.real.write_output(output, bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    block_on(self.real.ready(Some(output)));
                }
                written => return written,
            }
        }
    }

    fn ready(&self, output: Option<Output>) -> Wait {
        self.relay.carry(self.real.ready(output))
    }
}

impl Network for Relayed<Arc<dyn Network>> {
    fn listen(&self, address: SocketAddr) -> io::Result<Box<dyn Listener>> {
        Ok(relayed(self.real.listen(address)?, &self.relay))
    }

    fn connect(&self, address: SocketAddr) -> Wait<io::Result<Box<dyn Connection>>> {
        let (connecting, relay) =
            (self.relay.carry(self.real.connect(address)), self.relay.clone());
        Box::pin(async move { Ok(relayed(connecting.await?, &relay) as _) })
    }
}

impl Listener for Relayed<Box<dyn Listener>> {
    fn port(&self) -> u16 {
        self.real.port()
    }

    fn accept(&self) -> io::Result<Box<dyn Connection>> {
        Ok(relayed(self.real.accept()?, &self.relay))
    }

    fn ready(&self) -> Wait {
        self.relay.carry(self.real.ready())
    }
}

impl Channel for Relayed<Box<dyn Connection>> {
    fn read(&self, into: &mut [u8]) -> io::Result<usize> {
        self.real.read(into)
    }

    fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        self.real.write(bytes)
    }

    fn ready(&self, direction: Direction) -> Wait {
        self.relay.carry(self.real.ready(direction))
    }
}

impl Connection for Relayed<Box<dyn Connection>> {
    fn peek(&self, into: &mut [u8]) -> io::Result<usize> {
        self.real.peek(into)
    }

    fn peer(&self) -> SocketAddr {
        self.real.peer()
    }

    fn abort(&self) {
        self.real.abort();
    }
}
