//! What racing accesses may do, each beside the twin that may not.

use crate::{HOME, NEXT_BLOCK, NEXT_GPU, THIRD_BLOCK, observe, reaches};

#[test]
fn a_weak_load_sees_an_old_value_unless_it_comes_after_the_store() {
    let is_stale = |raise: &str, look: &str| {
        let writer = format!("st.weak data, 7; st.{raise} flag, 1");
        let reader = format!("ld.{look} r0, flag; ld.weak r1, data");
        reaches(&[(HOME, &writer), (NEXT_BLOCK, &reader)], r"P1:r0 == 1 /\ P1:r1 == 0")
    };
    assert!(!is_stale("release.gpu", "acquire.gpu"));
    assert!(is_stale("relaxed.gpu", "acquire.gpu") && is_stale("release.gpu", "weak"));
    assert!(is_stale("release.cta", "acquire.cta"));
}

#[test]
fn only_a_racing_load_lets_a_word_run_backwards() {
    let runs_backwards = |store: &str, load: &str| {
        let (writer, reader) =
            (format!("st.{store} a, 1"), format!("ld.{load} r0, a; ld.weak r1, a"));
        reaches(&[(HOME, &writer), (NEXT_BLOCK, &reader)], "P1:r0 > P1:r1")
    };
    assert!(!runs_backwards("relaxed.gpu", "relaxed.gpu"));
    assert!(runs_backwards("relaxed.gpu", "weak") && runs_backwards("weak", "relaxed.gpu"));
    assert!(runs_backwards("relaxed.gpu", "relaxed.cta"));
}

#[test]
fn a_thread_never_reads_past_its_own_store() {
    let own = "st.weak a, 1; st.weak a, 2; ld.weak r0, a";
    let threads = [(HOME, own), (NEXT_BLOCK, "st.weak a, 3; st.weak a, 4")];
    assert!(!reaches(&threads, r"P0:r0 < 2 \/ a == 1 \/ a == 3"));
    assert!(reaches(&threads, "P0:r0 == 3"));
}

#[test]
fn racing_stores_stay_unordered_for_one_who_comes_after_both() {
    let sees_both = |how: &str| {
        let [one, two] = [1, 2].map(|it| format!("st.{how} a, {it}; red.release.gpu.add done, 1"));
        let reader = "LC0:; ld.acquire.gpu r0, done; bne r0, 2, LC0; ld.weak r1, a; ld.weak r2, a";
        let threads = [(HOME, &*one), (NEXT_BLOCK, &two), (THIRD_BLOCK, reader)];
        assert!(!reaches(&threads, r"P2:r1 == 0 \/ P2:r2 == 0"));
        reaches(&threads, "P2:r1 != P2:r2")
    };
    assert_eq!(["weak", "relaxed.cta", "relaxed.gpu"].map(sees_both), [true, true, false]);
}

#[test]
fn updates_are_atomic_only_within_their_scope() {
    let loses_one = |scope: &str, other: &str| {
        let add = format!("red.relaxed.{scope}.add a, 1");
        reaches(&[(HOME, &add), (other, &add)], "a != 2")
    };
    assert!(
        !loses_one("cta", HOME) && !loses_one("gpu", NEXT_BLOCK) && !loses_one("sys", NEXT_GPU)
    );
    assert!(loses_one("cta", NEXT_BLOCK) && loses_one("gpu", NEXT_GPU));
}

#[test]
fn an_update_that_passes_over_a_racing_store_acquires_from_the_one_it_reads() {
    let threads = [
        (HOME, "st.weak data, 7; st.release.gpu a, 1"),
        (NEXT_BLOCK, "st.weak a, 5"),
        (THIRD_BLOCK, "atom.acquire.gpu.add r0, a, 1; ld.weak r1, data"),
    ];
    assert!(reaches(&threads, "P2:r0 == 1") && !reaches(&threads, r"P2:r0 == 1 /\ P2:r1 == 0"));
}

#[test]
fn an_answer_to_a_weak_load_can_be_lost_for_good() {
    let hangs = |how: &str| {
        let asker = format!("st.{how} a, 1; LC0:; ld.{how} r0, a; bne r0, 2, LC0");
        let answerer = format!("LC0:; ld.{how} r0, a; bne r0, 1, LC0; st.{how} a, 2");
        observe(&[(HOME, &asker), (NEXT_BLOCK, &answerer)], "0 == 0").hangs.runs > 0
    };
    assert_eq!(["weak", "relaxed.gpu"].map(hangs), [true, false]);
}

#[test]
fn only_a_total_fence_that_covers_both_forbids_store_buffering() {
    let both_miss = |fence: &str| {
        let code = |own, other| format!("st.weak {own}, 1; fence.{fence}; ld.weak r0, {other}");
        let threads = [(HOME, &*code("a", "b")), (NEXT_BLOCK, &code("b", "a"))];
        reaches(&threads, r"P0:r0 == 0 /\ P1:r0 == 0")
    };
    assert_eq!(["sc.gpu", "sc.cta", "acq_rel.gpu"].map(both_miss), [false, true, true]);
}
