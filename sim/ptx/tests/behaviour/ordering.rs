//! Orders, scopes and fences.

use std::collections::BTreeSet;

use warpcall_sim::FindingKind::Race;

use crate::{Test, kernel};

/// Block 0 writes a word and raises a flag, and block 1 waits for the flag and copies the word.
fn message(raise: &str, look: &str, then: &str) -> Test {
    kernel(
        2,
        1,
        &format!(
            "@!%home bra WAIT; st.u32 [%out], 7;
         {raise} [%out+8], 1; ret;
         WAIT: {look} %r0, [%out+8]; setp.eq.u32 %p0, %r0, 0; @%p0 bra WAIT; {then}
         ld.u32 %r1, [%out]; st.u32 [%out+4], %r1;"
        ),
    )
}

#[test]
fn each_way_of_passing_a_message_orders_it() {
    for (raise, look, then) in [
        ("st.release.gpu.u32", "ld.acquire.gpu.u32", ""),
        ("st.release.sys.u32", "ld.relaxed.gpu.u32", "fence.acq_rel.gpu;"),
        ("fence.gpu; st.relaxed.gpu.u32", "ld.acquire.sys.u32", ""),
        ("membar.gl; st.volatile.u32", "ld.volatile.u32", "membar.gl;"),
        ("fence.sc.sys; red.add.u32", "ld.volatile.u32", "fence.acquire.gpu;"),
        ("red.release.gpu.add.u64", "ld.acquire.gpu.u32", ""),
        ("st.release.gpu.u8", "ld.acquire.gpu.u8", ""),
        ("st.release.gpu.u16", "ld.acquire.gpu.u32", ""),
    ] {
        message(raise, look, then).gives(&[7, 7]);
    }
}

#[test]
fn a_missing_or_narrow_half_is_a_race() {
    for (raise, look, then) in [
        ("st.relaxed.gpu.u32", "ld.acquire.gpu.u32", ""),
        ("st.release.gpu.u32", "ld.volatile.u32", ""),
        ("membar.cta; st.volatile.u32", "ld.volatile.u32", "membar.gl;"),
        ("membar.gl; st.volatile.u32", "ld.volatile.u32", "membar.cta;"),
        ("fence.acquire.gpu; st.volatile.u32", "ld.acquire.gpu.u32", ""),
    ] {
        let phrases = [
            "byte 0 of out",
            "block 0 thread 0 writes it (test.ptx:3)",
            "block 1 thread 0 reads it (test.ptx:6)",
        ];
        message(raise, look, then).finds(Race, &phrases);
    }
    message("st.release.cta.u32", "ld.acquire.gpu.u32", "")
        .finds(Race, &["byte 8 of out", "a scope leaves one party out"]);
    message("membar.gl; st.u32", "ld.cg.u32", "membar.gl;").finds(Race, &["byte 8 of out"]);
}

/// What two blocks see of each other's word, after each has stored its own.
fn store_buffering(fence: &str) -> BTreeSet<[u32; 2]> {
    let test = kernel(
        2,
        1,
        &format!(
            "mad.wide.u32 %d0, %b, 4, %out; xor.b64 %d1, %d0, 4;
         st.relaxed.gpu.u32 [%d0], 1; {fence} ld.relaxed.gpu.u32 %r0, [%d1]; st.u32 [%d0+8], %r0;"
        ),
    );
    test.runs(300).map(|ran| [ran.out[2], ran.out[3]]).collect()
}

#[test]
fn only_sequentially_consistent_fences_forbid_store_buffering() {
    for weak in ["", "fence.acq_rel.gpu;", "fence.sc.cta;"] {
        assert!(store_buffering(weak).contains(&[0, 0]), "{weak}");
    }
    for strong in ["fence.sc.gpu;", "membar.gl;", "membar.sys;"] {
        assert_eq!(store_buffering(strong), [[0, 1], [1, 0], [1, 1]].into(), "{strong}");
    }
}

#[test]
fn a_strong_vector_is_never_torn() {
    kernel(
        2,
        1,
        "@%home st.relaxed.gpu.v2.u64 [%out+16], {5, 1}; @%home ret;
         WAIT: ld.relaxed.gpu.v2.u64 {%d0, %d1}, [%out+16]; setp.eq.u64 %p0, %d1, 0; @%p0 bra WAIT;
         st.u32 [%out], %d0;",
    )
    .gives(&[5]);
}

#[test]
fn neighbouring_bytes_do_not_race() {
    let test =
        |stride| kernel(1, 8, &format!("mad.wide.u32 %d0, %t, {stride}, %out; st.u8 [%d0], %t;"));
    test(1).gives(&[0x0302_0100, 0x0706_0504]);
    test(0).finds(Race, &["byte 0 of out"]);
}

