//! Running a test under many seeds. Each of its threads is a warp of one launch.

mod barriers;
mod state;
mod thread;

use std::cell::RefCell;
use std::rc::Rc;

use serde::Serialize;
use warpcall_sim::{
    FindingKind, Grid, Listing, Placement, SimMemory, Simulation, Whereabouts, launch_processors,
};

use self::barriers::Barriers;
use self::thread::{Runner, Shared, Vacancy};
use crate::program::{Program, Term};
use crate::{Error, Test};

const WORD_BYTES: usize = 8;
/// A run in which no thread has ended for this long hangs. An unfair strategy turns to another
/// thread about every 512 steps at worst, so by then each has had many turns.
const STEPS_MAX: u64 = 100_000;
/// Such runs are slow, so a test stops after this many.
const ENDLESS_RUNS_MAX: u32 = 50;

/// The runs that showed something.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[allow(missing_docs)]
pub struct Sightings {
    pub runs: u64,
    pub first_seed: Option<u64>,
}

/// How a test's runs ended. One that its filter leaves out is in none of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Observations {
    /// Every thread ended, and the condition inside the final clause is true.
    pub satisfied: Sightings,
    /// Every thread ended, and it is false.
    pub violated: Sightings,
    /// Some thread never ends.
    pub hangs: Sightings,
}

impl Sightings {
    fn add(&mut self, seed: u64) {
        self.runs += 1;
        self.first_seed.get_or_insert(seed);
    }
}

impl Test {
    /// Runs it under the seeds below `seeds`, with races tolerated.
    pub fn observe(&self, seeds: u64) -> Result<Observations, Error> {
        let (blocks, mut seen) = (Rc::new(blocks_of(&self.0)), Observations::default());
        let mut endless_runs = 0;
        for seed in 0..seeds {
            let simulation = Simulation::seeded(seed).tolerating_races().steps_max(STEPS_MAX);
            let (program, blocks) = (self.0.clone(), blocks.clone());
            let report =
                simulation.resident_blocks(blocks.len() as u32).run(|| host(program, blocks));
            match (report.finding, report.value.flatten()) {
                (None, Some(true)) => seen.satisfied.add(seed),
                (None, Some(false)) => seen.violated.add(seed),
                (None, None) => {}
                (Some(finding), _) if finding.kind == FindingKind::Hang => {
                    seen.hangs.add(seed);
                    endless_runs += u32::from(report.steps >= STEPS_MAX);
                }
                (Some(finding), _) => {
                    return Err(Error::new(format!("seed {seed}"), finding.message));
                }
            }
            if endless_runs == ENDLESS_RUNS_MAX {
                break;
            }
        }
        Ok(seen)
    }
}

/// The threads of each block.
fn blocks_of(program: &Program) -> Vec<Vec<usize>> {
    let (threads, mut blocks) = (&program.threads, Vec::<Vec<usize>>::new());
    for (index, thread) in threads.iter().enumerate() {
        match blocks.iter_mut().find(|block| threads[block[0]].shares_block_with(thread)) {
            Some(block) => block.push(index),
            None => blocks.push(vec![index]),
        }
    }
    blocks
}

fn prepare(program: Rc<Program>) -> Shared {
    let bytes = program.locations.values.iter().flat_map(|value| value.to_le_bytes()).collect();
    let (names, lines) = (program.clone(), program.clone());
    let memory = SimMemory::new(bytes, Placement::Device, move |at| {
        names.locations.names[at / WORD_BYTES].clone()
    });
    let listing = Listing::new(program.lines + 1, move |line| {
        let line = format!("{}:{line}", lines.file);
        Whereabouts { in_full: line.clone(), line }
    });
    Shared {
        memory,
        listing: listing.expect("a test has few lines"),
        barriers: RefCell::new(Barriers::default()),
        last_registers: RefCell::new(vec![Vec::new(); program.threads.len()]),
        program,
    }
}

/// Returns whether the condition holds in the end, unless the filter does not.
fn host(program: Rc<Program>, blocks: Rc<Vec<Vec<usize>>>) -> Option<bool> {
    let shared = Rc::new(prepare(program));
    let width = blocks.iter().map(Vec::len).max().unwrap_or(1) as u32;
    let (grid, lent) = (Grid::new(blocks.len() as u32 * width, 1), shared.clone());
    launch_processors(grid.warps_per_block(width), move |block, seat| {
        match blocks[block as usize].get(seat as usize) {
            Some(&thread) => Box::new(Runner::new(lent.clone(), thread)),
            None => Box::new(Vacancy),
        }
    })
    .wait();

    let value = |term| match term {
        Term::Number(number) => number,
        Term::Register { thread, register } => shared.last_registers.borrow()[thread][register],
        Term::Location(location) => {
            let mut bytes = [0; WORD_BYTES];
            shared.memory.peek(location * WORD_BYTES, &mut bytes);
            i64::from_le_bytes(bytes)
        }
    };
    let Program { filter, clause, .. } = &*shared.program;
    let counts = filter.as_ref().is_none_or(|filter| filter.holds(&value));
    counts.then(|| clause.as_ref().is_none_or(|(_, condition)| condition.holds(&value)))
}
