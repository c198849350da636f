//! What one execution is built from: the real server and the real clients, on a model's world.

use std::fmt::Display;
use std::sync::Arc;

use warpcall_server::{Builder, Event, Server};
use warpcall_wire::ports::{ClientPort, PortClient, PortLayout, PortOpcode, Release};
use warpcall_wire::ring::{RingClient, RingLayout, RingMemory};
use warpcall_world::{Host, Joiner, Memory, Threads};

use crate::defect::{Defect, SabotagedMemory};
use crate::explore::Body;
use crate::world::{
    Allocation, ModelLane, ModelMemory, ModelThreads, Sandbox, execution, run_lanes,
};
use crate::{Reason, world};

const RELEASE: Release = Release::Llvm22;

/// How large a model is. Its server and its warps are made from this, so it is what gets printed.
#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub(crate) warps: u32,
    pub(crate) lanes: u32,
    /// Calls or requests, for each lane.
    pub(crate) calls: u32,
    pub(crate) ports: u32,
    pub(crate) port_drivers: u32,
    pub(crate) slots: u32,
    pub(crate) workers: u32,
}

impl Size {
    pub(crate) const PORT: Self =
        Self { warps: 1, lanes: 1, calls: 1, ports: 1, port_drivers: 1, slots: 0, workers: 0 };
    pub(crate) const RING: Self = Self { ports: 0, port_drivers: 0, slots: 1, ..Self::PORT };
}

/// Unwraps what can only fail if the model itself is wrong.
pub(crate) fn or_reject<T>(result: Result<T, impl Display>) -> T {
    result.unwrap_or_else(|problem| {
        execution::fail(Reason::Setup, problem.to_string());
        execution::unwind()
    })
}

pub(crate) struct Stage {
    pub(crate) size: Size,
    pub(crate) sandbox: Arc<Sandbox>,
    host: Host,
    defect: Option<Defect>,
}

/// A ring and its client.
#[derive(Clone)]
pub(crate) struct Ring {
    pub(crate) layout: RingLayout,
    pub(crate) memory: RingMemory,
    pub(crate) client: Arc<RingClient>,
}

impl Stage {
    /// The body that runs `play` on a fresh stage.
    pub(crate) fn body(
        size: Size,
        sandbox: Sandbox,
        defect: Option<Defect>,
        play: impl Fn(&Self) + Send + Sync + 'static,
    ) -> Body {
        let sandbox = Arc::new(sandbox);
        Arc::new(move || {
            let host = or_reject(sandbox.fresh_host());
            play(&Self { size, sandbox: sandbox.clone(), host, defect: defect.clone() });
        })
    }

    pub(crate) fn memory(
        &self,
        size: usize,
        shares_words: bool,
        describe: impl Fn(usize) -> String + Send + Sync + 'static,
    ) -> Arc<dyn Memory> {
        let allocation = Allocation { size, shares_words, describe: Arc::new(describe) };
        match &self.defect {
            Some(Defect::Memory(by)) => Arc::new(SabotagedMemory::zeroed(allocation, by.clone())),
            _ => Arc::new(ModelMemory::zeroed(allocation)),
        }
    }

    /// A server that rejects the execution if it has to complain of a handler or a client.
    pub(crate) fn server(&self) -> Builder {
        let threads: Arc<dyn Threads> = match self.defect {
            Some(Defect::Threads(defect)) => Arc::new(defect),
            _ => Arc::new(ModelThreads),
        };
        let judge = |event: Event| {
            if let Event::Quarantined { .. }
            | Event::HandlerFault { .. }
            | Event::Abandoned { .. } = event
            {
                execution::fail_after_handler(event.to_string());
            }
        };
        let builder = Server::builder(self.host.clone(), threads).on_event(judge);
        builder.workers(self.size.workers as usize).port_drivers(self.size.port_drivers)
    }

