//! What a race is said to lack, and what a hang says of its word.

use warpcall_sim::{FindingKind, Simulation};

use crate::{Test, kernel};

const WRITE: &str = "st.u32 [%out+4], 7;";
const SIGNAL: &str = "st.relaxed.gpu.u32 [%out], 1;";
const RELEASE: &str = "st.release.gpu.u32 [%out], 1;";
const POLL: &str = "L: ld.relaxed.gpu.u32 %r0, [%out]; setp.eq.u32 %p0, %r0, 0; @%p0 bra L;";
const ACQUIRE: &str = "L: ld.acquire.gpu.u32 %r0, [%out]; setp.eq.u32 %p0, %r0, 0; @%p0 bra L;";
const READ: &str = "ld.u32 %r1, [%out+4];";

/// Block 0 runs `sender`, from line 4 on, and the others `receiver`. Each piece has a line.
fn handover(threads: u32, sender: &[&str], receiver: &[&str]) -> Test {
    let (sender, receiver) = (sender.join("\n"), receiver.join("\n"));
    kernel(2, threads, &format!("@!%home bra R;\n{sender} ret;\nR: {receiver}"))
}

#[track_caller]
fn lacks(test: &Test, expected: &[&str]) {
    let message = test.plain().finding.expect("it races").message;
    let missing: Vec<_> = message.lines().filter_map(|it| it.strip_prefix("missing: ")).collect();
    let fits = missing.len() == expected.len()
        && missing.iter().zip(expected).all(|(line, pattern)| {
            let (start, end) = pattern.split_once('*').unwrap();
            line.starts_with(start) && line.ends_with(end)
        });
    assert!(fits, "wanted {expected:?} in:\n{message}");
}

#[test]
fn each_absent_half_is_named_at_its_line() {
    lacks(&handover(1, &[WRITE, SIGNAL], &[ACQUIRE, READ]), &["a release: the store*:5)"]);
    lacks(&handover(1, &[WRITE, RELEASE], &[POLL, READ]), &["an acquire: the load*:6)"]);
    lacks(&handover(1, &[WRITE, SIGNAL], &[POLL, READ]), &["a release*:5)", "an acquire*:6)"]);
    handover(1, &[WRITE, RELEASE], &[ACQUIRE, READ]).gives(&[1, 7]);
}

#[test]
fn a_fence_on_the_wrong_side_does_not_count() {
    let fence = "fence.acq_rel.gpu;";
    lacks(&handover(1, &[fence, WRITE, SIGNAL], &[ACQUIRE, READ]), &["a release*:6)"]);
    lacks(&handover(1, &[WRITE, RELEASE], &[fence, POLL, READ]), &["an acquire*:7)"]);
}

#[test]
fn a_narrow_scope_is_named_with_whom_it_leaves_out() {
    let fence = "fence.acq_rel.cta;";
    let narrow = "device scope: the fence is block-scoped, and the reader is in another block*:5)";
    lacks(&handover(1, &[WRITE, fence, SIGNAL], &[ACQUIRE, READ]), &[narrow]);
    let narrow = "device scope: the fence is block-scoped, and the writer is in another block*:7)";
    lacks(&handover(1, &[WRITE, RELEASE], &[POLL, fence, READ]), &[narrow]);
    let narrow = "device scope: the store is block-scoped, and the reader is in another block*:4)";
    lacks(&handover(1, &["st.relaxed.cta.u32 [%out], 1;"], &[POLL]), &[narrow]);
}

#[test]
fn a_signal_that_comes_first_is_told_from_one_with_no_release() {
    lacks(
        &handover(1, &[RELEASE, WRITE], &[ACQUIRE, "bar.sync 0;", READ]),
        &["a signal after the write*:4)"],
    );
    let both = ["a signal after the write*:4)", "a release*:4)"];
    lacks(&handover(1, &[SIGNAL, WRITE], &[ACQUIRE, "bar.sync 0;", READ]), &both);
}

#[test]
fn a_barrier_is_missing_between_a_thread_and_the_one_that_acts_for_it() {
    let sender = ["@!%first st.u32 [%out+4], 7;", "@%first st.release.gpu.u32 [%out], 1;"];
    let receiver = ["@!%first ret;", ACQUIRE, READ];
    lacks(&handover(2, &sender, &receiver), &["a barrier after the write*:5)"]);
    let sender = ["@!%first ret;", WRITE, RELEASE];
    let receiver = [
        "@!%first bra S;",
        ACQUIRE,
        "S: shfl.sync.idx.b32 %r0, %r0, 0, 31, 3;",
        "@!%first ld.u32 %r1, [%out+4];",
    ];
    lacks(&handover(2, &sender, &receiver), &["a barrier before the read*:8)"]);
}

