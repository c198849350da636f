//! Progress, hangs, faults, replay and teardown.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use warpcall_sim::{
    Departure, Finding, FindingKind, Grid, Party, Placement, SimLane, SimMemory, SimThreads,
    Simulation, Strategy, launch,
};
use warpcall_world::Order::{Acquire, Relaxed, Release};
use warpcall_world::Scope::System;
use warpcall_world::{Lane, LaneMask, Lock, Memory, Threads, Update};

fn kernel(
    grid: Grid,
    program: impl AsyncFn(&SimLane, SimMemory) + Copy + 'static,
) -> impl FnOnce() {
    move || {
        let memory = SimMemory::zeroed("memory", 64, Placement::Pinned);
        launch(grid, move |lane| async move { program(&lane, memory).await }).wait();
    }
}

/// Every block waits until all four have arrived.
fn grid_barrier() -> impl FnOnce() {
    kernel(Grid::new(4, 1), async |lane, memory| {
        lane.after(memory.update(0, Update::Add(1), Release, System)).await;
        while lane.after(memory.load(0, Acquire, System)).await < 4 {
            lane.pause().await;
        }
    })
}

#[test]
fn a_grid_barrier_needs_every_block_resident() {
    for strategy in [Strategy::Random, Strategy::Priority, Strategy::Starve] {
        for seed in 0..100 {
            let run = |blocks| {
                Simulation::seeded(seed)
                    .strategy(strategy)
                    .resident_blocks(blocks)
                    .run(grid_barrier())
            };
            assert_eq!(run(4).finding, None);
            let hang = run(3).finding.unwrap();
            assert_eq!(hang.kind, FindingKind::Hang);
            let waits =
                "warp 0 lane 0 waits on byte 0 of memory, which holds 3, last written by warp";
            assert!(hang.message.contains(waits), "{}", hang.message);
            assert!(
                hang.message.ends_with("blocks that cannot start: 1, as the GPU holds 3 at once")
            );
        }
    }
}

#[test]
fn a_bounded_poll_is_no_hang_and_an_endless_loop_is() {
    let poll = |turns: u64| {
        let program = kernel(Grid::new(1, 1), async move |lane, memory| {
            for _ in 0..turns {
                lane.after(memory.load(0, Relaxed, System)).await;
            }
        });
        Simulation::seeded(0).steps_max(5000).run(program).finding
    };
    assert_eq!(poll(1000), None);
    let hang = poll(u64::MAX).unwrap();
    assert!(
        hang.message.starts_with("the run has not ended after 5000 steps\nwarp 0 lane 0 is still")
    );
}

#[test]
fn mismatched_collectives_hang_and_name_the_missing_lanes() {
    let program = kernel(Grid::new(1, 3), async |lane, _| match lane.index() {
        2 => _ = lane.ballot(LaneMask::first(3), true).await,
        _ => lane.sync(LaneMask::first(3)).await,
    });
    let hang = Simulation::seeded(0).run(program).finding.unwrap();
    let expected = "warp 0 lane 0 waits in a warp operation for lane 2 (sim/engine/tests/";
    assert!(hang.message.contains(expected), "{}", hang.message);
}

#[test]
fn lanes_converge_in_every_possible_group() {
    let groups = Rc::new(RefCell::new(BTreeSet::new()));
    for seed in 0..300 {
        let groups = groups.clone();
        let report = Simulation::seeded(seed).run(move || {
            let program = move |lane: SimLane| {
                let groups = groups.clone();
                async move {
                    let group = lane.converged(0).await;
                    assert_eq!(lane.ballot(group, true).await, group);
                    groups.borrow_mut().insert(group.0);
                }
            };
            launch(Grid::new(1, 3), program).wait();
        });
        assert_eq!(report.finding, None);
    }
    assert_eq!(groups.take(), (1..8).collect());
}

fn fault_of(main: impl FnOnce() + 'static) -> Finding {
    let finding = Simulation::seeded(0).run(main).finding.unwrap();
    assert_eq!(finding.kind, FindingKind::Fault);
    finding
}

#[test]
fn illegal_operations_are_faults() {
    let one_lane = Grid::new(1, 1);
    let faults = [
        (
            fault_of(kernel(one_lane, async |_, memory| memory.write(60, &[0; 5]))),
            "5 bytes at offset 60",
        ),
        (
            fault_of(kernel(one_lane, async |_, memory| memory.store(2, 0, Relaxed, System))),
            "misaligned",
        ),
        (fault_of(kernel(one_lane, async |lane, _| lane.sync(LaneMask(2)).await)), "leaves it out"),
        (fault_of(kernel(one_lane, async |_, _| panic!("oops"))), "warp 0 lane 0 panicked: oops"),
        (fault_of(kernel(Grid::new(1, 65), async |_, _| ())), "impossible"),
        (
            fault_of(|| SimMemory::zeroed("locks", 4, Placement::Device).write(0, &[1])),
            "device memory",
        ),
    ];
    for (fault, expected) in faults {
        assert!(fault.message.contains(expected), "{}", fault.message);
    }
}

#[test]
fn a_recorded_run_replays_from_its_departures() {
    for seed in 0..30 {
        let first = Simulation::seeded(seed).recorded().run(grid_barrier());
        assert_eq!(first.trace_hash, Simulation::seeded(seed).run(grid_barrier()).trace_hash);
        let again = Simulation::departing(first.departures.clone()).logged().run(grid_barrier());
        assert_eq!((again.finding, again.checkpoint), (None, first.checkpoint));
        assert_eq!((again.trace_hash, again.departures), (first.trace_hash, first.departures));
    }
}

