//! Dat3M's barriers.

use crate::{HOME, NEXT_BLOCK, NEXT_GPU, SEEDS, observe, reaches};

/// Whether a load after one barrier can miss a store before another.
fn misses(before: &str, place: &str, after: &str) -> bool {
    let (writer, reader) = (format!("st.weak a, 1; {before}"), format!("{after}; ld.weak r0, a"));
    reaches(&[(HOME, &writer), (place, &reader)], "P1:r0 == 0")
}

#[test]
fn only_one_instance_in_one_block_synchronises() {
    assert!(!misses("bar.cta.sync 3", HOME, "bar.cta.sync 3"));
    assert!(misses("bar.cta.sync 3", HOME, "bar.cta.sync 4"));
    assert!(misses("bar.cta.sync 3", NEXT_BLOCK, "bar.cta.sync 3"));
    assert!(misses("bar.cta.sync 3", NEXT_GPU, "bar.cta.sync 3"));
}

#[test]
fn only_equal_ids_synchronise() {
    assert!(!misses("bar.cta.sync 1, 5", HOME, "ld r1, 5; bar.cta.sync 1, r1"));
    assert!(misses("bar.cta.sync 1, 5", HOME, "ld r1, 6; bar.cta.sync 1, r1"));
}

#[test]
fn nobody_waits_for_a_thread_that_must_have_another_id() {
    let follower = "LC0:; ld.relaxed.cta r0, a; beq r0, 0, LC0; bar.cta.sync 1, 6";
    assert!(reaches(
        &[(HOME, "bar.cta.sync 1, 5; st.relaxed.cta a, 1"), (HOME, follower)],
        "a == 1"
    ));
}

#[test]
fn an_arrival_comes_before_the_others_and_not_after() {
    assert!(!misses("bar.cta.arrive 1", HOME, "bar.cta.sync 1"));
    assert!(misses("bar.cta.sync 1", HOME, "bar.cta.arrive 1"));
}

#[test]
fn each_visit_is_a_round_of_its_own() {
    let reader = "bar.cta.sync 1; bar.cta.sync 1; ld.weak r0, a";
    let threads = [(HOME, "bar.cta.sync 1; st.weak a, 1; bar.cta.sync 1"), (HOME, reader)];
    assert!(!reaches(&threads, "P1:r0 == 0"));
}

#[test]
fn the_first_arrivals_make_the_quorum_and_a_latecomer_passes_unordered() {
    let some_miss = |quorum: u32, condition| {
        let writer = format!("st.weak a, 1; bar.cta.sync 1, 1, {quorum}");
        let reader = format!("bar.cta.sync 1, 1, {quorum}; ld.weak r0, a");
        reaches(&[(HOME, &writer), (HOME, &reader), (HOME, &reader)], condition)
    };
    assert!(!some_miss(3, r"P1:r0 == 0 \/ P2:r0 == 0"));
    assert!(some_miss(2, r"P1:r0 == 0 /\ P2:r0 == 0"));
    let early = "st.weak a, 1; bar.cta.sync 1, 1, 1; st.relaxed.cta b, 1";
    let late = "LC0:; ld.relaxed.cta r1, b; beq r1, 0, LC0; bar.cta.sync 1, 1, 1; ld.weak r0, a";
    assert!(reaches(&[(HOME, early), (HOME, late)], "P1:r0 == 0"));
}

#[test]
fn a_barrier_that_lacks_somebody_hangs() {
    for [one, other] in [
        ["bar.cta.sync 1, 1, 3"; 2],
        ["bar.cta.sync 1; bar.cta.sync 2", "bar.cta.sync 2; bar.cta.sync 1"],
        ["bar.cta.sync 1", "goto LC0; bar.cta.sync 1; LC0:"],
    ] {
        assert_eq!(observe(&[(HOME, one), (HOME, other)], "0 == 0").hangs.runs, SEEDS, "{other}");
    }
}
