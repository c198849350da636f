//! Loops that wait: which of them are hangs, and how soon that is known.

use warpcall_sim::FindingKind::Hang;

use crate::{Test, kernel};

/// A loop around `turn`, until the word at `%out` is not 0.
fn spin(threads: u32, turn: &str) -> Test {
    kernel(1, threads, &format!(
        "mov.u64 %d1, %globaltimer; AGAIN: {turn}\nld.volatile.u32 %r0, [%out]; setp.eq.u32 %p0, %r0, 0; @%p0 bra AGAIN;
         DONE: st.u32 [%own+4], 1;"
    )).with(".shared .u32 seen; .func (.reg .b32 next) count(.reg .b32 last) { add.u32 next, last, 1; }")
}

#[test]
fn a_spin_that_cannot_end_is_proved_a_hang_at_once() {
    for turn in [
        "",
        "add.u32 %r1, %r1, 1;",
        "membar.sys; nanosleep.u32 1000;",
        "mov.u64 %d0, %clock64; setp.gt.u64 %p1, %d0, 99999; @%p1 nanosleep.u32 %r1;",
        // It looks at a second word on every 256th turn.
        "add.u32 %r1, %r1, 1; and.b32 %r2, %r1, 255; setp.eq.u32 %p1, %r2, 0; mov.u32 %r3, 0;
         @%p1 ld.volatile.u32 %r3, [%out+512]; setp.ne.u32 %p1, %r3, 0; @%p1 bra DONE;",
        ".local .u32 turns; ld.local.u32 %r1, [turns]; call (%r1), count, (%r1); st.local.u32 [turns], %r1;",
        "atom.cas.b32 %r1, [%out+512], 1, 2; setp.eq.u32 %p1, %r1, 1; @%p1 bra DONE;",
        "ld.volatile.u32 %r1, [%own+512]; setp.ne.u32 %p1, %r1, 0; vote.sync.any.pred %p1, %p1, -1; @%p1 bra DONE;",
        "@%first ld.volatile.u32 %r1, [%out]; @%first st.shared.u32 [seen], %r1; bar.sync 0;
         ld.shared.u32 %r1, [seen]; bar.sync 0; setp.ne.u32 %p1, %r1, 0; @%p1 bra DONE;",
    ] {
        let steps = spin(64, turn).finds(Hang, &["nobody can move"]);
        assert!(steps < 20_000, "{steps} steps for {turn}");
    }
}

#[test]
fn a_hang_says_who_waits_for_which_word() {
    let test = kernel(
        2,
        32,
        "@%home st.volatile.u32 [%out+8], 3; @%home ret;
         AGAIN: ld.volatile.u32 %r0, [%out+8]; setp.ne.u32 %p0, %r0, 4; @%p0 bra AGAIN;",
    );
    test.finds(Hang, &[
        "block 1 thread 0 (test.ptx:4), with 31 more there, waits on byte 8 of out, which holds 3, \
         last written by block 0 thread 31 (test.ptx:3)",
    ]);
}

#[test]
fn a_bounded_poll_is_never_a_hang() {
    for turn in [
        "add.u32 %r1, %r1, 1; setp.eq.u32 %p1, %r1, 5000; @%p1 bra DONE;",
        ".local .u32 turns; ld.local.u32 %r1, [turns]; call (%r1), count, (%r1); st.local.u32 [turns], %r1;
         setp.eq.u32 %p1, %r1, 3000; mov.u32 %r1, 0; @%p1 bra DONE;",
        // Only one lane counts, and the others learn of it by a vote.
        "@%first add.u32 %r1, %r1, 1; setp.eq.u32 %p1, %r1, 2000; vote.sync.any.pred %p1, %p1, -1; @%p1 bra DONE;",
        "@%first add.u32 %r1, %r1, 1; setp.eq.u32 %p1, %r1, 2000; bar.red.or.pred %p1, 0, %p1; @%p1 bra DONE;",
        // A minute, by the clock.
        "mov.u64 %d0, %globaltimer; sub.u64 %d0, %d0, %d1; setp.gt.u64 %p1, %d0, 60000000000; @%p1 bra DONE;",
    ] {
        spin(4, turn).gives(&[0, 1, 1, 1, 1]);
    }
}

