//! Litmus tests: the model allows what PTX allows, and reports what PTX calls a race.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use warpcall_sim::{
    AtomicAccess, Core, Deed, Finding, FindingKind, Grid, Outlook, Placement, Processor, Report,
    SimLane, SimMemory, Simulation, Site, Stop, Turn, launch, launch_processors,
};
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
    // Warp 1 has observed the store to X only if it waits on that word.
    let race_with = |awaited: usize| {
        let program = async move |lane: &SimLane, memory: SimMemory| {
            if lane.warp() == 0 {
                return set(lane, memory, X, 1, Relaxed).await
                    + set(lane, memory, Y, 1, Relaxed).await;
            }
            while load(lane, memory, awaited, Relaxed).await == 0 {
                lane.pause().await;
            }
            (0..20).for_each(|value| memory.store(X, value, Relaxed, System));
            memory.write(X, &[0; 4]);
            0
        };
        explore(Grid::new(2, 1), |_| (), program).1.is_some()
    };
    assert_eq!([X, Y].map(race_with), [false, true]);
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

#[test]
fn an_acquire_takes_what_an_earlier_load_of_its_word_picked_up() {
    let race_with = |acquired: usize| {
        let program = async move |lane: &SimLane, memory: SimMemory| {
            // Warp 1 replaces the released store, once warp 2 has seen it.
            let awaited = [(X, 0), (Y, 1), (X, 1)][lane.warp() as usize];
            while load(lane, memory, awaited.0, Relaxed).await != awaited.1 {
                lane.pause().await;
            }
            match lane.warp() {
                0 => {
                    memory.write(PAYLOAD, b"data");
                    set(lane, memory, X, 1, Release).await
                }
                1 => set(lane, memory, X, 2, Relaxed).await,
                _ => {
                    set(lane, memory, Y, 1, Relaxed).await;
                    load(lane, memory, acquired, Acquire).await;
                    memory.read(PAYLOAD, &mut [0]);
                    0
                }
            }
        };
        explore(Grid::new(3, 1), |_| (), program).1.map(|finding| finding.kind)
    };
    assert_eq!([X, Y].map(race_with), [None, Some(FindingKind::Race)]);
}

/// Warp 0 or the host resets a word and asks for an answer there, which the last warp gives.
fn lost_answer(simulation: Simulation, asks_from_host: bool, order: Order) -> Report<()> {
    let ask = move |memory: SimMemory| {
        memory.store(X, 1, Relaxed, System);
        memory.store(Y, 1, order, System);
    };
    simulation.logged().explaining().run(move || {
        let memory = SimMemory::zeroed("memory", 8, Placement::Pinned);
        let kernel = launch(Grid::new(2, 1), move |lane| async move {
            if lane.warp() == 0 {
                if !asks_from_host {
                    ask(memory);
                }
                return;
            }
            while load(&lane, memory, Y, Relaxed).await == 0 {
                lane.pause().await;
            }
            set(&lane, memory, X, 2, Relaxed).await;
        });
        if asks_from_host {
            ask(memory);
        }
        kernel.wait();
        launch(Grid::new(1, 1), move |lane| async move {
            while load(&lane, memory, X, Relaxed).await != 2 {
                lane.pause().await;
            }
        })
        .wait();
    })
}

#[test]
fn a_store_can_be_overtaken_by_an_earlier_one_of_the_gpu_that_was_not_released() {
    let first_hang = |asks_from_host, order| {
        let run = |seed| lost_answer(Simulation::seeded(seed).recorded(), asks_from_host, order);
        (0..300).map(run).find(|report| report.finding.is_some())
    };
    assert!(first_hang(false, Release).is_none() && first_hang(true, Relaxed).is_none());
    assert_eq!(lost_answer(Simulation::departing(Vec::new()), false, Relaxed).finding, None);

    let report = first_hang(false, Relaxed).unwrap();
    let message = &report.finding.as_ref().unwrap().message;
    assert!(message.contains("holds 1, last written by warp 0 lane 0"), "{message}");
    assert!(message.contains("erased the 2 from warp 1 lane 0"), "{message}");
    let note = "is not ordered after the store of 1, which takes effect last (";
    let says_so = |deed: &Deed| matches!(deed, Deed::Note(text) if text.starts_with(note));
    assert!(report.log.iter().any(|entry| says_so(&entry.deed)));
    let replay = lost_answer(Simulation::departing(report.departures), false, Relaxed);
    assert_eq!(replay.finding, report.finding);
}

