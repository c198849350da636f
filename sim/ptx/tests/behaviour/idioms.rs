//! Loads that mean more or less than the letter of their instruction.

use warpcall_sim::FindingKind::{Fault, Race, Refusal};

use crate::{Test, kernel};

/// Thread 0 writes both variables, and with no barrier every thread goes on to `body`, from line 4.
fn after_a_write(body: &str) -> Test {
    let write =
        "@%first st.shared.u32 [near], 7; @%first st.global.u32 [far], 7; setp.ne.u32 %p3, %t, 0;";
    kernel(1, 3, &format!("{write}\n{body}")).with(".shared .u32 near; .global .u32 far;")
}

/// Each takes its loaded value only in the threads for which `%first` holds, and `%p3` does not.
const HOISTED: [&str; 11] = [
    "selp.b32 %r1, %r0, 0, %first; st.u32 [%own], %r1;",
    "selp.b32 %r1, 0, %r0, %p3; st.u32 [%own], %r1;",
    "setp.ne.u32 %p0, %r0, 7; or.pred %p1, %p3, %p0; @%p1 bra E; st.u32 [%own], 7; E: ret;",
    "setp.eq.u32 %p0, %r0, 7; and.pred %p1, %p0, %first; @%p1 st.u32 [%own], %r0;",
    "setp.eq.u32 %p0, %r0, 7; and.pred %p1, %p0, %first; not.pred %p2, %p1; @%p2 bra E; st.u32 [%own], %r0; E: ret;",
    "setp.eq.u32 %p0, %r0, 7; and.pred %p1, %p0, %home; and.pred %p2, %p1, !%p3; @%p2 st.u32 [%own], %r0;",
    "ld.shared.u32 %r2, [near]; setp.eq.u32 %p0, %r0, %r2; and.pred %p1, %p0, %first; @%p1 st.u32 [%own], 7;",
    "setp.gt.u32 %p0, %r0, 0; and.pred %p1, %first, %p0; selp.b32 %r1, %r0, 0, %p1; st.u32 [%own], %r1;",
    "st.u32 [%own+64], 1; @%first bra T; bra E; T: st.u32 [%own], %r0; E: bar.sync 0;",
    "mov.u32 %r1, 0; L: add.u32 %r1, %r1, 1; @%first st.u32 [%own], %r0; setp.lt.u32 %p0, %r1, 3; @%p0 bra L;",
    "@%p3 mov.u32 %r0, 0; bar.sync 0; st.u32 [%own], %r0;",
];

#[test]
fn a_hoisted_load_races_only_in_the_threads_that_use_it() {
    for load in ["ld.shared.u32 %r0, [near];", "ld.global.u32 %r0, [far];"] {
        for rest in HOISTED {
            after_a_write(&format!("{load}\n{rest}")).gives(&[7, 0, 0]);
            let by_another = rest.replace("%first", "%q").replace("%p3", "%n");
            let guards = ".reg .pred %q, %n; setp.eq.u32 %q, %t, 2; setp.ne.u32 %n, %t, 2;";
            after_a_write(&format!("{guards} {load}\n{by_another}"))
                .finds(Race, &["thread 2 reads it (test.ptx:4)"]);
        }
    }
}

#[test]
fn each_element_of_a_hoisted_vector_races_only_in_the_threads_that_use_it() {
    for space in ["shared", "global"] {
        let test = |at: u32, rest: &str| {
            let write = format!("@%first st.{space}.u32 [all+4], 7; setp.ne.u32 %p3, %t, 0;");
            let load = format!("ld.{space}.v4.u32 {{%r5, %r0, %r6, _}}, [all+{at}];");
            let declarations = format!(".shared .u32 near; .{space} .align 16 .u32 all[6];");
            kernel(1, 3, &format!("{write} {load} st.u32 [%own+128], %r5;\n{rest}"))
                .with(&declarations)
        };
        for rest in HOISTED.into_iter().filter(|rest| !rest.contains("near")) {
            test(0, rest).gives(&[7, 0, 0]);
        }
        test(0, "st.u32 [%own], %r6;").gives(&[0, 0, 0]);
        test(0, "@%p3 st.u32 [%own], %r0;").finds(Race, &["byte 4", "`all`"]);
        test(4, "").finds(Fault, &["reads 16 bytes", "misaligned"]);
        test(16, "").finds(Fault, &["`all`"]);
    }
}