#[test]
fn one_unordered_reader_among_thousands_is_remembered() {
    // Each reader but the first of block 0 is counted in before the last one writes.
    let test = |forgotten: u32| {
        kernel(
            12,
            256,
            &format!(
        "ld.u32 %r0, [%out]; mad.lo.u32 %r1, %b, 256, %t; setp.eq.u32 %p0, %r1, {forgotten};
         @%p0 atom.relaxed.gpu.add.u32 %r2, [%out+4], 1;
         @!%p0 atom.acq_rel.gpu.add.u32 %r2, [%out+4], 1;
         setp.eq.u32 %p1, %r2, 3071; @%p1 st.u32 [%out], 9;"
    ),
        )
    };
    assert_eq!(test(u32::MAX).plain().out[..2], [9, 3072]);
    test(0).finds(Race, &["block 0 thread 0 reads it"]);
}

#[test]
fn a_race_names_source_lines_and_variables() {
    kernel(1, 2, ".loc 1 20 3\n.loc 1 9 5, function_name $f, inlined_at 1 20 3\n.loc 2 55 1, function_name $g, inlined_at 1 9 5\nst.u32 [_ZN5queue4headE], %t;")
        .with(".file 1 \"/home/me/queue.cu\" .file 2 \"atomic.h\" .global .u32 _ZN5queue4headE;")
        .finds(Race, &["byte 0 of `queue::head`", "(atomic.h:55, inlined at queue.cu:9, from queue.cu:20; test.ptx:6)"]);
}

#[test]
fn a_race_names_the_header_that_calls_an_intrinsic() {
    kernel(1, 2, ".loc 1 20 3\n.loc 3 9 5, function_name $f, inlined_at 1 20 3\n.loc 2 55 1, function_name $g, inlined_at 3 9 5\nst.u32 [%out], %t;")
        .with(".file 1 \"main.cu\" .file 2 \"atomic.h\" .file 3 \"queue.cuh\"")
        .finds(Race, &["(atomic.h:55, inlined at queue.cuh:9, from main.cu:20; test.ptx:6)"]);
}

#[test]
fn a_warp_may_write_one_value_to_a_shared_word_with_one_instruction() {
    let test = |threads, body| kernel(1, threads, body).with(".shared .u32 word;");
    let publish =
        "st.shared.u32 [word], 7; bar.sync 0; ld.shared.u32 %r0, [word]; st.u32 [%own], %r0;";
    test(32, publish).gives(&[7; 32]);
    test(33, publish).finds(Race, &["thread 32 writes it"]);
    for body in [
        "st.shared.u32 [word], %t;",
        "@%first st.shared.u32 [word], 7; @!%first st.shared.u32 [word], 7;",
        "st.shared.u32 [word], 7; ld.shared.u32 %r0, [word];",
        "st.u32 [%out], 7;",
    ] {
        test(2, body).finds(Race, &[]);
    }
}

#[test]
fn a_shuffle_orders_memory_only_after_an_arrival_of_cooperative_groups() {
    let test = |update: &str| {
        let body = format!(
            "@%first st.u32 [%out], 7; @%first {update}; shfl.sync.idx.b32 %r0, %r0, 0, 31, 3;
             @!%first ld.u32 %r0, [%out]; @!%first st.u32 [%own], %r0;"
        );
        kernel(1, 2, &body).with(".shared .u32 arrived;")
    };
    test("atom.or.acq_rel.cta.b32 %r0, [arrived], 1").gives(&[7, 7]);
    for other in [
        "atom.or.acq_rel.gpu.b32 %r0, [arrived], 1",
        "atom.add.acq_rel.cta.u32 %r0, [arrived], 1",
        "atom.or.relaxed.cta.b32 %r0, [arrived], 1",
    ] {
        test(other).finds(Race, &[]);
    }
}

#[test]
fn lanes_that_write_one_value_each_race_with_what_follows() {
    for lane in [0, 31] {
        let body = format!(
            "st.shared.u32 [word], 0; setp.eq.u32 %p0, %t, {lane};\n@%p0 red.shared.add.u32 [word], 0;"
        );
        let finding = kernel(1, 32, &body).with(".shared .u32 word;").plain().finding.unwrap();
        assert!(
            finding.message.contains(&format!("thread {lane} updates it")),
            "{}",
            finding.message
        );
    }
}

#[test]
fn a_sum_that_a_block_reads_is_checked_again_after_each_addition() {
    let test = |late| {
        kernel(
            1,
            128,
            &format!(
                "red.add.u32 [%out], 1; bar.sync 0; bar.sync 0; ld.u32 %r0, [%out]; bar.sync 0; {late} ld.u32 %r0, [%out];"
            ),
        )
    };
    test("").gives(&[128]);
    test("setp.eq.u32 %p0, %t, 64; @%p0 red.add.u32 [%out], 1;")
        .finds(Race, &["thread 64 updates it"]);
}
