//! Collectives behave as a GPU's do.

use std::cell::RefCell;
use std::ops::ControlFlow;

use warpcall_world::{Lane, LaneMask, Round, WarpLane, WarpMisuse, run_warp};

/// Runs until the warp ends or deadlocks. Returns each lane's result and the lanes left waiting.
fn run(
    lanes: u32,
    program: impl AsyncFn(&WarpLane) -> u64,
) -> Result<(Vec<u64>, LaneMask), WarpMisuse> {
    let results = RefCell::new(vec![u64::MAX; lanes as usize]);
    let lane_program = async |lane: WarpLane| {
        let result = program(&lane).await;
        results.borrow_mut()[lane.index() as usize] = result;
    };
    let stuck = run_warp(0, LaneMask::first(lanes), lane_program, |round| match round {
        Round::Advanced => ControlFlow::Continue(()),
        Round::Waiting => ControlFlow::Break(()),
    })?;
    Ok((results.into_inner(), stuck))
}

#[test]
fn a_ballot_reaches_all_64_lanes() {
    let (results, _) =
        run(64, async |lane| lane.ballot(LaneMask::first(64), lane.index() >= 62).await.0).unwrap();
    assert_eq!(results, [0b11 << 62; 64]);
}

#[test]
fn lanes_converge_by_key_and_shuffle_within_their_group() {
    let (results, _) = run(4, async |lane| {
        let group = lane.converged(u128::from(lane.index() % 2)).await;
        lane.shuffle(group, 10 + u64::from(lane.index()), group.leader()).await
    })
    .unwrap();
    assert_eq!(results, [10, 11, 10, 11]);
}

#[test]
fn a_lane_that_exits_is_not_waited_for() {
    let outcome = run(3, async |lane| match lane.index() {
        2 => 7,
        _ => lane.ballot(LaneMask::first(3), true).await.0,
    });
    assert_eq!(outcome, Ok((vec![0b11, 0b11, 7], LaneMask::EMPTY)));
}

#[test]
fn different_collectives_do_not_meet() {
    let both = LaneMask::first(2);
    let (_, stuck) = run(2, async |lane| match lane.index() {
        0 => lane.ballot(both, true).await.0,
        _ => lane.shuffle(both, 0, 0).await,
    })
    .unwrap();
    assert_eq!(stuck, both);
}

#[test]
fn undefined_collectives_are_errors() {
    let others = LaneMask(0b10);
    let outside_mask = run(1, async |lane| lane.ballot(others, true).await.0);
    assert_eq!(outside_mask, Err(WarpMisuse::CallerOutsideMask(others)));
    let outside_group = run(2, async |lane| lane.shuffle(LaneMask::first(2), 0, 5).await);
    assert_eq!(outside_group, Err(WarpMisuse::SourceOutsideGroup(5)));
}