#[test]
fn an_unrolled_loop_of_vectors_does_not_keep_a_hoisted_load_from_being_excused() {
    let load = "ld.shared.v2.u32 {%r4, %r5}, [tile];";
    for turn in ["mad.lo.u32 %r6, %r4, %r5, %r6;", "@%first st.v2.u32 [%out+64], {%r4, %r5};"] {
        let turns = format!("{load} {turn}").repeat(200);
        let hoisted = format!("ld.shared.u32 %r0, [near]; {} bar.sync 0;", HOISTED[0]);
        after_a_write(&format!("{hoisted} {turns} st.u32 [%own+128], %r6;"))
            .with(".shared .u32 near; .global .u32 far; .shared .align 8 .u32 tile[2];")
            .gives(&[7, 0, 0]);
    }
}

#[test]
fn a_value_that_gets_past_its_gate_still_races() {
    let gated = "setp.eq.u32 %p0, %r0, 7; and.pred %p1, %p0, %first;";
    for rest in [
        format!("{gated} @%p1 st.u32 [%own], 1; st.u32 [%own+64], %r0;"),
        format!("{gated} @%p0 st.u32 [%own], 1;"),
        format!("{gated} @%p1 bra E; st.u32 [%own], %r0; E: ret;"),
        format!("{gated} @!%p1 bra E; U: st.u32 [%own], %r0; ret; E: bra U;"),
        format!("{gated} mad.wide.u32 %d0, %r0, 4, %out; ld.u32 %r1, [%d0];"),
        "setp.eq.u32 %p0, %r0, 7; or.pred %p1, %p0, %first; @%p1 st.u32 [%own], 1;".to_owned(),
        "bar.sync 0; @%first st.u32 [%own], %r0;".to_owned(),
        (1..40).map(|_| "add.u32 %r1, %r0, 1; mov.u32 %r0, %r1;").collect::<String>()
            + "@%p3 st.u32 [%own], %r0;",
        "@%first st.u32 [%own], %r0;".to_owned()
            + &"add.u32 %r1, %r1, 1;".repeat(300)
            + "st.u32 [%own], %r0;",
        "add.u32 %r1, %r0, 1; selp.b32 %r2, %r0, %r1, %first; st.u32 [%own], %r2;".to_owned(),
        "setp.eq.u32 %p0, %r0, 7; selp.b32 %r2, %r0, 0, %p0; st.u32 [%own], %r2;".to_owned(),
    ] {
        after_a_write(&format!("ld.shared.u32 %r0, [near]; {rest}")).finds(Race, &["`near`"]);
    }
}

#[test]
fn a_value_that_is_kept_over_a_barrier_was_read_before_it() {
    let later = "bar.sync 0; @%first st.shared.u32 [near], 8; @%p3 st.u32 [%own], %r0;";
    after_a_write(&format!("bar.sync 0; ld.shared.u32 %r0, [near]; {later}")).gives(&[0, 7, 7]);
}

#[test]
fn an_element_of_a_vector_that_is_never_used_is_not_read() {
    for load in ["ld.v4.u32", "ld.global.nc.v4.u32"] {
        let test = |at: u32, used: &str| {
            let reader = format!(
                "{load} {{%r0, %r1, %r2, %r3}}, [%out+{at}]; add.u32 %r0, %r0, {used}; st.u32 [%out+16], %r0;"
            );
            kernel(1, 2, &format!("@%first st.u32 [%out+12], 5; @%first ret; {reader}"))
        };
        test(0, "%r2").gives(&[0, 0, 0, 5, 0]);
        assert!(test(0, "%r3").plain().finding.unwrap().message.contains("byte 12"), "{load}");
        test(36, "%r2").finds(Fault, &["reads 16 bytes", "misaligned"]);
    }
    let local = ".local .align 8 .u32 pair[2]; st.local.v2.u32 [pair], {3, 4}; ld.local.v2.u32 {_, %r1}, [pair]; st.u32 [%out], %r1;";
    kernel(1, 1, local).gives(&[4]);
}

