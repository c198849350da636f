//! Long stretches are worked out for a whole warp at once, except in a logged run. Nothing else differs.

use proptest::prelude::*;
use warpcall_sim::FindingKind::{Fault, Race};
use warpcall_sim::Simulation;

use crate::{Test, kernel};

/// Word `i` of `table` starts as `7 * i`. `%d0` to `%d2` are a thread's word in `table`, in the
/// shared `tile` and in `spare`, and `%r0` is what it has computed.
fn with_tables(blocks: u32, threads: u32, body: &str) -> Test {
    let words = Vec::from_iter((0..512).map(|index| (7 * index).to_string())).join(",");
    let body = format!(
        "mov.u64 %d0, table; mad.wide.u32 %d0, %t, 4, %d0; mov.u64 %d1, tile; mad.wide.u32 %d1, %t, 4, %d1; \
         mov.u64 %d2, spare; mad.wide.u32 %d2, %t, 4, %d2; mov.u32 %r0, %t;\n{body}"
    );
    kernel(blocks, threads, &body).with(&format!(
        ".global .align 8 .u32 table[512] = {{{words}}}; .global .align 8 .u32 spare[512]; \
         .shared .align 8 .u32 tile[512];"
    ))
}

/// Mixes what `load` leaves in `%r2` into `%r0`, in each of some turns. `%d3` walks up from `base`.
fn mixing_loop(base: &str, load: &str, turns: &str, stride: u32) -> String {
    format!(
        "{{ mov.u32 %r1, 0; mov.u64 %d3, {base}; AGAIN: {load} mad.lo.u32 %r0, %r0, 31, %r2; \
         add.u64 %d3, %d3, {stride}; add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, {turns}; @%p0 bra AGAIN; }}"
    )
}

fn stretch() -> impl Strategy<Value = String> {
    let loads = [
        ("%d0", "ld.global.u32 %r2, [%d3];"),
        ("%d0", "ld.global.nc.u32 %r2, [%d3];"),
        ("%d0", "ld.global.u32 %r2, [%d3]; ld.u32 %r3, [%d2+4]; add.u32 %r2, %r2, %r3;"),
        ("%d0", "and.b64 %d4, %d3, -8; ld.global.u64 %d4, [%d4]; mov.b64 {%r2, %r3}, %d4;"),
        (
            "%d0",
            "mov.u64 %d4, table; and.b32 %r2, %r0, 508; mad.wide.u32 %d4, %r2, 1, %d4; ld.u32 %r2, [%d4];",
        ),
        ("%d0", "selp.u64 %d4, %d3, %d2, %first; ld.u32 %r2, [%d4];"),
        ("%d1", "ld.shared.u32 %r2, [%d3];"),
        ("%d2", "ld.global.u32 %r2, [%d3];"),
        ("%d2", "ld.global.nc.u32 %r2, [%d3];"),
        ("%d0", "mov.u32 %r2, %laneid; popc.b32 %r3, %r0; shl.b32 %r2, %r2, %r3;"),
        ("%d0", "cvt.rn.f32.u32 %r2, %r0; fma.rn.f32 %r2, %r2, %r2, %r2;"),
    ];
    // The longest take several turns, and with `%t` the lanes part.
    let shapes = [("12", 0), ("12", 4), ("60", 4), ("900", 0), ("%t", 4)];
    (prop::sample::select(loads.to_vec()), prop::sample::select(shapes.to_vec()))
        .prop_map(|((base, load), (turns, stride))| mixing_loop(base, load, turns, stride))
}

fn interlude() -> impl Strategy<Value = String> {
    let lines = [
        "bar.sync 0;",
        "bar.sync 0; st.shared.u32 [%d1], %r0; bar.sync 0;",
        "st.shared.u32 [%d1], %r0;",
        "@%home st.global.u32 [%d2], %r0; bar.sync 0;",
        "@%first st.global.u32 [%d0+40], %r0;",
        "@%first atom.global.add.u32 %r0, [%d2+8], 1;",
        "@%first ld.volatile.global.u32 %r3, [%d2+2000];",
        "setp.lt.u32 %p1, %t, 9; @%p1 exit; bar.sync 0;",
        "{ setp.lt.u32 %p1, %t, 20; @%p1 bra OTHER; barrier.sync 0; add.u32 %r0, %r0, 1; bra DONE; \
         OTHER: barrier.sync 0; DONE: }",
        "",
    ];
    prop::sample::select(lines.to_vec()).prop_map(str::to_owned)
}