#[test]
fn a_store_never_comes_between_an_update_and_what_that_read() {
    let seen = outcomes(2, async |lane, memory| match lane.warp() {
        0 => lane.after(memory.update(X, Update::Add(1), Relaxed, System)).await,
        _ => set(lane, memory, X, 10, Relaxed).await + load(lane, memory, X, Relaxed).await,
    });
    assert_eq!(seen, [vec![0, 10], vec![10, 10], vec![10, 11]].into());
}

/// Makes one access, and ends.
struct Once(SimMemory, fn(&mut Core, SimMemory) -> Option<()>);

impl Processor for Once {
    fn run(&mut self, core: &mut Core) -> Turn {
        self.1(core, self.0);
        Turn { stop: Stop::Ended, instructions: 1, site: Site::default() }
    }

    fn outlook(&self, _: &Core) -> Outlook {
        Outlook::Open
    }
}

fn word(memory: SimMemory, at: usize, scope: Scope) -> AtomicAccess {
    AtomicAccess { memory, at, bytes: 8, order: Relaxed, scope, site: Site::default() }
}

/// Two words, after each of two blocks has done its deed.
fn after_both(
    simulation: Simulation,
    deeds: [fn(&mut Core, SimMemory) -> Option<()>; 2],
) -> Report<[u8; 16]> {
    simulation.run(move || {
        let (memory, mut bytes) = (SimMemory::zeroed("memory", 16, Placement::Device), [0; 16]);
        let make = move |block, _| Box::new(Once(memory, deeds[block as usize])) as _;
        launch_processors(Grid::new(2, 1), make).wait();
        memory.peek(0, &mut bytes);
        bytes
    })
}

#[test]
fn accesses_that_can_outlive_a_race_report_it_like_any_other() {
    let read = |core: &mut Core, memory| core.read_word(memory, 0, Site::default()).map(drop);
    let write = |core: &mut Core, memory| core.write_word(memory, 0, 1, Site::default());
    let add = |core: &mut Core, it| core.update_with(word(it, 0, Block), |old| old + 1).map(drop);
    for seed in 0..20 {
        let kind = |deeds| after_both(Simulation::seeded(seed), deeds).finding.map(|it| it.kind);
        assert_eq!(kind([read, read]), None);
        for deeds in [[read, write], [write, write], [add, read], [add, add]] {
            assert_eq!(kind(deeds), Some(FindingKind::Race));
        }
    }
}

#[test]
fn a_wide_store_is_never_torn() {
    fn wide<const VALUE: u64>(core: &mut Core, memory: SimMemory) -> Option<()> {
        [0, 8].into_iter().try_for_each(|at| core.store(word(memory, at, Device), VALUE, false))
    }
    let run = |seed| after_both(Simulation::seeded(seed), [wide::<1>, wide::<2>]).value.unwrap();
    let seen: BTreeSet<_> = (0..300).map(run).map(|bytes| (bytes[0], bytes[8])).collect();
    assert_eq!(seen, [(1, 1), (2, 2)].into());
}

#[test]
fn an_update_may_cross_the_bus_once_the_last_has_been_seen() {
    let host = |memory: SimMemory| {
        while memory.load(X, Relaxed, System) == 0 {}
        memory.update(X, Update::Add(1), Relaxed, System);
    };
    let add = async |lane: &SimLane, memory: SimMemory| {
        lane.after(memory.update(X, Update::Add(1), Relaxed, System)).await
    };
    assert_eq!(explore(Grid::new(1, 1), host, add).1, None);
    let finding = explore(Grid::new(2, 1), host, add).1.unwrap();
    assert!(finding.message.contains("not atomic with each other"), "{}", finding.message);
}
