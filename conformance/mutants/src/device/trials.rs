//! The host of `device/trials.cu`, whose kernels run the fences that no case does.

use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use warpcall_cuda::{
    PortAddresses, PortClientArgument, RingAddresses, RingClientArgument, STOP_BYTES, set_stop_word,
};
use warpcall_ptx::{Launch, Machine, Module};
use warpcall_server::Server;
use warpcall_sim::{
    FaultMix, FindingKind, Placement, SimHost, SimMemory, SimThreads, Simulation, sleep,
};
use warpcall_suite::Rule;
use warpcall_wire::ports::{PortLayout, Release};
use warpcall_wire::ring::RingLayout;
use warpcall_world::Host;

use crate::cases::Finding;

const SCRATCH_BYTES: usize = 64;
/// Simulated time, in which a kernel comes to its loop.
const UNTIL_THE_STOP: Duration = Duration::from_millis(1);
const STEPS_MAX: u64 = 1_000_000;

#[derive(Clone, Copy)]
pub(super) struct Trial {
    pub(super) entry: &'static str,
    blocks: u32,
    lanes: u32,
    /// With one, the ports have a server, which must be left with this code.
    exit_code: Option<i32>,
}

const fn trial(entry: &'static str, blocks: u32, lanes: u32) -> Trial {
    Trial { entry, blocks, lanes, exit_code: None }
}

pub(super) const TRIALS: [Trial; 8] = [
    trial("work_once", 1, 32),
    trial("decode_a_block", 1, 4),
    trial("decode_a_frame", 1, 4),
    trial("share_the_rings_header", 2, 1),
    trial("stop_a_wait", 1, 1),
    trial("stop_an_endless_call", 1, 1),
    trial("call_after_a_stop", 2, 2),
    Trial { exit_code: Some(7), ..trial("exit_through_a_port", 1, 1) },
];

impl Trial {
    /// Returns the exit code that the server was left with.
    fn host(self, module: &Module, host: Host) -> anyhow::Result<Option<i32>> {
        let machine = Machine::new(|_| ());
        let zeroed = |name, size, placement| {
            let memory = SimMemory::zeroed(name, size, placement);
            machine.map(memory).map(|address| (address, memory))
        };
        let (ring, ports) = (RingLayout::new(2)?, PortLayout::new(Release::Llvm23, 1, 32)?);
        let (stop, stop_word) = zeroed("the stop word", STOP_BYTES, Placement::Pinned)?;
        let (region, port_memory) = zeroed("the ports", ports.region_bytes(), Placement::Pinned)?;
        let locks = zeroed("the ports' locks", ports.lock_bytes(), Placement::Device)?.0;
        let laps = zeroed("the lap counters", ring.lap_bytes(), Placement::Device)?.0;
        let slots = zeroed("the ring", ring.ring_bytes(), Placement::Pinned)?.0;
        let at = RingAddresses { ring: slots, up: 0, down: 0, laps, stop };
        let mut launch = Launch::new([self.blocks, 1, 1], [self.lanes, 1, 1]);
        launch.arguments = vec![
            RingClientArgument::new(ring, at, 0, 0).to_bytes(),
            PortClientArgument::new(ports, PortAddresses { region, locks, stop }).to_bytes(),
            zeroed("the scratch", SCRATCH_BYTES, Placement::Device)?.0.to_le_bytes().into(),
        ];

        let builder =
            Server::builder(SimHost::new(host, FaultMix::None).host(), Arc::new(SimThreads));
        // The exit would be printed otherwise.
        let builder = builder.on_event(|_| ());
        let server = self.exit_code.map(|_| builder.ports(ports, Arc::new(port_memory)).start());
        let server = server.transpose()?;
        let kernel = machine.load(module)?.launch(self.entry, &launch)?;
        if server.is_none() {
            sleep(UNTIL_THE_STOP);
            set_stop_word(&stop_word, true);
        }
        kernel.wait();
        Ok(server.and_then(|server| server.shutdown().exit_code))
    }

    pub(super) fn run(self, module: &Module, seed: u64) -> anyhow::Result<Option<Finding>> {
        let (folder, module) = (tempfile::tempdir()?, module.clone());
        let host = Host::os(folder.path())?;
        let simulation = Simulation::seeded(seed).steps_max(STEPS_MAX);
        let report = simulation.run(move || self.host(&module, host));
        let (rule, message) = match (report.finding, report.value.transpose()?.flatten()) {
            (Some(finding), _) => match finding.kind {
                FindingKind::Race => (Rule::Ordering, finding.message),
                FindingKind::Hang => (Rule::Termination, finding.message),
                FindingKind::Fault => (Rule::NoFaults, finding.message),
                _ => bail!("{} cannot be simulated: {}", self.entry, finding.message),
            },
            (None, code) if code == self.exit_code => return Ok(None),
            (None, code) => {
                (Rule::Expectation, format!("the exit code is {code:?}, not {:?}", self.exit_code))
            }
        };
        Finding::new(rule, seed, message).map(Some)
    }
}
