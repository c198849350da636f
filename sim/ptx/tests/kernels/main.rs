//! Whole kernels, from several compilers, print and leave in memory what they did on a GPU.

mod corpus;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, bail, ensure};
use corpus::{Kernel, OUT_BYTES};
use warpcall_ptx::{Launch, Machine, Module};
use warpcall_sim::{Placement, SimMemory, Simulation};

/// For each build. A kernel whose output depends on the order of its threads sets 0.
const SEEDS: u64 = 2;
/// It shuffles right after a reduction. One lane of the last warp clears the reduction's barrier, and
/// the library lets the other lanes go ahead and take its stale bits for the shuffle's.
const NEEDS_LOCKSTEP: &str = "groups_wide_tiles";

fn folder() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kernels"))
}

fn launch_of(kernel: &Kernel) -> anyhow::Result<Launch> {
    let mut launch = Launch::new([1; 3], [1; 3]);
    for &[flag, value] in kernel.setting("launch").as_chunks().0 {
        let sizes = match flag {
            "--grid" => &mut launch.grid,
            "--block" => &mut launch.block,
            "--shared" => std::slice::from_mut(&mut launch.dynamic_shared_bytes),
            _ => bail!("a launch has no {flag}"),
        };
        for (size, text) in sizes.iter_mut().zip(value.split(',')) {
            *size = text.parse()?;
        }
    }
    Ok(launch)
}

fn run(kernel: &Kernel, module: Module, simulation: Simulation) -> anyhow::Result<String> {
    let mut launch = launch_of(kernel)?;
    let report = simulation.run(move || {
        let printed = Rc::new(RefCell::new(Vec::new()));
        let sink = printed.clone();
        let machine = Machine::new(move |text| sink.borrow_mut().extend_from_slice(text));
        let out = SimMemory::zeroed("out", OUT_BYTES, Placement::Device);
        launch.arguments.push(machine.map(out)?.to_le_bytes().into());
        machine.load(&module)?.launch("run", &launch)?.wait();
        let mut bytes = vec![0; OUT_BYTES];
        out.peek(0, &mut bytes);
        anyhow::Ok((printed.take(), bytes))
    });
    if let Some(finding) = report.finding {
        bail!("{}", finding.message);
    }
    let (printed, out) = report.value.context("the run did not end")??;
    Ok(kernel.transcript(&printed, &out))
}

fn replay(kernel: &Kernel, build: &str, first_seed: u64) -> anyhow::Result<()> {
    let recorded = fs::read_to_string(kernel.recording_path()).unwrap_or_default();
    ensure!(recorded.starts_with(&kernel.stamp), "run `cargo xtask corpus record` on a GPU");
    let module = Module::parse(&format!("{}.{build}.ptx", kernel.name), &kernel.ptx(build)?)?;
    let seeds = kernel.setting("seeds").first().map_or(Ok(SEEDS), |count| count.parse())?;
    let seeds = if kernel.name == NEEDS_LOCKSTEP { 0 } else { seeds };
    for seed in [None].into_iter().chain((first_seed..first_seed + seeds).map(Some)) {
        let simulation = seed.map_or_else(|| Simulation::departing(Vec::new()), Simulation::seeded);
        let ran = run(kernel, module.clone(), simulation).context(format!("seed {seed:?}"))?;
        let difference = ran.lines().zip(recorded.lines()).find(|(ran, recorded)| ran != recorded);
        ensure!(
            ran == recorded,
            "seed {seed:?}: the simulator and the GPU differ: {difference:#?}"
        );
    }
    Ok(())
}

fn replay_all(is_wanted: impl Fn(&str) -> bool) {
    let (mut replayed, mut failures) = (0, Vec::new());
    for kernel in corpus::kernels(folder()).unwrap().iter().filter(|it| is_wanted(&it.name)) {
        let builds = kernel.setting("builds");
        assert!(!builds.is_empty(), "{} names no build", kernel.name);
        for (index, build) in (0..).zip(builds) {
            replayed += 1;
            if let Err(error) = replay(kernel, build, index * SEEDS) {
                failures.push(format!("{} from {build}: {error:#}", kernel.name));
            }
        }
    }
    assert!(replayed > 0 && failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn cub() {
    replay_all(|name| name.starts_with("cub_"));
}

#[test]
fn cooperative_groups() {
    replay_all(|name| name.starts_with("groups_"));
}

#[test]
fn seeds_show_where_cooperative_groups_rely_on_lockstep() {
    let kernels = corpus::kernels(folder()).unwrap();
    let kernel = kernels.iter().find(|it| it.name == NEEDS_LOCKSTEP).unwrap();
    let module = Module::parse("tiles.ptx", &kernel.ptx("nvcc13").unwrap()).unwrap();
    let found =
        (0..20).find_map(|seed| run(kernel, module.clone(), Simulation::seeded(seed)).err());
    assert!(found.unwrap().to_string().contains("of shared `run::scratch`"));
}

#[test]
fn the_standard_library() {
    replay_all(|name| name.starts_with("std_"));
}

#[test]
fn the_language() {
    replay_all(|name| !["cub_", "groups_", "std_"].iter().any(|it| name.starts_with(it)));
}

#[test]
fn no_file_is_left_over() {
    let mut wanted = BTreeSet::new();
    for kernel in corpus::kernels(folder()).unwrap() {
        wanted.insert(kernel.recording_path());
        wanted.extend(kernel.setting("builds").iter().map(|build| kernel.ptx_path(build)));
    }
    for name in ["built", "recorded"] {
        for path in fs::read_dir(folder().join(name)).unwrap().map(|it| it.unwrap().path()) {
            assert!(wanted.contains(&path), "no source asks for {}", path.display());
        }
    }
}