#[test]
fn a_signal_is_followed_through_other_updates() {
    let body = "@%home st.u32 [%out+4], 7;\natom.relaxed.gpu.add.u32 %r0, [%out], 1;\n\
                setp.eq.u32 %p0, %r0, 2; @%p0 fence.acq_rel.gpu; @%p0 ld.u32 %r1, [%out+4];";
    lacks(&kernel(3, 1, body), &["a release: the update*:4)"]);
}

#[test]
fn with_no_signal_it_depends_on_who_they_are() {
    let body = "atom.add.u32 %r0, [%out], 1; setp.eq.u32 %p0, %t, 32; @%first st.u32 [%out+4], 7; \
                atom.add.u32 %r0, [%out], 1; @%p0 ld.u32 %r1, [%out+4];";
    lacks(
        &kernel(1, 33, body),
        &["a barrier between the two, such as __syncthreads(). If*both atomic"],
    );
    lacks(
        &kernel(1, 2, WRITE),
        &["a barrier between the two, such as __syncthreads(), or __syncwarp()*"],
    );
    let arrival = "@%first st.u32 [%out+4], 7; red.release.cta.add.u32 [%out], 1; @!%first ld.u32 %r1, [%out+4];";
    lacks(&kernel(1, 2, arrival), &["a barrier between the two*"]);
    let plain_look = handover(1, &[SIGNAL], &["ld.u32 %r0, [%out];"]);
    lacks(&plain_look, &["a flag that one block releases*make the read atomic"]);
}

#[test]
fn races_that_are_passed_over_are_kept_once_for_each_pair_of_lines() {
    let test = handover(
        4,
        &["ld.u32 %r0, [%out]; ld.u32 %r0, [%out];", "ld.u32 %r0, [%out];"],
        &["@%first st.u32 [%out], 1;"],
    );
    let ran = test.run_in(Simulation::departing(Vec::new()).collecting_races(|_| true));
    let pairs: Vec<_> = ran.races.iter().map(|race| race.lines.join(" ")).collect();
    assert_eq!((ran.finding, ran.out[0]), (None, 1));
    // Of one thread's reads of the same bytes, only the last is remembered.
    assert_eq!(pairs, ["test.ptx:5 test.ptx:6"]);
    let test = kernel(
        3,
        1,
        "setp.eq.u32 %p0, %b, 1; setp.eq.u32 %p1, %b, 2;\n\
        @%home ld.u32 %r0, [%out];\n@%p0 ld.u32 %r0, [%out];\n@%p1 st.u32 [%out], 1;",
    );
    let is_first = |race: &warpcall_sim::Finding| race.lines[0] == "test.ptx:4";
    let ran = test.run_in(Simulation::departing(Vec::new()).collecting_races(is_first));
    assert_eq!(ran.races.len(), 1);
    assert_eq!(ran.finding.unwrap().lines, ["test.ptx:5", "test.ptx:6"]);
}

#[test]
fn a_hang_says_which_signal_was_erased() {
    let erasing = handover(1, &[SIGNAL], &["st.relaxed.gpu.u32 [%out], 0;", POLL]);
    erasing
        .finds(FindingKind::Hang, &["that store erased the 1 from block 0 thread 0 (test.ptx:4)"]);
    let seen = handover(
        1,
        &[SIGNAL],
        &[ACQUIRE, "st.relaxed.gpu.u32 [%out], 0;", &POLL.replace('L', "M")],
    );
    assert!(!seen.plain().finding.unwrap().message.contains("erased"));
}

#[test]
fn a_cycle_of_locks_shows_each_word_and_its_holder() {
    let body = "mad.wide.u32 %d0, %b, 4, %out; xor.b32 %r1, %b, 1; mad.wide.u32 %d1, %r1, 4, %out;\n\
                atom.cas.b32 %r0, [%d0], 0, 1;\n\
                L: atom.cas.b32 %r0, [%d1], 0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra L;";
    let phrases = [
        "block 0 thread 0 (test.ptx:5) waits on byte 4 of out, which holds 1, last written by block 1 thread 0 (test.ptx:4)",
        "block 1 thread 0 (test.ptx:5) waits on byte 0 of out, which holds 1, last written by block 0 thread 0 (test.ptx:4)",
    ];
    kernel(2, 1, body).finds(FindingKind::Hang, &phrases);
}

#[test]
fn a_finding_is_put_down_to_the_innermost_line_that_is_no_librarys() {
    let files = r#".file 1 "/src/main.cu" .file 2 "/src/lock.cuh" .file 3 "/cuda/include/cuda/std/atomic.h""#;
    let body = ".loc 1 40 1\n.loc 2 12 1, function_name f, inlined_at 1 40 1\n\
                .loc 3 700 1, function_name f, inlined_at 2 12 1\n\
                .loc 3 900 1, function_name f, inlined_at 3 700 1\ntrap;";
    let finding = kernel(1, 1, body).with(files).plain().finding.unwrap();
    assert_eq!(finding.lines, ["lock.cuh:12"]);
    assert!(
        finding
            .message
            .ends_with("(atomic.h:900, inlined at lock.cuh:12, from main.cu:40; test.ptx:7)"),
        "{}",
        finding.message
    );
}

