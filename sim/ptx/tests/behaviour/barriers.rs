//! Barriers of the block and of the warp.

use warpcall_sim::FindingKind::{Fault, Hang, Race};

use crate::{Test, kernel};

/// Each thread leaves its number in shared memory, and after `between` takes its partner's.
fn swap(threads: u32, partner: u32, between: &str) -> Test {
    kernel(1, threads, &format!(
        "mov.u32 %r0, cells; mad.lo.u32 %r1, %t, 4, %r0; st.shared.u32 [%r1], %t; {between}
         xor.b32 %r2, %t, {partner}; mad.lo.u32 %r1, %r2, 4, %r0; ld.shared.u32 %r3, [%r1]; st.u32 [%own], %r3;"
    )).with(".shared .u32 cells[128];")
}

#[test]
fn a_barrier_orders_those_who_take_part_and_no_others() {
    let race = ["of shared `cells`"];
    swap(64, 32, "bar.sync 0;").gives(&[32, 33]);
    swap(64, 1, "bar.warp.sync -1;").gives(&[1, 0]);
    swap(64, 32, "bar.warp.sync -1;").finds(Race, &race);
    swap(64, 1, "shfl.sync.bfly.b32 %r5, %t, 1, 31, -1; vote.sync.all.pred %p0, %first, -1; activemask.b32 %r5;").finds(Race, &race);
    let by_halves = "shr.u32 %r5, %t, 6; barrier.sync %r5, 64;";
    swap(128, 32, by_halves).gives(&[32, 33]);
    swap(128, 64, by_halves).finds(Race, &race);
}

#[test]
fn a_barrier_hides_no_race_that_comes_after_it() {
    swap(64, 32, "bar.sync 0; st.shared.u32 [%r1], %t;").finds(Race, &["of shared `cells`"]);
}

#[test]
fn arriving_orders_one_way() {
    let test = |before: &str, after: &str| {
        kernel(
            1,
            64,
            &format!(
                "setp.ge.u32 %p0, %t, 32; @%p0 bra TAKE; {before} bar.arrive 3, 64; {after} ret;
         TAKE: st.u32 [%own+512], 1; bar.sync 3, 64; ld.u32 %r0, [%own+-128]; st.u32 [%own], %r0;"
            ),
        )
    };
    test("st.u32 [%own], 5;", "").gives(&[5; 64]);
    test("", "st.u32 [%own], 5;").finds(Race, &[]);
    test("", "ld.u32 %r0, [%own+640];").finds(Race, &[]);
}

#[test]
fn nobody_waits_for_a_thread_that_has_ended() {
    // Lanes of one warp end, and so does the whole of another.
    let leave = "setp.ge.u32 %p0, %t, 40; @%p0 st.u32 [%own], 3; @%p0 exit;";
    kernel(1, 96, &format!("{leave} bar.red.popc.u32 %r0, 0, !%p0; ld.u32 %r1, [%own+224]; add.u32 %r0, %r0, %r1; st.u32 [%own], %r0;")).gives(&[43; 40]);
    kernel(1, 96, &format!("{leave} bar.sync 1, 96; bar.warp.sync -1; st.u32 [%own], 1;"))
        .gives(&[1; 40]);
}

#[test]
fn a_block_may_end_in_part_of_a_warp() {
    kernel(
        2,
        37,
        "bar.red.popc.u32 %r0, 0, !%first; vote.sync.ballot.b32 %r1, !%first, -1;
         setp.eq.and.u32 %p0, %t, 36, %home; @%p0 st.v2.u32 [%out], {%r0, %r1};",
    )
    .gives(&[36, 31]);
}

#[test]
fn barriers_that_cannot_complete_say_who_is_missing() {
    kernel(1, 96, "shr.u32 %r0, %t, 6; bar.sync %r0;").finds(Hang, &[
        "nobody can move",
        "block 0 thread 0 (test.ptx:3), with 95 more there, waits at barrier 0, which 2 of 3 warps have reached",
    ]);
    kernel(1, 32, "@%first bar.warp.sync -1;\nbar.sync 0;").finds(
        Hang,
        &[
            "(test.ptx:3) waits in a warp operation for lanes 1-31",
            "(test.ptx:4), with 30 more there, waits at barrier 0 for lane 0 of its warp",
        ],
    );
}

