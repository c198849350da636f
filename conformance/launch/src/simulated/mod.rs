//! A plan in the simulator.

mod console;
mod job;
mod outside;
mod server;

use std::rc::Rc;

use warpcall_ptx::MULTIPROCESSORS;
use warpcall_sim::{Finding, FindingKind, Report, Schedule, SimMemory, Simulation, Strategy};
use warpcall_wire::ports::Release;

pub(crate) use self::console::Console;
use self::job::{Pinned, main_thread};
use self::server::Exit;
use crate::{Ending, Error, Kind, Plan};

/// The blocks and warps that each of an H100's multiprocessors holds at most.
const BLOCKS_EACH: u32 = 32;
const WARPS_EACH: u32 = 64;

const HOST_HINT: &str = "\nhint: it polls pinned memory, and no host thread runs. Write the host's \
                         side as another kernel of the image, and name it with --host-kernel.";
const HOISTING_HINT: &str = "\nhint: if that loop waits on pinned memory, the compiler has taken out \
                             its load, which must be volatile or atomic. Then write the host's side as \
                             another kernel of the image, and name it with --host-kernel.";
const OLD_CLIENT_HINT: &str = "\nhint: before release 23, LLVM's client itself races when lanes call \
                               together. Link with 23, or use --block 1.";
const STEPS_HINT: &str = "\nA step is one synchronising operation or 16 other instructions. \
                          If the kernel only needs longer, raise the limit with --steps.";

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
        let simulation = self.simulation(
            &self.seed.map_or(Schedule::PLAIN, Schedule::Seed),
            plan.kernel.shape.block,
        );
        let console = Rc::new(Console::of_this_process(plan.needs_server()));
        let report = simulate(plan, simulation, &console);
        console.flush();
        match (report.finding, report.value) {
            (Some(finding), _) => {
                Ok(Ending::Finding { kind: Kind::of(&finding)?, message: finding.message })
            }
            (None, ending) => ending.expect("a run with no finding has a value"),
        }
    }

    /// A run with these settings, but for the seed. Its blocks have this size.
    pub(crate) fn simulation(&self, schedule: &Schedule, block: [u32; 3]) -> Simulation {
        let resident = self.resident_blocks.unwrap_or_else(|| resident_in_an_h100(block));
        let mut simulation =
            schedule.simulation().resident_blocks(resident).steps_max(self.steps_max).explaining();
        if let Schedule::Seed(seed) = schedule {
            simulation = match seed % 8 {
                0 => simulation.strategy(Strategy::Turns),
                3 | 6 => simulation.delaying_fences(),
                _ => simulation,
            };
        }
        if self.tolerates_races { simulation.tolerating_races() } else { simulation }
    }
}

/// Runs `plan` once. The report has a value unless it has a finding.
pub(crate) fn simulate(
    plan: &Plan,
    simulation: Simulation,
    console: &Rc<Console>,
) -> Report<Result<Ending, Error>> {
    let (exit, pinned) = (Exit::default(), Pinned::default());
    let mut report = simulation.run({
        let (plan, console, exit, pinned) =
            (plan.clone(), console.clone(), exit.clone(), pinned.clone());
        move || main_thread(&plan, &console, exit, pinned)
    });
    let is_stuck = |it: &mut Finding| matches!(it.kind, FindingKind::Raised | FindingKind::Hang);
    if let Some(exit_code) = exit.code()
        && report.finding.take_if(is_stuck).is_some()
    {
        report.value = Some(Ok(plan.abandoned(exit_code)));
    }
    if plan.llvm_release().is_some_and(|release| release < Release::Llvm23)
        && plan.kernel.shape.block != [1; 3]
        && let Some(finding) = report.finding.as_mut().filter(|it| it.kind == FindingKind::Race)
    {
        finding.message += OLD_CLIENT_HINT;
    }
    // A spin with a watchdog ends in a fault.
    let may_wait = |it: &&mut Finding| matches!(it.kind, FindingKind::Hang | FindingKind::Fault);
    if let Some(finding) = report.finding.as_mut().filter(may_wait) {
        let pinned = pinned.borrow();
        add_hints(finding, if plan.kernel.hosts.is_empty() { &pinned } else { &[] });
    }
    report
}

/// `unattended` is the pinned memory that has no host side.
fn add_hints(finding: &mut Finding, unattended: &[SimMemory]) {
    if finding.is_at_step_limit {
        finding.message += STEPS_HINT;
    }
    if finding.polled.iter().any(|memory| unattended.contains(memory)) {
        finding.message += HOST_HINT;
    } else if !unattended.is_empty() && finding.has_empty_loop {
        finding.message += HOISTING_HINT;
    }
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
