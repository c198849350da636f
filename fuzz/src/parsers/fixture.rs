//! A server with no threads, in a temporary folder, whose network only takes notes.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::{future, io};

use tempfile::TempDir;
use warpcall_server::{ManualServer, Server, SetupError};
use warpcall_wire::Permission;
use warpcall_wire::ports::{PortLayout, Release};
use warpcall_wire::ring::{RingLayout, RingMemory};
use warpcall_world::{Connection, Host, Listener, Memory, Network, OsThreads, SharedMemory, Wait};

pub const HEAP_BYTES: usize = 256;

pub fn port_layout() -> PortLayout {
    PortLayout::new(Release::Llvm23, 1, 1).expect("the layout is valid")
}

/// Refuses everything, and keeps the address that it was last asked to connect to.
#[derive(Default)]
pub struct Unplugged(pub Mutex<Option<SocketAddr>>);

impl Network for Unplugged {
    fn listen(&self, _: SocketAddr) -> io::Result<Box<dyn Listener>> {
        Err(io::ErrorKind::NetworkDown.into())
    }

    fn connect(&self, address: SocketAddr) -> Wait<io::Result<Box<dyn Connection>>> {
        *self.0.lock().expect("nothing panics with it") = Some(address);
        Box::pin(future::ready(Err(io::ErrorKind::NetworkDown.into())))
    }
}

pub struct Fixture {
    pub folder: TempDir,
    pub network: Arc<Unplugged>,
    pub ring: RingMemory,
    pub ports: Arc<dyn Memory>,
}

impl Fixture {
    pub fn start() -> Result<(Self, ManualServer), SetupError> {
        let layout = RingLayout::new(1).expect("the layout is valid");
        let memory = |bytes| Arc::new(SharedMemory::zeroed(bytes));
        let (up, down) = (memory(HEAP_BYTES), memory(HEAP_BYTES));
        let fixture = Self {
            folder: tempfile::tempdir().expect("there is a temporary folder"),
            network: Arc::default(),
            ring: RingMemory { ring: memory(layout.ring_bytes()), up, down },
            ports: memory(port_layout().region_bytes()),
        };
        let mut host = Host::os(&fixture.folder).expect("the folder can be granted");
        host.network = fixture.network.clone();
        let server = Server::builder(host, Arc::new(OsThreads))
            .ring(layout, fixture.ring.clone())
            .ports(port_layout(), fixture.ports.clone())
            .allow(Permission::Sockets)
            .on_event(drop)
            .manual()?;
        Ok((fixture, server))
    }
}

/// Does all that the server can do without waiting.
pub fn run_dry(server: &mut ManualServer) {
    while server.poll() || server.run_job() {}
}
