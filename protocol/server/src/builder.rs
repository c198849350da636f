//! Configuring a server.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fmt, io};

use warpcall_wire::ports::{self, DeclarationError, Number, PortLayout, PortOpcode, Release};
use warpcall_wire::ring::{RingLayout, RingMemory, RingOpcode, ServerEnd};
use warpcall_wire::{LayoutError, Permission};
use warpcall_world::{Host, Memory, Parker, Threads};

use crate::by_number::ByNumber;
use crate::driver::DriverPlan;
use crate::ports::{PortEndpoint, PortHandler};
use crate::ring::{Commons, RingEndpoint, RingHandler};
use crate::shared::{HostFunctions, Listener, Resolver, Shared};
use crate::tasks::Doorbell;
use crate::trace::Narrator;
use crate::{
    BlockingServer, Call, Event, Failure, Interrupts, Limits, ManualServer, Quarantine, Request,
    Server, Stdio, environment,
};

/// Why a server could not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum SetupError {
    #[error(transparent)]
    Layout(#[from] LayoutError),
    #[error(transparent)]
    Declaration(#[from] DeclarationError),
    #[error("the number of {opcode} does not fit the 16 bits that {release} has for it")]
    NumberTooWide { opcode: &'static str, release: Release },
    #[error("{first} and {second} both have the number {number:#x}")]
    NumberTaken { number: u32, first: &'static str, second: &'static str },
    #[error("cannot start a server thread: {0}")]
    Spawn(#[source] io::Error),
    #[error("{variable} is {value:?}, but should be {expected}")]
    Environment { variable: &'static str, value: String, expected: &'static str },
}

/// What the embedder chose, and the running server still needs.
pub(crate) struct Settings {
    pub(crate) ring: Option<(RingLayout, RingMemory)>,
    /// How many of the drivers are the ring's. They come first.
    pub(crate) ring_drivers: usize,
    pub(crate) workers: usize,
    pub(crate) link_bytes_per_second: u64,
    pub(crate) limits: Limits,
    pub(crate) granted: BTreeSet<Permission>,
    pub(crate) listen_address: IpAddr,
    pub(crate) device_heap: Option<Range<u64>>,
    pub(crate) host_functions: HostFunctions,
    pub(crate) host_function_resolver: Option<Resolver>,
    pub(crate) stdio: Option<Arc<dyn Stdio>>,
    pub(crate) doorbell: Option<(ports::Doorbell, Arc<dyn Interrupts>)>,
    /// Jobs run on the thread of the handler that has them, since that may block.
    pub(crate) runs_jobs_in_place: bool,
    pub(crate) listeners: Vec<Listener>,
    pub(crate) exit_watchers: Vec<Listener>,
    pub(crate) stall_period: Option<Duration>,
    /// Where requests are traced to, instead of the process's subscriber.
    pub(crate) tracer: Option<tracing::Dispatch>,
    pub(crate) narrator: Option<Narrator>,
}

/// A server that has not started yet. It serves the standard opcodes unless told otherwise.
#[must_use]
pub struct Builder {
    host: Host,
    threads: Arc<dyn Threads>,
    settings: Settings,
    ports: Option<(PortLayout, Arc<dyn Memory>)>,
    ring_handlers: Vec<RingHandler>,
    port_handlers: Vec<PortHandler>,
    ring_drivers: u32,
    port_drivers: u32,
}

impl Builder {
    pub(crate) fn new(host: Host, threads: Arc<dyn Threads>) -> Self {
        // A simulation makes thousands of servers a second, so these are listed only once.
        static STANDARD: OnceLock<(Vec<RingHandler>, Vec<PortHandler>)> = OnceLock::new();
        let standard = STANDARD.get_or_init(|| {
            let bare = Self::without_opcodes(host.clone(), threads.clone());
            let full = crate::ports::add_standard(crate::ring::add_standard(bare));
            (full.ring_handlers, full.port_handlers)
        });
        let (ring_handlers, port_handlers) = standard.clone();
        Self { ring_handlers, port_handlers, ..Self::without_opcodes(host, threads) }
    }

    fn without_opcodes(host: Host, threads: Arc<dyn Threads>) -> Self {
        let settings = Settings {
            ring: None,
            ring_drivers: 0,
            workers: 4,
            link_bytes_per_second: 0,
            limits: Limits::default(),
            granted: [Permission::Basic, Permission::Files].into(),
            listen_address: Ipv4Addr::LOCALHOST.into(),
            device_heap: None,
            host_functions: HostFunctions::new(),
            host_function_resolver: None,
            stdio: None,
            doorbell: None,
            runs_jobs_in_place: false,
            listeners: Vec::new(),
            exit_watchers: Vec::new(),
            stall_period: None,
            tracer: None,
            narrator: None,
        };
        Self {
            host,
            threads,
            settings,
            ports: None,
            ring_handlers: Vec::new(),
            port_handlers: Vec::new(),
            ring_drivers: 1,
            port_drivers: 1,
        }
    }

    /// Sets the ring to serve. Starting the server initialises it, so its clients start after
    /// that, with their lap counters at zero.
    pub fn ring(mut self, layout: RingLayout, memory: RingMemory) -> Self {
        self.settings.ring = Some((layout, memory));
        self
    }

    /// Sets the ports to serve. Starting the server initialises them, so their clients start after
    /// that, with their locks at zero.
    pub fn ports(self, layout: PortLayout, region: Arc<dyn Memory>) -> Self {
        Self { ports: Some((layout, region)), ..self }
    }

    /// Adds a ring opcode, or replaces the one with the same name.
    pub fn ring_opcode<F>(
        mut self,
        opcode: &'static RingOpcode,
        handler: impl Fn(Request) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), Failure>> + 'static,
    {
        self.ring_handlers.retain(|known| known.opcode.name != opcode.name);
        self.ring_handlers.push(RingHandler::new(opcode, handler));
        self
    }

    /// Adds a port opcode, or replaces the one with the same name.
    pub fn port_opcode<F>(
        mut self,
        opcode: &'static PortOpcode,
        handler: impl Fn(Call) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), Quarantine>> + 'static,
    {
        self.port_handlers.retain(|known| known.opcode.name != opcode.name);
        self.port_handlers.push(PortHandler::new(opcode, handler));
        self
    }

    /// Removes the port opcode with this one's name.
    pub fn without_port_opcode(mut self, opcode: &PortOpcode) -> Self {
        self.port_handlers.retain(|known| known.opcode.name != opcode.name);
        self
    }

    /// Turns on release 23's doorbell, so that the ports' drivers sleep while no call is open. Every
    /// client must ring it, over a bus on which the host's and the device's updates of one word are
    /// atomic with each other. A thread of the server's waits on `interrupts`.
    pub fn doorbell(mut self, doorbell: ports::Doorbell, interrupts: Arc<dyn Interrupts>) -> Self {
        self.settings.doorbell = Some((doorbell, interrupts));
        self
    }

    /// Has the ports open and use `stdio`'s streams instead of the server's own. Their handles are
    /// then not validated, and the files that they open are not confined.
    pub fn stdio(mut self, stdio: impl Stdio + 'static) -> Self {
        self.settings.stdio = Some(Arc::new(stdio));
        self
    }

    /// Sets how many threads run blocking jobs: 4 by default. With 0 the drivers run them, and a
    /// slow job then delays other requests.
    pub fn workers(mut self, workers: usize) -> Self {
        self.settings.workers = workers;
        self
    }

    /// Sets how many threads share the ports: 1 by default, and at most one a port.
    pub fn port_drivers(self, port_drivers: u32) -> Self {
        Self { port_drivers, ..self }
    }

    /// Sets how many threads share the ring: 1 by default, and at most one a slot.
    pub fn ring_drivers(self, ring_drivers: u32) -> Self {
        Self { ring_drivers, ..self }
    }

    /// Says how fast the device reads host memory. A block stream on auto is then sent raw if the
    /// workers could not encode it as fast. By default the link is taken to be slow.
    pub fn link_speed(mut self, bytes_per_second: u64) -> Self {
        self.settings.link_bytes_per_second = bytes_per_second;
        self
    }

    /// Replaces the limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.settings.limits = limits;
        self
    }

    /// Grants a permission. An opcode that lacks its own is answered with a failure.
    pub fn allow(mut self, permission: Permission) -> Self {
        self.settings.granted.insert(permission);
        self
    }

    /// Sets the address that LISTEN binds: IPv4's loopback by default.
    pub fn listen_on(mut self, address: impl Into<IpAddr>) -> Self {
        self.settings.listen_address = address.into();
        self
    }

    /// Gives the ports' MALLOC `bytes` of device memory at `address` to hand out. Allocate them
    /// before the launch, and keep them until the kernel has ended.
    pub fn device_heap(mut self, address: u64, bytes: u64) -> Self {
        self.settings.device_heap = Some(address..address.saturating_add(bytes));
        self
    }

    /// Registers a function for HOST_CALL, which also needs [`Permission::HostCalls`]. It runs on a
    /// worker, and must make no call that waits for the kernel.
    pub fn host_function(
        mut self,
        number: u64,
        function: impl Fn(&[u8]) -> u64 + Send + Sync + 'static,
    ) -> Self {
        self.settings.host_functions.insert(number, Arc::new(function));
        self
    }

    /// Asks `resolve` for each HOST_CALL whose function is not [registered](Self::host_function).
    pub fn other_host_functions<F: Fn(&[u8]) -> u64 + Send + Sync + 'static>(
        mut self,
        resolve: impl Fn(u64) -> Option<F> + Send + Sync + 'static,
    ) -> Self {
        self.settings.host_function_resolver =
            Some(Box::new(move |number| Some(Arc::new(resolve(number)?))));
        self
    }

    /// Adds a receiver of the events, which then no longer go to standard error. It runs on a
    /// driver, so it should not block.
    pub fn on_event(mut self, on_event: impl Fn(Event) + Send + Sync + 'static) -> Self {
        self.settings.listeners.push(Box::new(on_event));
        self
    }

    /// Calls `watcher`, on a driver, with the code of each EXIT and ABORT. Other events go where
    /// they did.
    pub fn watch_exit(mut self, watcher: impl Fn(i32) + Send + Sync + 'static) -> Self {
        let listener = move |event: Event| event.exit_code().into_iter().for_each(&watcher);
        self.settings.exit_watchers.push(Box::new(listener));
        self
    }

    /// Also hands each line of the trace to `narrator`, on a driver, with the handler's source line
    /// where there is one. Of a port call it hears the lowest lane.
    pub fn on_trace(mut self, narrator: impl Fn(fmt::Arguments) + Send + Sync + 'static) -> Self {
        self.settings.narrator = Some(Box::new(narrator));
        self
    }

    /// Raises [`Event::Stalled`] when a port or a slot has not moved for `period`, once for each
    /// stall. `WARPCALL_STALL_SECONDS` overrides it.
    pub fn report_stalls_after(mut self, period: Duration) -> Self {
        self.settings.stall_period = Some(period);
        self
    }

    /// Starts the drivers and the workers on threads of their own.
    pub fn start(self) -> Result<Server, SetupError> {
        let (shared, plans) = self.plan(None)?;
        Server::spawn(shared, plans).map_err(SetupError::Spawn)
    }

    /// Makes a server with no threads, which the caller polls.
    pub fn manual(self) -> Result<ManualServer, SetupError> {
        let parker = self.threads.parker();
        let (shared, plans) = self.plan(Some(parker))?;
        Ok(ManualServer::new(shared, plans))
    }

    /// Makes a server of just these ports, with no doorbell, whose callers see each call through.
    pub fn blocking(
        mut self,
        layout: PortLayout,
        region: Arc<dyn Memory>,
    ) -> Result<BlockingServer, SetupError> {
        let handlers = number_port_handlers(self.port_handlers, layout.release())?;
        environment::apply(&mut self.settings)?;
        layout.initialise(&*region)?;
        self.settings.runs_jobs_in_place = true;
        let shared = Shared::new(self.host, self.threads, self.settings, Vec::new());
        Ok(BlockingServer::new(Arc::new(shared), layout, region, handlers))
    }

    /// Drivers that will share a thread share its `parker`.
    fn plan(
        mut self,
        parker: Option<Arc<dyn Parker>>,
    ) -> Result<(Arc<Shared>, Vec<DriverPlan>), SetupError> {
        environment::apply(&mut self.settings)?;
        let mut plans = Vec::new();
        if let Some((layout, memory)) = self.settings.ring.clone() {
            let handlers =
                Arc::new(ByNumber::new(self.ring_handlers.into_iter().map(|handler| {
                    Ok((Some(handler.opcode.number), handler.opcode.name, handler))
                }))?);
            let commons = Arc::new(Commons::new(&*self.threads, self.settings.limits));
            let ends = ServerEnd::new(layout, memory)?.split(self.ring_drivers);
            for (driver, end) in ends.into_iter().enumerate() {
                let (commons, handlers) = (commons.clone(), handlers.clone());
                plans.push(DriverPlan {
                    name: if driver == 0 {
                        "ring driver".to_owned()
                    } else {
                        format!("ring driver {driver}")
                    },
                    build: Box::new(move |context| {
                        Box::new(RingEndpoint::new(context, layout, (end, commons), &handlers))
                    }),
                });
            }
        }
        self.settings.ring_drivers = plans.len();
        if let Some((layout, region)) = self.ports {
            let handlers = Arc::new(number_port_handlers(self.port_handlers, layout.release())?);
            layout.initialise(&*region)?;
            if let Some((doorbell, _)) = &self.settings.doorbell {
                doorbell.install(layout, &*region)?;
            }
            let drivers = self.port_drivers.clamp(1, layout.ports());
            for driver in 0..drivers {
                let share =
                    layout.ports() * driver / drivers..layout.ports() * (driver + 1) / drivers;
                let (region, handlers) = (region.clone(), handlers.clone());
                plans.push(DriverPlan {
                    name: format!("port driver {driver}"),
                    build: Box::new(move |context| {
                        Box::new(PortEndpoint::new(context, layout, region, share, handlers))
                    }),
                });
            }
        }
        let parker = || parker.clone().unwrap_or_else(|| self.threads.parker());
        let doorbells =
            plans.iter().map(|_| Arc::new(Doorbell::new(&*self.threads, parker()))).collect();
        Ok((Arc::new(Shared::new(self.host, self.threads, self.settings, doorbells)), plans))
    }
}

fn number_port_handlers(
    handlers: Vec<PortHandler>,
    release: Release,
) -> Result<ByNumber<PortHandler>, SetupError> {
    ByNumber::new(handlers.into_iter().map(|handler| {
        let opcode = handler.opcode;
        handler.validity.clone()?;
        match (opcode.number, opcode.number.in_release(release)) {
            (Number::Fixed(_), None) => {
                Err(SetupError::NumberTooWide { opcode: opcode.name, release })
            }
            (_, number) => Ok((number, opcode.name, handler)),
        }
    }))
}