#[test]
fn departures_that_do_not_fit_are_passed_over_and_not_reported() {
    let plain = Simulation::departing(Vec::new()).run(grid_barrier());
    let foreign = vec![
        Departure::Switch { agent: 0, step: 1, switch_to: u32::MAX },
        Departure::Choice { agent: 99, step: 1, choice: 0, takes: 1 },
    ];
    let report = Simulation::departing(foreign).run(grid_barrier());
    assert_eq!((report.finding, report.departures), (None, Vec::new()));
    assert_eq!(report.trace_hash, plain.trace_hash);
}

#[test]
fn a_seed_fixes_the_trace_and_other_seeds_change_it() {
    let hash = |seed| Simulation::seeded(seed).run(grid_barrier()).trace_hash;
    assert_eq!(hash(3), hash(3));
    assert!((0..100).map(hash).collect::<BTreeSet<_>>().len() > 90);
}

/// Two threads add to payload, with a switch point between the read and the write.
fn count(locked: bool) -> impl FnOnce() -> u8 {
    move || {
        let memory = SimMemory::zeroed("counter", 1, Placement::Pinned);
        let lock = Arc::new(Lock::new(&SimThreads, ()));
        let read = move || {
            let mut byte = [0];
            memory.read(0, &mut byte);
            byte[0]
        };
        let add = move || memory.write(0, &[read() + 1]);
        let joiners = ["a", "b"].map(|name| {
            let lock = lock.clone();
            let body = move || if locked { lock.with(|()| add()) } else { add() };
            SimThreads.spawn(name, Box::new(body)).unwrap()
        });
        joiners.into_iter().for_each(|join| join());
        read()
    }
}

#[test]
fn host_threads_are_ordered_by_locks_and_joins() {
    for seed in 0..100 {
        assert_eq!(Simulation::seeded(seed).run(count(true)).value, Some(2));
        let race = Simulation::seeded(seed).run(count(false)).finding.unwrap();
        assert!(race.parties.contains(&Party::Thread("a".to_owned())), "{race:?}");
    }
}

/// Takes a lock when it is dropped, as a server's values do.
struct LocksOnDrop(Arc<Lock<()>>);

impl Drop for LocksOnDrop {
    fn drop(&mut self) {
        self.0.with(|()| ());
    }
}

#[test]
fn a_hung_run_unwinds_every_thread() {
    for seed in 0..50 {
        let alive = Arc::new(());
        let (for_main, for_holder) = (alive.clone(), alive.clone());
        let report = Simulation::seeded(seed).run(move || {
            let lock = Arc::new(Lock::new(&SimThreads, ()));
            let _guards = (LocksOnDrop(lock.clone()), for_main);
            let hold = move || lock.with(|()| (SimThreads.parker().park(), drop(for_holder)).0);
            SimThreads.spawn("holder", Box::new(hold)).unwrap()();
        });
        assert!(report.finding.unwrap().message.contains("waits for host thread `holder` to end"));
        assert_eq!(Arc::strong_count(&alive), 1);
    }
}

/// A warp of two lanes spins in `turn` until it says to leave, while the host sets word 0.
fn assert_spin_ends(turn: impl AsyncFn(&SimLane, SimMemory) -> bool + Copy + 'static) {
    for seed in 0..300 {
        let report = Simulation::seeded(seed).steps_max(1_000_000).run(move || {
            let memory = SimMemory::zeroed("memory", 64, Placement::Pinned);
            let kernel = launch(Grid::new(1, 2), move |lane| async move {
                while !turn(&lane, memory).await {
                    lane.pause().await;
                }
            });
            memory.store(0, 1, Release, System);
            kernel.wait();
        });
        assert_eq!(report.finding, None, "seed {seed}");
    }
}

#[test]
fn spins_that_go_through_collectives_are_no_hangs() {
    const BOTH: LaneMask = LaneMask::first(2);
    let is_set = async |lane: &SimLane, memory: SimMemory, at| {
        lane.after(memory.load(at, Acquire, System)).await == 1
    };
    assert_spin_ends(async move |lane, memory| {
        lane.ballot(BOTH, is_set(lane, memory, 0).await).await == BOTH
    });
    assert_spin_ends(async move |lane, memory| {
        let set = lane.index() == 0 && is_set(lane, memory, 0).await;
        lane.shuffle(BOTH, set.into(), 0).await == 1
    });
    // Lane 1's own word never changes.
    assert_spin_ends(async move |lane, memory| {
        !lane.ballot(BOTH, is_set(lane, memory, 4 * lane.index() as usize).await).await.is_empty()
    });
}

#[test]
fn a_lane_does_not_wait_for_ever_to_converge_with_one_that_waits_for_it() {
    assert_spin_ends(async |lane, memory| {
        if lane.index() == 0 {
            lane.converged(0).await;
            memory.store(8, 1, Release, System);
        }
        while lane.after(memory.load(8, Acquire, System)).await == 0 {}
        true
    });
}

#[test]
fn a_lock_between_a_poll_and_its_idling_loses_no_wake_up() {
    for seed in 0..300 {
        let report = Simulation::seeded(seed).run(|| {
            let memory = SimMemory::zeroed("memory", 8, Placement::Pinned);
            let (lock, parker) = (Arc::new(Lock::new(&SimThreads, ())), SimThreads.parker());
            let for_setter = lock.clone();
            let set = move || {
                for_setter.with(|()| memory.store(4, 1, Relaxed, System));
                memory.store(0, 1, Release, System);
            };
            let join = SimThreads.spawn("setter", Box::new(set)).unwrap();
            while memory.load(0, Acquire, System) == 0 {
                lock.with(|()| ());
                parker.idle(0);
            }
            join();
        });
        assert_eq!(report.finding, None, "seed {seed}");
    }
}
