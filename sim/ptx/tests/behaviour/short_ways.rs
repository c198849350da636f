//! Common instructions and accesses take short ways, which must come to the same as the long ones.

use proptest::prelude::*;
use warpcall_sim::FindingKind::Race;
use warpcall_sim::Simulation;

use crate::kernel;

/// One line of a kernel, in which `%d0` is a thread's place in shared memory and `%d1` is everyone's.
fn line() -> impl Strategy<Value = String> {
    let place = (prop::sample::select(&["%own", "%out", "%d0", "%d1"][..]), 0..3u32, 0..3u32)
        .prop_map(|(base, near, far)| (base, 4 * near + 256 * far));
    let guard = prop::sample::select(&["", "", "@%first", "@%home"][..]);
    (0..12, place, guard).prop_map(|(kind, (base, offset), guard)| {
        let space = if base.starts_with("%d") { "shared" } else { "global" };
        match kind {
            0..3 => format!("{guard} ld.{space}.u32 %r0, [{base}+{offset}];"),
            3 => format!("{guard} ld.{space}.u8 %r0, [{base}+{offset}+1];"),
            4 => format!("{guard} st.{space}.u32 [{base}+{offset}], %r0;"),
            5 => format!("{guard} st.{space}.u16 [{base}+{offset}+2], %t;"),
            6 => format!("{guard} atom.{space}.add.u32 %r0, [{base}+{offset}], 1;"),
            7 => "fence.acq_rel.gpu;".to_owned(),
            8 | 9 => "bar.sync 0;".to_owned(),
            _ => format!(
                "{{ mov.u32 %r1, 0; mov.u64 %d2, {base}; AGAIN: ld.{space}.u32 %r2, [%d2+{offset}]; \
                 add.u64 %d2, %d2, 4; add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 50; @%p0 bra AGAIN; }}"
            ),
        }
    })
}

proptest! {
    /// A run that is logged puts every access through the whole model at once.
    #[test]
    fn a_logged_run_finds_the_same_races(lines in prop::collection::vec(line(), 1..12), seed: u64) {
        let body = format!("mov.u64 %d1, words; mad.wide.u32 %d0, %t, 4, %d1;\n{}", lines.join("\n"));
        let test = kernel(2, 5, &body).with(".shared .align 4 .b8 words[1024];");
        let simulation = || Simulation::seeded(seed).collecting_races(|_| true);
        prop_assert_eq!(test.run_in(simulation()), test.run_in(simulation().logged()));
    }
}

#[test]
fn a_write_races_with_a_read_in_any_turn_of_a_loop() {
    for word in [0, 1, 2, 99, 198, 199] {
        // Block 1 reads too, after block 0 has ended in the plain schedule.
        let test = kernel(
            2,
            1,
            &format!(
                "@!%home bra WRITE; mov.u32 %r1, 0;
             AGAIN: mad.wide.u32 %d0, %r1, 4, %out; ld.global.u32 %r0, [%d0];
             add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 200; @%p0 bra AGAIN; ret;
             WRITE: ld.global.u32 %r0, [%out+1000]; st.global.u32 [%out+{}], %r0;",
                4 * word
            ),
        );
        let finding = test.plain().finding.expect("it races");
        assert_eq!(finding.kind, Race);
        let read = "block 0 thread 0 reads it (test.ptx:4)";
        assert!(
            finding.message.contains(&format!("byte {} of out", 4 * word)),
            "{}",
            finding.message
        );
        assert!(finding.message.contains(read), "{}", finding.message);
    }
}

#[test]
fn freeing_races_with_a_read_of_a_block_that_nobody_has_written() {
    let test = kernel(1, 2,
        "@%first call (%d0), malloc, (64); @%first st.u64 [%out], %d0; bar.sync 0; ld.u64 %d0, [%out];
         @!%first ld.u32 %r0, [%d0]; @%first ld.volatile.u32 %r0, [%out+8]; @%first ld.volatile.u32 %r0, [%out+12];
         @%first call free, (%d0);")
        .with(".extern .func (.param .b64 block) malloc(.param .b64 bytes); .extern .func free(.param .b64 block);");
    assert_eq!(test.plain().finding.map(|finding| finding.kind), Some(Race));
}

#[test]
fn jumps_keep_the_count_of_instructions() {
    let steps = |turns: u32| {
        let body = format!(
            "mov.u32 %r0, 0; AGAIN: bra OVER; trap; trap; OVER: @!%first add.u32 %r1, %r1, 1;
             add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, {turns}; @%p0 bra AGAIN;"
        );
        kernel(1, 1, &body).plain().steps
    };
    // A turn has 5 instructions, and a step 16.
    assert_eq!(steps(16 + 320) - steps(16), 100);
}

#[test]
fn a_copy_or_a_product_that_is_needed_is_not_merged_away() {
    for (body, expected) in [
        // The copy changes, and then its original does.
        ("mov.u32 %r0, %ntid.x; mov.u32 %r1, %r0; add.u32 %r1, %r1, 5; add.u32 %r2, %r0, %r1;", 7),
        ("mov.u32 %r0, %ntid.x; mov.u32 %r1, %r0; add.u32 %r0, %r0, 5; add.u32 %r2, %r0, %r1;", 7),
        // The product is used twice, and then the sum is jumped to.
        (
            "mul.wide.u32 %d0, 2, 3; add.u64 %d1, %d0, 1; add.u64 %d2, %d1, %d0; cvt.u32.u64 %r2, %d2;",
            13,
        ),
        (
            "mov.u64 %d1, 0; mul.wide.u32 %d0, 2, 3; AGAIN: add.u64 %d1, %d1, %d0;
             setp.lt.u64 %p0, %d1, 20; @%p0 bra AGAIN; cvt.u32.u64 %r2, %d1;",
            24,
        ),
        ("mul.wide.s32 %d0, -2, 3; add.s64 %d1, 10, %d0; cvt.u32.u64 %r2, %d1;", 4),
    ] {
        kernel(1, 1, &format!("{body} st.u32 [%out], %r2;")).gives(&[expected]);
    }
}

#[test]
fn a_thread_inherits_nothing_from_one_that_has_ended() {
    // Later blocks run in what the first ones leave.
    kernel(40, 64,
        "{ .local .u32 own; ld.local.u32 %r0, [own]; st.local.u32 [own], 7; red.add.u32 [%out], %r0;
         red.add.u32 [%out+4], %b; red.add.u32 [%out+8], %t; bar.sync 0; }")
        .gives(&[0, 64 * (39 * 40 / 2), 40 * (63 * 64 / 2)]);
}
