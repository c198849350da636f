//! Litmus tests: the model allows what PTX allows, and reports what PTX calls a race.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use warpcall_sim::{Finding, FindingKind, Grid, Placement, SimLane, SimMemory, Simulation, launch};
use warpcall_world::Order::{AcqRel, Acquire, Relaxed, Release};
use warpcall_world::Scope::{Block, Device, System};
use warpcall_world::{Lane, LaneMask, Memory, Order, Scope, Update};

const X: usize = 0;
const Y: usize = 4;
const PAYLOAD: usize = 100;

/// What each lane returned, lane by lane, in every run; and the first finding.
fn explore(
    grid: Grid,
    host: impl Fn(SimMemory) + Copy + 'static,
    program: impl AsyncFn(&SimLane, SimMemory) -> u32 + Copy + 'static,
) -> (BTreeSet<Vec<u32>>, Option<Finding>) {
    let mut outcomes = BTreeSet::new();
    for seed in 0..1500 {
        let report = Simulation::seeded(seed).run(move || {
            let memory = SimMemory::zeroed("memory", 128, Placement::Pinned);
            let results = Rc::new(RefCell::new(BTreeSet::new()));
            let outlet = results.clone();
            let kernel = launch(grid, move |lane| {
                let outlet = outlet.clone();
                async move {
                    let result = program(&lane, memory).await;
                    outlet.borrow_mut().insert((lane.warp(), lane.index(), result));
                }
            });
            host(memory);
            kernel.wait();
            results.take().into_iter().map(|(_, _, result)| result).collect()
        });
        if report.finding.is_some() {
            return (outcomes, report.finding);
        }
        outcomes.extend(report.value);
    }
    (outcomes, None)
}

fn outcomes(
    warps: u32,
    program: impl AsyncFn(&SimLane, SimMemory) -> u32 + Copy + 'static,
) -> BTreeSet<Vec<u32>> {
    let (outcomes, finding) = explore(Grid::new(warps, 1), |_| (), program);
    assert_eq!(finding, None);
    outcomes
}

async fn load(lane: &SimLane, memory: SimMemory, at: usize, order: Order) -> u32 {
    lane.after(memory.load(at, order, System)).await
}

async fn set(lane: &SimLane, memory: SimMemory, at: usize, value: u32, order: Order) -> u32 {
    memory.store(at, value, order, System);
    lane.step().await;
    0
}

/// The reader's result is the flag, then the data, as two digits.
fn message_passing(release: Order, acquire: Order) -> BTreeSet<u32> {
    let outcomes = outcomes(2, async move |lane, memory| match lane.warp() {
        0 => set(lane, memory, X, 1, Relaxed).await + set(lane, memory, Y, 1, release).await,
        _ => 10 * load(lane, memory, Y, acquire).await + load(lane, memory, X, Relaxed).await,
    });
    outcomes.iter().map(|outcome| outcome[1]).collect()
}

#[test]
fn a_flag_can_overtake_its_data_unless_both_ends_order_it() {
    assert_eq!(message_passing(Release, Acquire), [0, 1, 11].into());
    assert_eq!(message_passing(Relaxed, Acquire), [0, 1, 10, 11].into());
    assert_eq!(message_passing(Release, Relaxed), [0, 1, 10, 11].into());
}

#[test]
fn release_and_acquire_still_let_stores_be_buffered() {
    let seen = outcomes(2, async |lane, memory| {
        let (own, other) = if lane.warp() == 0 { (X, Y) } else { (Y, X) };
        set(lane, memory, own, 1, Release).await + load(lane, memory, other, Acquire).await
    });
    assert!(seen.contains(&vec![0, 0]), "{seen:?}");
}

#[test]
fn one_word_never_runs_backwards() {
    let seen = outcomes(2, async |lane, memory| match lane.warp() {
        0 => set(lane, memory, X, 1, Relaxed).await + set(lane, memory, X, 2, Relaxed).await,
        _ => 10 * load(lane, memory, X, Relaxed).await + load(lane, memory, X, Relaxed).await,
    });
    let pairs: BTreeSet<_> = seen.iter().map(|outcome| outcome[1]).collect();
    assert_eq!(pairs, [0, 1, 2, 11, 12, 22].into());
}

