//! PTX that is malformed, PTX that is not run, and launches that are illegal.

use warpcall_ptx::{Launch, Module};
use warpcall_sim::FindingKind::Refusal;

use crate::kernel;

#[test]
fn malformed_ptx_gets_its_file_line_and_cause() {
    for (body, cause) in [
        ("frobnicate.u32 %r0, %r1;", "`frobnicate.u32`: there is no such instruction"),
        ("add.u32 %r0, %r1, %r8;", "`%r8` is not declared"),
        ("add.u32 %d0, %r1, %r2;", "`%d0` is a `.b64`, where a `.u32` belongs"),
        ("add.u64 %d0, %r1, %d2;", "`%r1` is a `.b32`, where a `.u64` belongs"),
        ("@%r0 ret;", "where a `.pred` belongs"),
        ("bra NOWHERE;", "there is no label `NOWHERE`"),
        ("A: A: ret;", "the label `A` is defined twice"),
        (".reg .b32 %t;", "`%t` is declared twice"),
        ("ld.global %r0, [%out];", "it needs a type"),
        ("ld.global.sideways.u32 %r0, [%out];", "it cannot have `.sideways`"),
        ("ld.release.gpu.u32 %r0, [%out];", "it cannot have that order"),
        ("st.relaxed.u32 [%out], 1;", "an order needs a scope"),
        ("ld.u32 %r0, %out;", "an address in brackets"),
        ("ld.v2.u32 {%r0}, [%out];", "a vector of 2"),
        ("ld.shared.u32 %r0, [out];", "another state space"),
        ("st.param.u64 [out], 0;", "cannot be written"),
        ("atom.cas.b32 %r0, [%out], 1;", "it takes 4 operands, not 3"),
        ("call test;", "takes 1 arguments"),
        (".shared .b8 vast[300000];", "larger than the 232448 bytes"),
        (".local .b8 vast[600000];", "larger than"),
    ] {
        let error =
            Module::parse("bad.ptx", &kernel(1, 1, body).text()).err().expect(body).to_string();
        assert!(error.starts_with("bad.ptx:3: ") && error.contains(cause), "{body}: {error}");
    }
}

#[test]
fn what_is_out_of_scope_is_refused_only_when_it_is_reached() {
    for (instruction, operands, what) in [
        (
            "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32",
            "{%r0, %r1}, {%r2}, {%r3}, {%r0, %r1}",
            "tensor-core",
        ),
        ("tex.1d.v4.s32.s32", "{%r0, %r1, %r2, %r3}, [%d0, {%r4}]", "texture"),
        ("barrier.cluster.arrive", "", "cluster"),
        ("ld.shared::cluster.u32", "%r0, [%r1]", "cluster"),
        ("mov.u32", "%r0, %cluster_ctarank", "cluster"),
        ("cp.async.ca.shared.global", "[%r0], [%out], 4", "asynchronous copies"),
        ("mbarrier.arrive.expect_tx.shared.b64", "_, [%r0], 4", "asynchronous copies"),
    ] {
        kernel(1, 1, &format!("@!%first {instruction} {operands}; st.u32 [%out], 1;")).gives(&[1]);
        kernel(1, 1, &format!("{instruction} {operands};"))
            .finds(Refusal, &[instruction, what, "(test.ptx:3)"]);
    }
    let missing = |body| {
        kernel(1, 1, body).with(".extern .func _Z6helperv(); .extern .global .u32 elsewhere;")
    };
    missing("call _Z6helperv;")
        .finds(Refusal, &["calls `helper`, which its module does not define"]);
    missing("ld.u32 %r0, [elsewhere];").finds(Refusal, &["a variable of another module"]);
}

#[test]
fn a_launch_is_held_to_the_hardwares_limits_and_the_kernels() {
    let text = ".version 8.0 .target sm_80 .address_size 64 .shared .b8 used[1024], unused[99999];
        .func touch() { st.shared.u8 [used], 0; }
        .entry bounded(.param .u32 n) .maxntid 128 { call touch; }
        .entry exact(.param .u32 n) .reqntid 8, 4 { ret; }";
    let module = Module::parse("limits.ptx", text).unwrap();
    let check = |entry: usize, grid, block, shared, argument_bytes| {
        let mut launch = Launch::new(grid, block);
        (launch.dynamic_shared_bytes, launch.arguments) = (shared, vec![vec![0; argument_bytes]]);
        module.entries()[entry]
            .check(&launch)
            .err()
            .map(|error| error.to_string())
            .unwrap_or_default()
    };
    assert_eq!(check(0, [1, 65_535, 1], [64, 2, 1], 226 << 10, 4), "");
    assert_eq!(check(1, [1; 3], [8, 4, 1], 0, 4), "");
    assert!(check(0, [1, 65_536, 1], [1; 3], 0, 4).contains("a grid of 1,65536,1"));
    assert!(check(0, [1; 3], [0, 1, 1], 0, 4).contains("a block of 0,1,1"));
    assert!(check(0, [1; 3], [129, 1, 1], 0, 4).contains("128 threads at most"));
    assert!(check(1, [1; 3], [32, 1, 1], 0, 4).contains("requires a block of 8,4,1"));
    assert!(check(0, [1; 3], [1; 3], (226 << 10) + 1, 4).contains("not 232449"));
    assert!(check(0, [1; 3], [1; 3], 0, 8).contains("`n` has 4 bytes, and is given 8"));
}
