//! The real server, attached to a simulated kernel as `GpuServer` attaches it to a real one.

use std::sync::{Arc, OnceLock};

use warpcall_cuda::{
    PortAddresses, PortClientArgument, RingAddresses, RingClientArgument, STOP_BYTES, set_stop_word,
};
use warpcall_ptx::Machine;
use warpcall_server::Server;
use warpcall_sim::Placement::{Device, Pinned};
use warpcall_sim::{SimThreads, raise, sleep};
use warpcall_wire::ring::{RingLayout, RingMemory};
use warpcall_world::Threads;

use super::Console;
use super::job::map;
use crate::ending::EXIT_PATIENCE;
use crate::target::Interruption;
use crate::{Error, Plan};

#[derive(Default)]
struct ExitState {
    code: OnceLock<i32>,
    kernel_ended: OnceLock<()>,
}

/// The first EXIT or ABORT. It outlives the run, which it ends if the kernel does not.
#[derive(Clone, Default)]
pub(super) struct Exit(Arc<ExitState>);

impl Exit {
    /// Its code, if the kernel did not end.
    pub(super) fn code(&self) -> Option<i32> {
        self.0.code.get().copied().filter(|_| self.0.kernel_ended.get().is_none())
    }

    fn note(&self, code: i32) {
        let exit = self.clone();
        let watch = move || {
            sleep(EXIT_PATIENCE);
            if exit.code().is_some() {
                raise("the kernel runs on after its exit");
            }
        };
        if self.0.code.set(code).is_ok() {
            // Without this thread, the step limit ends the run.
            _ = SimThreads.spawn("exit watcher", Box::new(watch));
        }
    }
}

pub(super) struct SimServer {
    server: Server,
    clients: (RingClientArgument, PortClientArgument),
    exit: Exit,
}

impl SimServer {
    pub(super) fn start(
        plan: &Plan,
        machine: &Machine,
        console: &Console,
        exit: Exit,
    ) -> Result<Self, Error> {
        let sizes = plan.attachment;
        let (ring_layout, port_layout) = sizes.layouts().map_err(Error::new)?;
        let zeroed = |size, placement, describe: Box<dyn Fn(usize) -> String>| {
            map(machine, vec![0; size], placement, describe)
        };
        let bytes_of = |name: &'static str| Box::new(move |at| format!("byte {at} of {name}"));
        let ring = zeroed(ring_layout.ring_bytes(), Pinned, Box::new(RingLayout::describe))?;
        let up = zeroed(sizes.up_bytes, Pinned, bytes_of("the up heap"))?;
        let down = zeroed(sizes.down_bytes, Pinned, bytes_of("the down heap"))?;
        let lap = |at| format!("the lap counter of slot {}", at / 4);
        let laps = zeroed(ring_layout.lap_bytes(), Device, Box::new(lap))?;
        let place = move |at| port_layout.place(at).to_string();
        let ports = zeroed(port_layout.region_bytes(), Pinned, Box::new(place))?;
        let lock = |at| format!("the lock of port {}", at / 4);
        let locks = zeroed(port_layout.lock_bytes(), Device, Box::new(lock))?;
        let heap = zeroed(sizes.device_heap_bytes, Device, bytes_of("the device heap"))?;
        let stop = zeroed(STOP_BYTES, Pinned, Box::new(|_| "the stop word".to_owned()))?;

        let watcher = exit.clone();
        let builder = Server::builder(console.surround(plan.host()?)?, Arc::new(SimThreads));
        let builder = plan.grant(builder).watch_exit(move |code| watcher.note(code));
        let ring_memory =
            RingMemory { ring: Arc::new(ring.1), up: Arc::new(up.1), down: Arc::new(down.1) };
        let stop_kernel = move || set_stop_word(&stop.1, true);
        let server = (sizes.serve(builder, ring_memory, Arc::new(ports.1), heap.0, stop_kernel))
            .map_err(Error::new)?;

        let ring =
            RingAddresses { ring: ring.0, up: up.0, down: down.0, laps: laps.0, stop: stop.0 };
        let ports = PortAddresses { region: ports.0, locks: locks.0, stop: stop.0 };
        let clients = (
            RingClientArgument::new(ring_layout, ring, sizes.up_bytes, sizes.down_bytes),
            PortClientArgument::new(port_layout, ports),
        );
        Ok(Self { server, clients, exit })
    }

    pub(super) fn clients(&self) -> (RingClientArgument, PortClientArgument) {
        self.clients
    }

    /// Calls `launch_and_wait` for as long as the program asks.
    pub(super) fn serve(
        &self,
        launch_and_wait: impl FnMut() -> Result<(), Error>,
    ) -> Result<(), Interruption> {
        self.server.rerun(launch_and_wait)?;
        Interruption::of_exit(self.server.exit_code())
    }

    /// Serves what the kernels have left, and gives the exit code that they set.
    pub(super) fn finish(self) -> Option<i32> {
        _ = self.exit.0.kernel_ended.set(());
        self.server.shutdown().exit_code
    }
}