#[test]
fn what_a_releaser_has_read_is_passed_on() {
    let seen = outcomes(3, async |lane, memory| match lane.warp() {
        0 => set(lane, memory, X, 1, Relaxed).await,
        1 => {
            let x = load(lane, memory, X, Relaxed).await;
            set(lane, memory, Y, x, Release).await
        }
        _ => 10 * load(lane, memory, Y, Acquire).await + load(lane, memory, X, Relaxed).await,
    });
    assert!(seen.contains(&vec![0, 0, 11]) && !seen.contains(&vec![0, 0, 10]), "{seen:?}");
}

#[test]
fn updates_are_atomic() {
    let seen = outcomes(3, async |lane, memory| {
        lane.after(memory.update(X, Update::Add(1), Relaxed, System)).await
    });
    assert_eq!(seen.len(), 6, "every order of 0, 1 and 2, and nothing else: {seen:?}");
    assert!(seen.iter().all(|tickets| tickets.iter().collect::<BTreeSet<_>>().len() == 3));
}

/// Payload, a fence and a flag from warp 0; the flag, a fence and the payload in warp 1.
fn fenced_handover(warps_per_block: u32, release: Scope, acquire: Scope) -> Option<Finding> {
    let grid = Grid::new(2, 1).warps_per_block(warps_per_block);
    let program = async move |lane: &SimLane, memory: SimMemory| {
        if lane.warp() == 0 {
            memory.write(PAYLOAD, b"data");
            lane.step().await;
            memory.fence(AcqRel, release);
            lane.step().await;
            return set(lane, memory, X, 1, Relaxed).await;
        }
        while load(lane, memory, X, Relaxed).await == 0 {
            lane.pause().await;
        }
        memory.fence(AcqRel, acquire);
        lane.step().await;
        memory.read(PAYLOAD + 3, &mut [0]);
        lane.step().await;
        0
    };
    explore(grid, |_| (), program).1
}

#[test]
fn fences_synchronise_only_if_each_scope_covers_the_other_party() {
    assert_eq!(fenced_handover(2, Block, Block), None);
    assert_eq!(fenced_handover(1, Device, System), None);
    for (release, acquire) in [(Block, Device), (System, Block)] {
        let race = fenced_handover(1, release, acquire).unwrap();
        assert_eq!(race.kind, FindingKind::Race);
        let lines: Vec<_> = race.message.lines().collect();
        assert!(lines[0].starts_with("race on byte 103 of memory"), "{lines:?}");
        assert!(lines[1].starts_with("warp 0 lane 0 writes it (sim/engine/tests/memory_model.rs:"));
        assert!(lines[2].starts_with("warp 1 lane 0 reads it (sim/engine/tests/memory_model.rs:"));
    }
}

#[test]
fn a_device_scoped_fence_does_not_reach_the_host() {
    let race_with = |scope| {
        let host = |memory: SimMemory| {
            if memory.load(X, Acquire, System) == 1 {
                memory.read(PAYLOAD, &mut [0]);
            }
        };
        let program = async move |lane: &SimLane, memory: SimMemory| {
            memory.write(PAYLOAD, b"data");
            lane.step().await;
            memory.fence(Release, scope);
            lane.step().await;
            set(lane, memory, X, 1, Relaxed).await
        };
        explore(Grid::new(1, 1), host, program).1.map(|finding| finding.kind)
    };
    assert_eq!([System, Device].map(race_with), [None, Some(FindingKind::Race)]);
}

#[test]
fn an_update_continues_a_release_sequence_and_a_store_does_not() {
    let race_with = |updates: bool| {
        let program = async move |lane: &SimLane, memory: SimMemory| {
            while load(lane, memory, X, Relaxed).await != lane.warp() {
                lane.pause().await;
            }
            match lane.warp() {
                0 => {
                    memory.write(PAYLOAD, b"data");
                    lane.step().await;
                }
                1 if updates => return memory.update(X, Update::Add(1), Relaxed, System),
                1 => return set(lane, memory, X, 2, Relaxed).await,
                _ => {
                    memory.fence(Acquire, System);
                    memory.read(PAYLOAD, &mut [0]);
                }
            }
            set(lane, memory, X, 1 + lane.warp(), Release).await
        };
        explore(Grid::new(3, 1), |_| (), program).1.is_some()
    };
    assert_eq!([true, false].map(race_with), [false, true]);
}