#[test]
fn a_timeout_waits_for_those_who_still_work() {
    // Block 1 gives block 0 a millisecond, which is far less than its steps would take on the host's clock.
    kernel(2, 1,
        "mov.u64 %d1, %globaltimer; @!%home bra WAIT;
         WORK: atom.add.u32 %r0, [%out+8], 1; setp.lt.u32 %p0, %r0, 30000; @%p0 bra WORK; st.volatile.u32 [%out+4], 1; ret;
         WAIT: ld.volatile.u32 %r0, [%out+4]; mov.u64 %d0, %globaltimer; sub.u64 %d0, %d0, %d1;
         setp.eq.u32 %p0, %r0, 0; setp.lt.and.u64 %p0, %d0, 1000000, %p0; @%p0 bra WAIT; st.u32 [%out], %r0;",
    ).gives(&[1]);
}

#[test]
fn a_delay_ends_even_if_it_writes() {
    kernel(1, 1,
        "mov.u64 %d1, %clock64; AGAIN: add.u32 %r0, %r0, 1; st.u32 [%out+4], %r0; mov.u64 %d0, %clock64;
         sub.u64 %d0, %d0, %d1; setp.lt.u64 %p0, %d0, 100000000; @%p0 bra AGAIN; st.u32 [%out], 1;",
    ).gives(&[1]);
}

#[test]
fn an_endless_loop_ends_at_the_step_limit() {
    let limited = |body| Test { steps_max: 50_000, ..kernel(2, 32, body) };
    limited("@%home ret;\nAGAIN: add.u32 %r0, %r0, 1; st.u32 [%own], %r0; bra AGAIN;").finds(
        Hang,
        &[
            "has not ended after 50000 steps",
            "block 1 thread 0 (test.ptx:4) is still running",
            "block 1 thread 1, with 30 more there, has not had a turn yet",
        ],
    );
    limited("@%home ret;\nAGAIN: red.add.u32 [%out], 1; bra AGAIN;")
        .finds(Hang, &["block 1 thread 0 (test.ptx:4), with 31 more there, is still running"]);
}

#[test]
fn an_endless_loop_that_does_nothing_need_not_reach_it() {
    let hoisted =
        "ld.u32 %r0, [%out]; setp.eq.u32 %p0, %r0, 0;\nAGAIN: add.u32 %r1, %r1, 1; @%p0 bra AGAIN;";
    let steps = kernel(2, 32, hoisted)
        .finds(Hang, &["block 0 thread 0 (test.ptx:4), with 63 more there, loops for ever"]);
    assert!(steps < 200_000, "{steps} steps");
    kernel(1, 1, "AGAIN: add.u32 %r1, %r1, 1; setp.ne.u32 %p0, %r1, 100000; @%p0 bra AGAIN; st.u32 [%out], %r1;").gives(&[100_000]);
}

#[test]
fn the_step_limit_counts_from_the_last_thread_that_ended() {
    let long =
        kernel(200, 32, "AGAIN: add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 100; @%p0 bra AGAIN;");
    let ran = Test { steps_max: 1000, ..long }.plain();
    assert!(ran.finding.is_none() && ran.steps > 50_000);
}

fn grid_barrier(blocks: u32, turn: &str) -> Test {
    kernel(
        blocks,
        33,
        &format!(
        "@!%first ret; red.add.u32 [%out], 1;
         AGAIN: {turn} ld.volatile.u32 %r0, [%out]; setp.ne.u32 %p0, %r0, {blocks}; @%p0 bra AGAIN;"
    ),
    )
}

#[test]
fn blocks_that_have_room_start_when_others_wait_for_them() {
    grid_barrier(100, "").gives(&[100]);
    // These never doze.
    assert_eq!(grid_barrier(40, "red.add.u32 [%out+4], 1;").plain().out[0], 40);
    Test { resident_blocks: 99, ..grid_barrier(100, "") }
        .finds(Hang, &["blocks that cannot start: 1, as the GPU holds 99 at once"]);
}

