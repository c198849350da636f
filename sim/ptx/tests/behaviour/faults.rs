//! Accesses that are illegal, each beside the nearest that is not.

use warpcall_sim::FindingKind::{Fault, Race};

use crate::{Test, kernel};

const VARIABLES: &str = ".global .u32 before[4], table[4], after[4]; .shared .u32 tile[4], next[4];
    .const .u32 fixed[2] = {1, 2}; .extern .shared .b8 dynamic[];
    .extern .func (.param .b64 block) malloc(.param .b64 size); .extern .func free(.param .b64 block);";

fn alone(body: &str) -> Test {
    kernel(1, 1, &format!(".local .u32 own[4]; {body}")).with(VARIABLES)
}

#[test]
fn an_access_stays_within_its_own_variable() {
    for (space, variable, name) in [
        ("global", "table", "`table`"),
        ("shared", "tile", "shared `tile`"),
        ("local", "own", "a function's local variables"),
    ] {
        let generic = format!("cvta.{space}.u64 %d0, {variable}; ld.u32 %r0, [%d0+@];");
        for access in [format!("st.{space}.u32 [{variable}+@], 1;"), generic] {
            alone(&access.replace('@', "12")).gives(&[]);
            for offset in ["16", "-4", "4000"] {
                let phrase = format!(
                    "4 bytes at offset {offset} from {name}, outside its 16 bytes (test.ptx:3)"
                );
                alone(&access.replace('@', offset)).finds(Fault, &["block 0 thread 0", &phrase]);
            }
            alone(&access.replace('@', "2")).finds(Fault, &["at offset 2", "misaligned"]);
        }
    }
    alone("ld.v4.u32 {%r0, %r1, %r2, %r3}, [%out+8];")
        .finds(Fault, &["16 bytes at offset 8 from out", "misaligned"]);
    alone("atom.add.u32 %r0, [%out+1024], 1;").finds(Fault, &["outside its 1024 bytes"]);
    alone("ld.shared.u8 %r0, [dynamic];")
        .finds(Fault, &["dynamic shared memory, outside its 0 bytes"]);
    alone("ld.param.u32 %r0, [out+8];").finds(Fault, &["from `out`, outside its 8 bytes"]);
}

#[test]
fn an_address_must_be_of_the_right_kind() {
    alone("mov.u64 %d0, 0; ld.u32 %r0, [%d0+8];")
        .finds(Fault, &["reads 4 bytes at 0x8, where nothing is allocated"]);
    alone("ld.shared.u32 %r0, [16];").finds(Fault, &["shared address 0x10"]);
    alone("cvta.shared.u64 %d0, tile; st.global.u32 [%d0], 1;").finds(Fault, &["of shared memory"]);
    alone("cvta.const.u64 %d0, fixed; ld.u32 %r0, [%d0+4]; st.u32 [%out], %r0;").gives(&[2]);
    alone("cvta.const.u64 %d0, fixed; st.u32 [%d0], 1;")
        .finds(Fault, &["writes to constant memory"]);
    alone("cvta.local.u64 %d0, own; red.add.u32 [%d0], 1;")
        .finds(Fault, &["neither global nor shared"]);
}

#[test]
fn the_heap_catches_its_misuse() {
    let heap = |body: &str| alone(&format!("call (%d0), malloc, (24); {body}"));
    heap("st.u64 [%d0+16], 1; call free, (%d0); call free, (0);").gives(&[]);
    heap("st.u64 [%d0+24], 1;").finds(Fault, &["a block of the heap, outside its 24 bytes"]);
    heap("call free, (%d0); call (%d1), malloc, (24); ld.u32 %r0, [%d0];")
        .finds(Fault, &["has been freed"]);
    heap("call free, (%d0); call free, (%d0);").finds(Fault, &["for the second time"]);
    heap("call free, (%out);").finds(Fault, &["which `malloc` did not return"]);
}

#[test]
fn the_heap_has_eight_mebibytes_and_takes_blocks_back() {
    let succeeds = |size: &str, word: u32| {
        format!(
            "call (%d0), malloc, ({size}); setp.ne.u64 %p0, %d0, 0; @%p0 st.u32 [%out+{}], 1;",
            4 * word
        )
    };
    let steps = [
        succeeds("-1", 0),
        succeeds("8388608", 1),
        "mov.u64 %d1, %d0;".into(),
        succeeds("1", 2),
        "call free, (%d1);".into(),
        succeeds("1", 3),
    ];
    alone(&steps.concat()).gives(&[0, 1, 0, 1]);
}

#[test]
fn freeing_races_with_a_reader() {
    let test = |between| {
        kernel(1, 2, &format!(
        "@%first call (%d0), malloc, (8); @%first st.u64 [%out], %d0; bar.sync 0; ld.u64 %d0, [%out];
         @%first ld.u32 %r0, [%d0]; {between} @!%first call free, (%d0);"
    )).with(VARIABLES)
    };
    test("bar.sync 0;").gives(&[]);
    test("shfl.sync.idx.b32 %r0, %t, 0, 31, 3;").finds(Race, &["of a block of the heap"]);
}

#[test]
fn a_trap_is_a_fault() {
    alone("@!%first trap;").gives(&[]);
    alone("\ntrap;").finds(Fault, &["block 0 thread 0 traps (test.ptx:4)"]);
}

#[test]
fn only_an_atomic_word_may_overhang_a_variable() {
    let test = |body| kernel(1, 1, body).with(".global .align 4 .u8 bytes[5];");
    test("red.add.u32 [bytes+4], 7; ld.relaxed.gpu.u32 %r0, [bytes+4]; st.u32 [%out], %r0;")
        .gives(&[7]);
    test("red.add.u32 [bytes+8], 7;").finds(Fault, &["outside its 5 bytes"]);
    test("ld.u32 %r0, [bytes+4];").finds(Fault, &["outside its 5 bytes"]);
}