#[test]
fn atomics_race_outside_their_scope() {
    let add = async |lane: &SimLane, memory: SimMemory| {
        lane.after(memory.update(X, Update::Add(1), Relaxed, Block)).await
    };
    assert_eq!(explore(Grid::new(2, 1).warps_per_block(2), |_| (), add).1, None);
    let race = explore(Grid::new(2, 1), |_| (), add).1.unwrap();
    assert!(race.message.contains("a scope leaves one party out"), "{}", race.message);
}

#[test]
fn host_and_device_updates_race_over_the_bus() {
    let host = |memory: SimMemory| _ = memory.update(X, Update::Add(1), AcqRel, System);
    let add =
        async |_: &SimLane, memory: SimMemory| memory.update(X, Update::Add(1), Relaxed, System);
    let race = explore(Grid::new(1, 1), host, add).1.unwrap();
    assert!(race.message.contains("not atomic with each other"), "{}", race.message);
}

#[test]
fn payload_races_with_an_atomic_on_the_same_word() {
    for payload_first in [true, false] {
        let program = async move |lane: &SimLane, memory: SimMemory| {
            let waits = (lane.warp() == 0) != payload_first;
            while waits && load(lane, memory, Y, Relaxed).await == 0 {
                lane.pause().await;
            }
            match lane.warp() {
                0 => memory.write(X + 3, &[1]),
                _ => _ = memory.load(X, Acquire, System),
            }
            set(lane, memory, Y, 1, Relaxed).await
        };
        assert_eq!(explore(Grid::new(2, 1), |_| (), program).1.unwrap().kind, FindingKind::Race);
    }
}

#[test]
fn a_barrier_orders_lanes_and_a_ballot_does_not() {
    let race_with = |syncs: bool| {
        let program = async move |lane: &SimLane, memory: SimMemory| {
            let (warp, neighbour) = (LaneMask::first(4), (lane.index() as usize + 1) % 4);
            memory.write(PAYLOAD + lane.index() as usize, &[1]);
            lane.step().await;
            if syncs {
                lane.sync(warp).await
            } else {
                _ = lane.ballot(warp, true).await
            }
            memory.read(PAYLOAD + neighbour, &mut [0]);
            lane.step().await;
            0
        };
        explore(Grid::new(1, 4), |_| (), program).1.is_some()
    };
    assert_eq!([true, false].map(race_with), [false, true]);
}

#[test]
fn blocks_race_even_if_they_are_never_resident_together() {
    let report = Simulation::seeded(0).resident_blocks(1).run(|| {
        let memory = SimMemory::zeroed("memory", 1, Placement::Device);
        launch(Grid::new(2, 1), move |_| async move { memory.write(0, &[1]) }).wait();
    });
    assert_eq!(report.finding.unwrap().kind, FindingKind::Race);
}

#[test]
fn a_race_is_not_forgotten_after_many_stores() {
    let race_with = |resets: bool| {
        let program = async move |lane: &SimLane, memory: SimMemory| {
            if lane.warp() == 0 {
                return memory.update(X, Update::Add(1), Relaxed, System);
            }
            while load(lane, memory, X, Relaxed).await == 0 {
                lane.pause().await;
            }
            (0..20).for_each(|_| _ = memory.update(X, Update::Add(1), Relaxed, System));
            if resets {
                memory.write(X, &[0; 4]);
            }
            0
        };
        explore(Grid::new(2, 1), |_| (), program).1.is_some()
    };
    assert_eq!([false, true].map(race_with), [false, true]);
}

#[test]
fn a_later_store_to_a_released_flag_carries_the_release() {
    let host = |memory: SimMemory| {
        if memory.load(X, Acquire, System) == 2 {
            memory.read(PAYLOAD, &mut [0]);
        }
    };
    let program = async |lane: &SimLane, memory: SimMemory| {
        memory.write(PAYLOAD, b"data");
        set(lane, memory, X, 1, Release).await + set(lane, memory, X, 2, Relaxed).await
    };
    assert_eq!(explore(Grid::new(1, 1), host, program).1, None);
}

#[test]
fn separate_bytes_of_a_former_flag_do_not_race() {
    let program = async |lane: &SimLane, memory: SimMemory| {
        set(lane, memory, X, 1, Relaxed).await;
        lane.sync(LaneMask::first(2)).await;
        memory.write(X + lane.index() as usize, &[7]);
        0
    };
    assert_eq!(explore(Grid::new(1, 2), |_| (), program).1, None);
}