#[test]
fn two_loads_do_not_excuse_each_other() {
    let both = "ld.shared.u32 %r0, [near]; ld.global.u32 %r1, [far]; setp.eq.u32 %p0, %r0, 9;
                setp.eq.u32 %p1, %r1, 9; and.pred %p2, %p0, %p1; @%p2 st.u32 [%own], 1;";
    after_a_write(both).finds(Race, &["`near`"]);
}

fn swap_loop(first_load: &str, address: &str, again: &str) -> Test {
    let body = format!(
        "{first_load} L: add.u32 %r1, %r0, 1; atom.cas.b32 %r2, [{address}], %r0, %r1;
         setp.ne.u32 %p0, %r2, %r0; {again} @%p0 bra L; bar.sync 0;
         @%first ld.volatile.u32 %r3, [{address}]; @%first st.volatile.u32 [%out], %r3;"
    );
    kernel(1, 5, &body).with(".shared .u32 near; .global .u32 far;")
}

#[test]
fn the_load_that_starts_a_swap_loop_does_not_race_with_the_swaps() {
    let again = "mov.u32 %r0, %r2;";
    swap_loop("ld.u32 %r0, [%out];", "%out", again).gives(&[5]);
    swap_loop(
        "cvta.to.global.u64 %d0, %out; ld.global.u32 %r4, [%d0]; mov.u32 %r0, %r4;",
        "%out",
        again,
    )
    .gives(&[5]);
    swap_loop("ld.global.u32 %r0, [far]; mov.u64 %d0, far;", "%d0", again).gives(&[5]);
    swap_loop("add.u64 %d0, %out, 8; ld.u32 %r0, [%out+8];", "%d0", again).gives(&[5]);
    let peeled = "ld.u32 %r4, [%out]; atom.cas.b32 %r0, [%out], %r4, %r4;";
    swap_loop(peeled, "%out", again).gives(&[5]);
    let moved =
        "mov.u64 %d0, %own; @%first st.u32 [%out+4], 0; ld.u32 %r0, [%d0]; mov.u64 %d0, %out;";
    swap_loop(moved, "%d0", again).finds(Race, &["reads it"]);
    let kept = format!("{again} st.u32 [%own+64], %r4;");
    swap_loop("ld.u32 %r4, [%out]; mov.u32 %r0, %r4;", "%out", &kept).finds(Race, &["reads it"]);
    swap_loop("ld.u32 %r0, [%out];", "%out", "ld.u32 %r0, [%out];").finds(Race, &["reads it"]);
    swap_loop("@%first st.u32 [%out+4], 0; ld.u32 %r0, [%out+4];", "%out", again)
        .finds(Race, &["byte 4"]);
    swap_loop("@%first st.u32 [%out], 0; ld.u32 %r0, [%out];", "%out", again)
        .finds(Race, &["writes it"]);
}

#[test]
fn the_read_only_cache_must_not_be_used_for_what_its_launch_has_written() {
    let test =
        |write: &str, load: &str| kernel(1, 2, &format!("@%first {write};\nbar.sync 0; {load};"));
    let read = "ld.global.nc.u32 %r0, [%out+4]";
    for write in ["st.u32 [%out+4], 1", "st.u8 [%out+7], 1", "red.add.u32 [%out+4], 1"] {
        test(write, read).finds(Fault, &["read-only cache", "(test.ptx:3)", "(test.ptx:4)"]);
        test(write, "ld.global.nc.v2.u32 {%r0, %r1}, [%out]").finds(Fault, &["read-only cache"]);
    }
    test("st.u32 [%out], 1", read).gives(&[1]);
    kernel(1, 1, &format!("{read}; st.u32 [%out+4], 3;")).gives(&[0, 3]);
    let poll = "L: ld.relaxed.gpu.u32 %r1, [%out+4]; setp.eq.u32 %p0, %r1, 0; @%p0 bra L;";
    kernel(2, 1, &format!("@%home red.add.u32 [%out+4], 3; {poll} @!%home {read};"))
        .finds(Fault, &["read-only cache"]);
}

#[test]
fn a_refused_copy_says_how_to_do_without_it() {
    kernel(1, 1, "cp.async.commit_group;").finds(Refusal, &["-arch=compute_75"]);
}