#[test]
fn misuse_is_a_fault() {
    kernel(1, 32, "shfl.sync.idx.b32 %r0, %t, 0, 31, 0xFFFF;")
        .finds(Fault, &["thread 16", "mask (lanes 0-15) leaves it out"]);
    kernel(1, 32, "bar.sync 16;").finds(Fault, &["uses barrier 16"]);
    kernel(1, 32, "bar.sync 0, 20;").finds(Fault, &["counts 20 threads"]);
}

#[test]
fn the_plain_schedule_reconverges_and_seeds_need_not() {
    let test = kernel(
        1,
        32,
        "setp.lt.u32 %p0, %t, 8; @%p0 bra JOIN; activemask.b32 %r1; JOIN: activemask.b32 %r0;
         st.u32 [%own], %r0; @!%p0 st.u32 [%own+128], %r1;",
    );
    let out = test.plain().out;
    assert_eq!((&out[..32], &out[40..64]), (&[u32::MAX; 32][..], &[0xFFFF_FF00; 24][..]));
    assert!(test.runs(20).any(|ran| ran.out[0] != u32::MAX));
    assert!(test.runs(20).all(|ran| (0..32).all(|lane| ran.out[lane] >> lane & 1 == 1)));
}

#[test]
fn a_barrier_in_memory_counts_phases() {
    let wait = |label| {
        format!(
            "mbarrier.arrive.shared.b64 %d0, [gate]; {label}: mbarrier.test_wait.shared.b64 %p0, [gate], %d0; @!%p0 bra {label};"
        )
    };
    let test = |second: &str| {
        kernel(
            1,
            40,
            &format!(
                "@%first mbarrier.init.shared.b64 [gate], 40; bar.sync 0; st.u32 [%own+4], %t; {}
         ld.u32 %r0, [%own]; {second} st.u32 [%own+4], %r0;",
                wait("ONE")
            ),
        )
        .with(".shared .b64 gate;")
    };
    test(&wait("TWO")).gives(&[0, 0, 0, 1, 2]);
    test("").finds(Race, &[]);
}

#[test]
fn what_a_warp_does_between_arriving_and_ending_is_not_ordered() {
    let test = kernel(1, 64,
        "setp.ge.u32 %p0, %t, 32; @%p0 bra TAKE; bar.arrive 1, 64; @%first st.shared.u32 [word], 1; ret;
         TAKE: bar.warp.sync -1; bar.warp.sync -1; bar.warp.sync -1; bar.sync 1, 64; ld.shared.u32 %r0, [word];")
        .with(".shared .u32 word;");
    assert!(test.runs(20).all(|ran| ran.finding.is_some_and(|finding| finding.kind == Race)));
}

#[test]
fn a_warp_must_come_to_an_aligned_barrier_by_one_instruction() {
    let split = |from: u32, barrier: &str| {
        let body = format!(
            "setp.ge.u32 %p0, %t, {from}; @%p0 bra B;\n{barrier}; bra E;\nB: {barrier};\nE: st.u32 [%own], 1;"
        );
        kernel(1, 64, &body)
    };
    for barrier in ["bar.sync 0", "barrier.sync.aligned 1, 64", "bar.red.or.pred %p1, 0, %p0"] {
        split(40, barrier)
            .finds(Fault, &["by a different instruction", "test.ptx:4", "test.ptx:5"]);
        split(32, barrier).gives(&[1; 64]);
    }
    split(40, "barrier.sync 0").gives(&[1; 64]);
    kernel(1, 2, "@%first barrier.sync 0; @!%first bar.sync 0;")
        .finds(Fault, &["different instruction"]);
}
