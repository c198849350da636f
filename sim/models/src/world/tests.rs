//! Small programs with known outcomes, which show that the world is neither blind nor false.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use warpcall_world::Order::{Acquire, Relaxed, Release};
use warpcall_world::Scope::System;
use warpcall_world::{Lane, Lock, Memory, Update};

use super::{Allocation, ModelMemory, ModelThreads, run_lanes, spawn};
use crate::explore::{Strategy, under_loom, under_shuttle};
use crate::{Depth, Reason, Rejected};

const FLAG: usize = 0;
const DATA: usize = 4;

type Program = fn(&dyn Memory) -> u32;

/// Every pair of values that the two programs can return side by side.
fn outcomes(depth: Depth, programs: [Program; 2]) -> Result<Vec<[u32; 2]>, Rejected> {
    let all = Arc::new(Mutex::new(BTreeSet::new()));
    let seen = all.clone();
    let body = move || {
        let describe = Arc::new(|at| format!("word {}", at / 4));
        let memory =
            Arc::new(ModelMemory::zeroed(Allocation { size: 8, shares_words: true, describe }));
        let (shared, second) = (memory.clone(), Arc::new(Mutex::new(0)));
        let result = second.clone();
        let join = spawn("the other", move || *result.lock().unwrap() = programs[1](&*shared));
        let first = programs[0](&*memory);
        join();
        seen.lock().unwrap().insert([first, *second.lock().unwrap()]);
    };
    under_loom(depth, 10_000, Arc::new(body))?;
    Ok(all.lock().unwrap().iter().copied().collect())
}

fn write(memory: &dyn Memory, at: usize) -> u32 {
    memory.write(at, &[7]);
    0
}

fn read(memory: &dyn Memory, at: usize) -> u32 {
    let mut byte = [0];
    memory.read(at, &mut byte);
    byte[0].into()
}

fn store(memory: &dyn Memory, at: usize) -> u32 {
    memory.store(at, 1, Release, System);
    0
}

fn await_flag(memory: &dyn Memory, order: warpcall_world::Order) -> u32 {
    run_lanes(0, 1, async |lane| {
        while memory.load(FLAG, order, System) == 0 {
            lane.pause().await;
        }
    });
    0
}

#[test]
fn plain_and_atomic_accesses_to_one_word_race_exactly_when_they_conflict() {
    let accesses: [Program; 4] = [
        |m| write(m, DATA),
        |m| read(m, DATA),
        |m| store(m, DATA),
        |m| m.load(DATA, Acquire, System),
    ];
    let races = accesses.map(|first| {
        accesses.map(|second| {
            u8::from(
                outcomes(Depth::UNBOUNDED, [first, second])
                    .is_err_and(|rejected| rejected.reason == Reason::Race),
            )
        })
    });
    assert_eq!(races, [[1, 1, 1, 1], [1, 0, 1, 0], [1, 1, 0, 0], [1, 0, 0, 0]]);
}

#[test]
fn different_bytes_of_one_word_do_not_race() {
    assert_eq!(
        outcomes(Depth::UNBOUNDED, [|m| write(m, DATA), |m| read(m, DATA + 1)]),
        Ok(vec![[0, 0]])
    );
}

#[test]
fn a_value_passes_between_plain_and_atomic_accesses() {
    let plain_to_atomic: [Program; 2] = [
        |m| store(m, DATA) + write(m, DATA) + store(m, FLAG),
        |m| await_flag(m, Acquire) + m.load(DATA, Relaxed, System),
    ];
    assert_eq!(outcomes(Depth::UNBOUNDED, plain_to_atomic), Ok(vec![[0, 7]]));
    let atomic_to_plain: [Program; 2] =
        [|m| store(m, DATA) + store(m, FLAG), |m| await_flag(m, Acquire) + read(m, DATA)];
    assert_eq!(outcomes(Depth::UNBOUNDED, atomic_to_plain), Ok(vec![[0, 1]]));
}

#[test]
fn neither_a_wake_up_nor_a_bound_hides_a_missing_ordering() {
    let publish: Program = |m| write(m, DATA) + store(m, FLAG);
    let too_early: Program = |m| store(m, FLAG) + write(m, DATA);
    let acquire: Program = |m| await_flag(m, Acquire) + read(m, DATA);
    let relax: Program = |m| await_flag(m, Relaxed) + read(m, DATA);
    for depth in [Depth::UNBOUNDED, Depth::empty_polls(0), Depth::preemptions(1)] {
        assert_eq!(outcomes(depth, [acquire, publish]), Ok(vec![[7, 0]]));
        for programs in
            [[relax, publish], [publish, relax], [acquire, too_early], [too_early, acquire]]
        {
            assert_eq!(outcomes(depth, programs).unwrap_err().reason, Reason::Race, "{depth}");
        }
    }
}

#[test]
fn both_loads_may_miss_the_others_store() {
    let programs: [Program; 2] = [
        |m| store(m, FLAG) + m.load(DATA, Acquire, System),
        |m| store(m, DATA) + m.load(FLAG, Acquire, System),
    ];
    assert_eq!(outcomes(Depth::UNBOUNDED, programs), Ok(vec![[0, 0], [0, 1], [1, 0], [1, 1]]));
}

#[test]
fn a_writers_own_load_does_not_hide_an_earlier_reader() {
    let programs: [Program; 2] =
        [|m| m.load(FLAG, Relaxed, System), |m| m.load(FLAG, Relaxed, System) + store(m, FLAG)];
    assert_eq!(outcomes(Depth::UNBOUNDED, programs), Ok(vec![[0, 0], [1, 0]]));
}

#[test]
fn updates_are_atomic_in_either_order() {
    let add: Program = |m| m.update(FLAG, Update::Add(1), Relaxed, System);
    assert_eq!(outcomes(Depth::UNBOUNDED, [add, add]), Ok(vec![[0, 1], [1, 0]]));
}

#[test]
fn locks_taken_in_opposite_orders_are_a_hang_under_both_checkers() {
    let body = Arc::new(|| {
        let locks = Arc::new([(); 2].map(|()| Lock::new(&ModelThreads, ())));
        let shared = locks.clone();
        let join = spawn("the other", move || shared[1].with(|()| shared[0].with(|()| ())));
        locks[0].with(|()| locks[1].with(|()| ()));
        join();
    });
    for verdict in [
        under_loom(Depth::UNBOUNDED, 1000, body.clone()),
        under_shuttle(Strategy::Random, 0, 1000, body),
    ] {
        assert_eq!(
            verdict.unwrap_err().message,
            "the main thread waits for a lock; the other waits for a lock"
        );
    }
}