proptest! {
    #[test]
    fn a_rehearsed_run_is_the_same_as_a_logged_one(
        parts in prop::collection::vec((stretch(), interlude()), 1..4),
        threads in prop::sample::select(&[12, 32, 45][..]),
        seed in prop::option::of(any::<u64>()),
        passes_over_races: bool,
    ) {
        let lines = Vec::from_iter(parts.iter().map(|(stretch, then)| format!("{stretch}\n{then}")));
        let test = with_tables(2, threads, &format!("{}\nred.add.u32 [%own], %r0;", lines.join("\n")));
        let simulation = || {
            let simulation = seed.map_or_else(|| Simulation::departing(Vec::new()), Simulation::seeded);
            simulation.collecting_races(move |_| passes_over_races)
        };
        prop_assert_eq!(test.run_in(simulation()), test.run_in(simulation().logged()));
    }
}

#[test]
fn every_lane_gets_its_own_result_over_several_turns() {
    let mixing = mixing_loop("%d0", "ld.global.u32 %r2, [%d3];", "450", 4);
    let result = |thread: u32| {
        (0..450).fold(thread, |all, turn| all.wrapping_mul(31).wrapping_add(7 * (thread + turn)))
    };
    with_tables(1, 45, &format!("{mixing} st.u32 [%own], %r0;"))
        .gives(&Vec::from_iter((0..45).map(result)));
}

#[test]
fn a_later_write_races_with_the_one_lane_that_read_there() {
    let mixing = mixing_loop("%d0", "ld.global.u32 %r2, [%d3];", "12", 128);
    let body = format!(
        "@!%home bra WRITE; {mixing} ret;\nWRITE: @%first st.global.u32 [%d0+{}], 1;",
        128 * 9 + 4 * 21
    );
    let phrases = ["byte 1236 of `table`", "block 0 thread 21 reads it (test.ptx:4)"];
    with_tables(2, 32, &body).finds(Race, &phrases);
}

#[test]
fn a_read_that_races_with_an_earlier_write_ends_the_run_at_its_own_step() {
    let mixing = mixing_loop("%d0", "ld.global.u32 %r2, [%d3];", "60", 4);
    let body =
        format!("@%home bra WRITE; {mixing} ret;\nWRITE: @%first st.global.u32 [%d0+200], 1;");
    let (test, plain) = (with_tables(2, 32, &body), || Simulation::departing(Vec::new()));
    test.finds(Race, &["byte 200 of `table`", "block 1 thread 0 reads"]);
    assert_eq!(test.run_in(plain()), test.run_in(plain().logged()));
}

#[test]
fn reads_whose_offsets_have_the_same_sum_leave_different_traces() {
    let trace = |first, second| {
        let body = format!(
            "ld.global.u32 %r2, [%d0+{first}]; ld.global.u32 %r3, [%d0+{second}]; add.u32 %r2, %r2, %r3; st.u32 [%own], %r2;"
        );
        with_tables(1, 1, &body).plain().trace_hash
    };
    assert_ne!(trace(0, 12), trace(4, 8));
}

#[test]
fn a_lane_sees_what_an_earlier_one_has_written_since_the_rehearsal() {
    let mixing = mixing_loop("%d2", "ld.global.u32 %r2, [%d3];", "12", 0);
    let test = with_tables(
        1,
        32,
        &format!("{mixing} add.u32 %r2, %r2, 1; st.u32 [%d2+4], %r2; st.u32 [%own], %r2;"),
    );
    let ran = test.run_in(Simulation::departing(Vec::new()).tolerating_races());
    assert_eq!(ran.out[..32], Vec::from_iter(1..=32));
}

#[test]
fn only_the_lane_that_overruns_or_is_misaligned_faults() {
    for (offset, phrase) in
        [(2048, "outside its 2048 bytes"), (-100, "outside its 2048 bytes"), (2, "misaligned")]
    {
        let load = format!(
            "setp.eq.u32 %p1, %t, 17; selp.s64 %d4, {offset}, 0, %p1; add.u64 %d4, %d4, %d3; ld.global.u32 %r2, [%d4];"
        );
        with_tables(1, 32, &mixing_loop("%d0", &load, "12", 4))
            .finds(Fault, &["block 0 thread 17 reads", phrase]);
    }
}

#[test]
fn more_warps_than_stages_all_get_their_results() {
    let mixing = mixing_loop("%d0", "ld.global.u32 %r2, [%d3];", "8", 0);
    // No block ends before the last has started.
    let body = format!(
        "{mixing} @%first red.add.u32 [%out], 1; WAIT: @%first ld.volatile.u32 %r3, [%out];
         setp.lt.and.u32 %p1, %r3, 300, %first; @%p1 bra WAIT; bar.sync 0; {mixing} red.add.u32 [%own+4], %r0;"
    );
    let result = |thread: u32| {
        (0..16)
            .fold(thread, |all, _| all.wrapping_mul(31).wrapping_add(7 * thread))
            .wrapping_mul(300)
    };
    let ran = with_tables(300, 16, &body).plain();
    assert_eq!((ran.finding, &ran.out[1..17]), (None, &Vec::from_iter((0..16).map(result))[..]));
}