#[test]
fn a_fence_that_acquires_and_releases_passes_a_write_on() {
    let relay = format!(
        "setp.eq.u32 %p1, %b, 2; @%p1 bra T; {POLL} membar.gl; st.relaxed.gpu.u32 [%out+8], 1; ret;"
    );
    let last = POLL.replace("L:", "T:").replace("bra L", "bra T").replace("[%out]", "[%out+8]");
    let test = Test { blocks: 3, ..handover(1, &[WRITE, RELEASE], &[&relay, &last, READ]) };
    lacks(&test, &["an acquire*:7)"]);
}

#[test]
fn a_thread_that_does_not_wait_for_its_blocks_poller_lacks_a_barrier() {
    let sender = ["@!%first ret; st.volatile.u32 [%out+8], 1;", WRITE, RELEASE];
    let receiver = ["@!%first bra S;", ACQUIRE, "ret; S: ld.u32 %r1, [%out+4];"];
    lacks(
        &handover(2, &sender, &receiver),
        &["a barrier before the read: block 1 thread 0 polls*:8)"],
    );
}

#[test]
fn a_fence_after_its_signal_shows_when_fences_are_delayed() {
    let test = |sender: [&str; 2]| {
        let sender = ["st.u32 [%own+4], 7; bar.sync 0;", sender[0], sender[1]];
        handover(128, &sender, &["@!%first ret;", POLL, "membar.gl; ld.u32 %r1, [%out+8];"])
    };
    let (signal, fence) = (format!("@%first {SIGNAL}"), "membar.gl;");
    let races = |test: Test| {
        let run = |seed| test.run_in(Simulation::seeded(seed).delaying_fences());
        (0..10).filter(|&seed| run(seed).finding.is_some()).count()
    };
    assert_eq!((races(test([&signal, fence])), races(test([fence, &signal]))), (10, 0));
}

#[test]
fn a_fault_gives_way_to_the_race_behind_it_and_to_nothing_else() {
    let finding = |late: &str| {
        let sender = [RELEASE, "st.volatile.u32 [%out+8], 1; st.volatile.u32 [%out+8], 2;", late];
        let test = handover(1, &sender, &[ACQUIRE, READ, "trap;"]);
        assert_eq!(test.plain().finding.unwrap().kind, FindingKind::Fault);
        test.run_in(Simulation::departing(Vec::new()).collecting_races(|_| false)).finding.unwrap()
    };
    let race = finding(WRITE).message;
    assert!(race.contains("missing: a signal after the write"), "{race}");
    assert!(
        race.ends_with("before the later access, block 1 thread 0 traps (test.ptx:9)"),
        "{race}"
    );
    for late in ["", "trap;", "M: red.add.u32 [%out+8], 1; bra M;"] {
        assert_eq!(finding(late).message, "block 1 thread 0 traps (test.ptx:9)");
    }
}

#[test]
fn a_store_that_is_its_own_signal_lacks_no_fence() {
    let late = "mov.u32 %r5, 0; W: add.u32 %r5, %r5, 1; fence.sc.cta; setp.lt.u32 %p1, %r5, 9; @%p1 bra W;";
    let receiver = ["@!%first bra O;", POLL, "ret;", "O:", late, "ld.u32 %r1, [%out];"];
    lacks(&handover(2, &["@%first", SIGNAL], &receiver), &["a barrier before the read*)"]);
}

#[test]
fn a_moved_instruction_has_the_next_line_of_its_block() {
    let lines = |between: &str| {
        let body = format!(".loc 1 2 1\n.loc 1 0 1\n{WRITE} {between}\n.loc 1 7 1\nret;");
        kernel(2, 1, &body).with(".file 1 \"k.cu\"").plain().finding.expect("it races").lines
    };
    assert_eq!(lines(""), ["k.cu:7"; 2]);
    assert_eq!(lines("L:"), ["test.ptx:5"; 2]);
}

#[test]
fn a_fault_after_a_stale_load_says_what_would_have_prevented_it() {
    let (store, check) = (
        "st.volatile.u32 [%out+4], 7;",
        "ld.volatile.u32 %r1, [%out+4]; setp.eq.u32 %p1, %r1, 0; @%p1 trap;",
    );
    let test = handover(1, &[store, RELEASE], &[POLL, check]);
    let told = [
        "it had loaded an old 0 from byte 4 of out (test.ptx:7)",
        "had stored 7 there (test.ptx:4)",
        "it lacks an acquire: the load of byte 0",
    ];
    let message = test.runs(200).find_map(|ran| ran.finding).expect("it faults").message;
    assert!(
        told.iter().all(|part| message.contains(part)) && !message.contains("a release"),
        "{message}"
    );
    assert!(
        handover(1, &[store, RELEASE], &[ACQUIRE, check])
            .runs(200)
            .all(|ran| ran.finding.is_none())
    );
}