#[test]
fn a_lock_that_everyone_wants_is_not_quadratic() {
    let test = kernel(8, 256,
        "AGAIN: atom.acquire.gpu.cas.b32 %r0, [%out+4], 0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra AGAIN;
         ld.u32 %r1, [%out]; add.u32 %r1, %r1, 1; st.u32 [%out], %r1; st.release.gpu.u32 [%out+4], 0;");
    for ran in test.runs(3) {
        assert_eq!((ran.finding, ran.out[0]), (None, 2048));
        assert!(ran.steps < 2048 * 300, "{} steps", ran.steps);
    }
}

#[test]
fn a_vote_may_change_once_a_voter_has_ended() {
    for meet in ["bar.red.or.pred %p0, 0, %first;", "vote.sync.any.pred %p0, %first, 3;"] {
        for turns in 1..70 {
            let test = kernel(1, 2, &format!(
                "AGAIN: {meet} add.u32 %r1, %r1, 1; setp.eq.and.u32 %p1, %r1, {turns}, %first; @%p1 ret;
                 @!%first ld.volatile.u32 %r0, [%out]; @%p0 bra AGAIN;"
            ));
            assert_eq!(test.plain().finding, None, "{meet} {turns}");
        }
    }
}

/// Thread 0 of block 0 polls until `gives_up`, and then raises the flag that all others spin on.
fn waiting_for_a_poll(blocks: u32, threads: u32, gives_up: &str, others_turn: &str) -> Test {
    kernel(blocks, threads, &format!(
        "and.pred %p0, %first, %home; @!%p0 bra WAIT; mov.u64 %d1, %globaltimer;
         POLL: ld.volatile.u32 %r0, [%out+4]; add.u32 %r1, %r1, 1; {gives_up} setp.ne.or.u32 %p1, %r0, 0, %p1; @!%p1 bra POLL;
         st.volatile.u32 [%out], 1; ret;
         WAIT: {others_turn} ld.volatile.u32 %r0, [%out]; setp.eq.u32 %p0, %r0, 0; @%p0 bra WAIT;"
    ))
}

#[test]
fn a_bounded_poll_ends_whatever_the_others_do_meanwhile() {
    let (counted, busy) = ("setp.eq.u32 %p1, %r1, 20000;", "red.add.u32 [%out+8], 1;");
    let timed = "mov.u64 %d0, %globaltimer; sub.u64 %d0, %d0, %d1; setp.gt.u64 %p1, %d0, 1000000;";
    for test in [
        waiting_for_a_poll(2, 1, counted, busy),
        waiting_for_a_poll(4, 256, counted, ""),
        Test { steps_max: 10_000_000, ..waiting_for_a_poll(2, 1, timed, busy) },
    ] {
        assert_eq!(test.plain().finding, None);
    }
}

#[test]
fn a_word_that_is_seldom_polled_still_ends_a_spin() {
    // Block 1 seems stuck long before block 0 raises the word that it looks at on every 256th turn.
    kernel(
        2,
        8,
        "AGAIN: ld.volatile.u32 %r0, [%out+8]; add.u32 %r1, %r1, 1; @!%home bra WAIT;
         setp.lt.u32 %p0, %r1, 500; @%p0 bra AGAIN; st.volatile.u32 [%out], 1; ret;
         WAIT: and.b32 %r2, %r1, 255; setp.eq.u32 %p1, %r2, 0; @%p1 ld.volatile.u32 %r0, [%out];
         setp.eq.u32 %p0, %r0, 0; @%p0 bra AGAIN;",
    )
    .gives(&[1]);
}

#[test]
fn a_timeout_is_not_charged_for_threads_that_run_side_by_side() {
    let test = kernel(8, 256,
        "@%home bra WAIT; WORK: bar.sync 0; add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 100; @%p0 bra WORK;
         @%first red.add.u32 [%out+4], 1; ret;
         WAIT: @!%first ret; mov.u64 %d1, %globaltimer;
         AGAIN: ld.volatile.u32 %r0, [%out+4]; mov.u64 %d0, %globaltimer; sub.u64 %d0, %d0, %d1;
         setp.ne.u32 %p0, %r0, 7; setp.lt.and.u64 %p0, %d0, 100000, %p0; @%p0 bra AGAIN; st.u32 [%out], %r0;");
    assert_eq!(test.plain().out[0], 7);
}

#[test]
fn a_wait_that_is_made_of_updates_starts_further_blocks_too() {
    let test = kernel(9, 256,
        "@!%first ret; setp.eq.u32 %p0, %b, 8; @%p0 red.add.u32 [%out], 1000; @%p0 ret;
         AGAIN: atom.add.s32 %r0, [%out], -1; setp.le.s32 %p0, %r0, 0; @%p0 red.add.u32 [%out], 1; @%p0 bra AGAIN;");
    assert_eq!(test.plain().out[0], 992);
}

#[test]
fn large_blocks_of_the_heap_count_towards_the_step_limit() {
    let test = kernel(1, 1, "AGAIN: call (%d0), malloc, (4000000); call free, (%d0); red.add.u32 [%out], 1; bra AGAIN;")
        .with(".extern .func (.param .b64 block) malloc(.param .b64 size); .extern .func free(.param .b64 block);");
    let ran = Test { steps_max: 1000, ..test }.plain();
    assert!(ran.finding.is_some_and(|finding| finding.kind == Hang) && ran.steps > 3000);
}
