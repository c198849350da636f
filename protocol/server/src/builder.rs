//! Configuring a server.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use warpcall_wire::ports::{DeclarationError, Number, PortLayout, PortOpcode, Release};
use warpcall_wire::ring::{RingLayout, RingMemory, RingOpcode, ServerEnd};
use warpcall_wire::{LayoutError, Permission};
use warpcall_world::{Host, Lock, Memory, Threads};

use crate::context::{Context, Shared};
use crate::driver::{Driver, DriverPlan, Endpoint};
use crate::handles::Handles;
use crate::log::Log;
use crate::pool::Pool;
use crate::ports::{PortEndpoint, PortHandler};
use crate::ring::{RingEndpoint, RingHandler};
use crate::tasks::Doorbell;
use crate::{Call, Event, Failure, Limits, ManualServer, Quarantine, Request, Server};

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
}

/// A server that has not started yet. It serves the standard opcodes unless told otherwise.
#[must_use]
pub struct Builder {
    host: Arc<dyn Host>,
    threads: Arc<dyn Threads>,
    ring: Option<(RingLayout, RingMemory)>,
    ports: Option<(PortLayout, Arc<dyn Memory>)>,
    ring_handlers: Vec<RingHandler>,
    port_handlers: Vec<PortHandler>,
    workers: usize,
    port_drivers: u32,
    limits: Limits,
    granted: BTreeSet<Permission>,
    on_event: Option<Box<dyn Fn(Event) + Send + Sync>>,
}

impl Builder {
    pub(crate) fn new(host: Arc<dyn Host>, threads: Arc<dyn Threads>) -> Self {
        let builder = Self {
            host,
            threads,
            ring: None,
            ports: None,
            ring_handlers: Vec::new(),
            port_handlers: Vec::new(),
            workers: 4,
            port_drivers: 1,
            limits: Limits::default(),
            granted: [Permission::Basic, Permission::Files].into(),
            on_event: None,
        };
        crate::ports::add_standard(crate::ring::add_standard(builder))
    }

    /// Sets the ring to serve. Starting the server initialises it, so its clients start after
    /// that, with their lap counters at zero.
    pub fn ring(self, layout: RingLayout, memory: RingMemory) -> Self {
        Self { ring: Some((layout, memory)), ..self }
    }

    /// Sets the ports to serve. Starting the server initialises them, so their clients start after
    /// that, with their lock bits at zero.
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

    /// Sets how many threads run blocking jobs: 4 by default. With 0 the drivers run them, and a
    /// slow job then delays other requests. A blocked standard stream takes most of one worker.
    pub fn workers(self, workers: usize) -> Self {
        Self { workers, ..self }
    }

    /// Sets how many threads share the ports: 1 by default, and at most one a port.
    pub fn port_drivers(self, port_drivers: u32) -> Self {
        Self { port_drivers, ..self }
    }

    /// Replaces the limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Grants a permission. An opcode that lacks its own is answered with a failure.
    pub fn allow(mut self, permission: Permission) -> Self {
        self.granted.insert(permission);
        self
    }

    /// Receives the events, instead of standard error. It runs on a driver, so it should not block.
    pub fn on_event(self, on_event: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { on_event: Some(Box::new(on_event)), ..self }
    }

    /// Starts the drivers and the workers on threads of their own.
    pub fn start(self) -> Result<Server, SetupError> {
        let workers = self.workers;
        let (shared, plans) = self.plan()?;
        Server::spawn(shared, plans, workers).map_err(SetupError::Spawn)
    }

    /// Makes a server with no threads, which the caller polls.
    pub fn manual(self) -> Result<ManualServer, SetupError> {
        let (shared, plans) = self.plan()?;
        Ok(ManualServer::new(shared, plans))
    }

    fn plan(self) -> Result<(Arc<Shared>, Vec<DriverPlan>), SetupError> {
        let threads = &*self.threads;
        let handles_max = self.limits.handles_max.min(self.host.open_files_max());
        let shared = Arc::new(Shared {
            pool: Pool::new(threads),
            handles: Lock::new(threads, Handles::new(threads, handles_max)),
            port_bytes_free: Lock::new(threads, self.limits.port_buffer_bytes_max),
            log: Lock::new(threads, Log::default()),
            host: self.host,
            threads: self.threads,
            limits: self.limits,
            granted: self.granted,
            on_event: self.on_event,
        });
        let mut plans = Vec::new();
        if let Some((layout, memory)) = self.ring {
            let handlers = number(self.ring_handlers.iter().map(|handler| {
                Ok((Some(handler.opcode.number), handler.opcode.name, handler.clone()))
            }))?;
            let end = ServerEnd::new(layout, memory)?;
            plans.push(plan_driver(&shared, "ring driver".to_owned(), move |context| {
                RingEndpoint::new(context, layout, end, handlers)
            }));
        }
        if let Some((layout, region)) = self.ports {
            let handlers = number_port_handlers(&self.port_handlers, layout.release())?;
            layout.initialise(&*region)?;
            let drivers = self.port_drivers.clamp(1, layout.ports());
            for driver in 0..drivers {
                let share =
                    layout.ports() * driver / drivers..layout.ports() * (driver + 1) / drivers;
                let (region, handlers) = (region.clone(), handlers.clone());
                plans.push(plan_driver(&shared, format!("port driver {driver}"), move |context| {
                    PortEndpoint::new(context, layout, region, share, handlers)
                }));
            }
        }
        Ok((shared, plans))
    }
}

fn plan_driver<E: Endpoint + 'static>(
    shared: &Arc<Shared>,
    name: String,
    endpoint: impl FnOnce(Context) -> E + Send + 'static,
) -> DriverPlan {
    let doorbell = Arc::new(Doorbell::new(&*shared.threads));
    let (shared, own_doorbell) = (shared.clone(), doorbell.clone());
    let build = Box::new(move || {
        let context = Context::new(shared, own_doorbell);
        Driver::new(context.clone(), Box::new(endpoint(context)))
    });
    DriverPlan { name, doorbell, build }
}

fn number_port_handlers(
    handlers: &[PortHandler],
    release: Release,
) -> Result<BTreeMap<u32, PortHandler>, SetupError> {
    number(handlers.iter().map(|handler| {
        let opcode = handler.opcode;
        opcode.validate()?;
        match (opcode.number, opcode.number.in_release(release)) {
            (Number::Fixed(_), None) => {
                Err(SetupError::NumberTooWide { opcode: opcode.name, release })
            }
            (_, number) => Ok((number, opcode.name, handler.clone())),
        }
    }))
}

/// Indexes handlers by number, leaving out those that have none.
fn number<H>(
    handlers: impl Iterator<Item = Result<(Option<u32>, &'static str, H), SetupError>>,
) -> Result<BTreeMap<u32, H>, SetupError> {
    let mut table = BTreeMap::new();
    for entry in handlers {
        if let (Some(number), second, handler) = entry?
            && let Some((first, _)) = table.insert(number, (second, handler))
        {
            return Err(SetupError::NumberTaken { number, first, second });
        }
    }
    Ok(table.into_iter().map(|(number, (_, handler))| (number, handler)).collect())
}