    pub(crate) fn start(&self, builder: Builder) -> Server {
        or_reject(match self.defect {
            Some(Defect::Handler(replace)) => replace(builder).start(),
            _ => builder.start(),
        })
    }

    /// Shuts down in one order only. For a model that is not about that, trying every order would
    /// multiply its executions and show nothing new.
    pub(crate) fn finish(&self, server: Server) {
        world::explore_no_further();
        server.shutdown();
    }

    /// Runs `preamble` in one order only.
    pub(crate) async fn unexplored<T>(&self, preamble: impl Future<Output = T>) -> T {
        world::set_exploring(false);
        let result = preamble.await;
        world::set_exploring(true);
        result
    }

    /// Adds the ports to `builder`.
    pub(crate) fn with_ports(&self, builder: Builder) -> (Builder, Arc<PortClient>) {
        let width = [1, 32].into_iter().find(|&width| self.size.lanes <= width).unwrap_or(64);
        let layout = or_reject(PortLayout::new(RELEASE, self.size.ports, width));
        let region =
            self.memory(layout.region_bytes(), false, move |at| layout.place(at).to_string());
        let locks = self.memory(layout.lock_bytes(), false, |_| "the locks".to_owned());
        let client = or_reject(PortClient::new(layout, region.clone(), locks));
        (builder.ports(layout, region), Arc::new(client))
    }

    /// Adds a ring to `builder`.
    pub(crate) fn with_ring(
        &self,
        builder: Builder,
        first_ticket: u32,
        heap_bytes: usize,
    ) -> (Builder, Ring) {
        let layout = or_reject(RingLayout::new(self.size.slots)).starting_at(first_ticket);
        let heap =
            |name| self.memory(heap_bytes, true, move |at| format!("the {name} heap at {at}"));
        let ring = self.memory(layout.ring_bytes(), false, RingLayout::describe);
        let memory = RingMemory { ring, up: heap("up"), down: heap("down") };
        let client = self.ring_client(layout, &memory);
        (builder.ring(layout, memory.clone()), Ring { layout, memory, client })
    }

    /// A client with zeroed lap counters, as each launch after a reset needs.
    pub(crate) fn ring_client(&self, layout: RingLayout, memory: &RingMemory) -> Arc<RingClient> {
        let describe = |at| format!("the lap counter of slot {}", at / 4);
        let laps = self.memory(layout.lap_bytes(), false, describe);
        Arc::new(or_reject(RingClient::new(layout, memory.clone(), laps)))
    }

    /// Starts one warp on a thread of its own.
    pub(crate) fn spawn_warp(
        &self,
        warp: u32,
        program: impl AsyncFn(&ModelLane) + Send + 'static,
    ) -> Joiner {
        let lanes = self.size.lanes;
        world::spawn(&format!("warp {warp}"), move || run_lanes(warp, lanes, program))
    }

    /// Runs `program` on every warp, and waits for them. The first runs on the main thread,
    /// since loom has few.
    pub(crate) fn launch(&self, program: impl AsyncFn(&ModelLane) + Clone + Send + 'static) {
        let others: Vec<_> =
            (1..self.size.warps).map(|warp| self.spawn_warp(warp, program.clone())).collect();
        run_lanes(0, self.size.lanes, program);
        others.into_iter().for_each(|join| join());
    }
}

/// Opens a port for `opcode`.
pub(crate) async fn open<'a>(
    client: &'a PortClient,
    lane: &'a ModelLane,
    opcode: &PortOpcode,
) -> ClientPort<'a, ModelLane> {
    let number = opcode.number.in_release(RELEASE);
    let missing = || format!("{} has no number in {RELEASE}", opcode.name);
    client.open(lane, or_reject(number.ok_or_else(missing))).await
}

/// Copies a result from the down heap.
pub(crate) async fn fetch(
    client: &RingClient,
    lane: &ModelLane,
    at: usize,
    length: usize,
) -> Vec<u8> {
    let mut bytes = vec![0; length];
    client.fetch(lane, at, &mut bytes).await;
    bytes
}
