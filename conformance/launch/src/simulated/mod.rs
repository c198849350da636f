//! A plan in the simulator.

mod console;
mod outside;
mod server;

use std::rc::Rc;

use warpcall_ptx::Machine;
use warpcall_sim::{Finding, FindingKind, Placement, SimMemory, Simulation};

use self::console::Console;
use self::server::{Exit, SimServer};
use crate::plan::{Allocator, Buffer};
use crate::{Ending, Error, Kind, Plan};

/// An H100's multiprocessors, and the blocks and warps that each holds at most.
const MULTIPROCESSORS: u32 = 132;
const BLOCKS_EACH: u32 = 32;
const WARPS_EACH: u32 = 64;

/// The settings of a simulated run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Simulator {
    /// Decides every switch and every stale load. With none, the run goes as a GPU's most likely would.
    pub seed: Option<u64>,
    /// How many blocks the GPU holds at once: by default, as many as an H100 would.
    pub resident_blocks: Option<u32>,
    /// How many steps may pass with no thread ending, before that counts as a hang.
    pub steps_max: u64,
    /// Whether racing accesses take effect, instead of ending the run.
    pub tolerates_races: bool,
}

impl Default for Simulator {
    fn default() -> Self {
        Self {
            seed: None,
            resident_blocks: None,
            steps_max: Self::STEPS_MAX,
            tolerates_races: false,
        }
    }
}

fn resident_in_an_h100(block: [u32; 3]) -> u32 {
    let warps = block.iter().product::<u32>().div_ceil(32);
    MULTIPROCESSORS * BLOCKS_EACH.min(WARPS_EACH / warps)
}

impl Simulator {
    /// The default step limit.
    pub const STEPS_MAX: u64 = 100_000_000;

    /// Runs `plan` once, with this process's standard streams, files and network.
    pub fn run(&self, plan: &Plan) -> Result<Ending, Error> {
        let resident =
            self.resident_blocks.unwrap_or_else(|| resident_in_an_h100(plan.shape.block));
        let simulation =
            self.seed.map_or_else(|| Simulation::departing(Vec::new()), Simulation::seeded);
        let mut simulation = simulation.resident_blocks(resident).steps_max(self.steps_max);
        if self.tolerates_races {
            simulation = simulation.tolerating_races();
        }
        let (console, exit) = (Rc::new(Console::new(plan.needs_server())), Exit::default());
        let report = simulation.run({
            let (plan, console, exit) = (plan.clone(), console.clone(), exit.clone());
            move || main_thread(&plan, &console, exit)
        });
        console.flush();
        match report.finding {
            Some(finding) => self.judge(finding, exit.code()),
            None => report.value.expect("a run with no finding has a value"),
        }
    }

    fn judge(&self, finding: Finding, exit_code: Option<i32>) -> Result<Ending, Error> {
        let mut message = finding.message;
        let kind = match (finding.kind, exit_code) {
            (FindingKind::Refusal, _) => return Err(Error(message)),
            (FindingKind::Raised | FindingKind::Hang, Some(exit_code)) => {
                return Ok(Ending::Abandoned { exit_code });
            }
            (FindingKind::Race, _) => Kind::Race,
            (FindingKind::Hang, _) => Kind::Hang,
            _ => Kind::Fault,
        };
        let summary = message.lines().next().unwrap_or_default();
        if kind == Kind::Hang && summary.contains(&format!("{} steps", self.steps_max)) {
            message += "\nA step is one synchronising operation or 16 other instructions. \
                        If the kernel only needs longer, raise the limit with --steps.";
        }
        Ok(Ending::Finding { kind, message })
    }
}

/// Allocates `bytes` on `machine`, and gives their address.
fn map(
    machine: &Machine,
    bytes: Vec<u8>,
    placement: Placement,
    describe: impl Fn(usize) -> String + 'static,
) -> Result<(u64, SimMemory), Error> {
    let memory = SimMemory::new(bytes, placement, describe);
    Ok((machine.map(memory).map_err(Error::new)?, memory))
}

impl Allocator for Machine {
    type Allocation = SimMemory;

    fn allocate(&mut self, buffer: &Buffer) -> Result<(u64, SimMemory), Error> {
        let (mut bytes, name) = (vec![0; buffer.size], buffer.name.clone());
        bytes[..buffer.start.len()].copy_from_slice(&buffer.start);
        map(self, bytes, buffer.placement, move |at| format!("byte {at} of {name}"))
    }

    fn read(&self, memory: &SimMemory, size: usize) -> Result<Vec<u8>, Error> {
        let mut bytes = vec![0; size];
        memory.peek(0, &mut bytes);
        Ok(bytes)
    }
}

fn main_thread(plan: &Plan, console: &Rc<Console>, exit: Exit) -> Result<Ending, Error> {
    let printer = console.clone();
    let machine = Machine::new(move |text| printer.print(text));
    let loaded = machine.load(&plan.image.module).map_err(Error::new)?;
    let server = plan.needs_server().then(|| SimServer::start(plan, &machine, exit)).transpose()?;
    let placed =
        plan.place(machine, server.as_ref().map(SimServer::clients).unwrap_or_default())?;
    let launch_and_wait = || {
        loaded.launch(&plan.entry.name, &placed.launch).map_err(Error::new)?.wait();
        console.flush();
        Ok(())
    };
    let exit_code = match server {
        Some(server) => server.serve(launch_and_wait)?,
        None => launch_and_wait().map(|()| 0)?,
    };
    Ok(Ending::Ended { exit_code, outputs: placed.outputs()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_h100_is_limited_by_blocks_or_by_whole_warps() {
        let blocks = [[1, 1, 1], [65, 1, 1], [16, 16, 1], [1024, 1, 1]];
        assert_eq!(blocks.map(resident_in_an_h100), [4224, 2772, 1056, 264]);
    }
}
