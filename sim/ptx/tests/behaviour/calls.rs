//! Calls, scopes, and registers that are packed together.

use proptest::prelude::*;
use warpcall_sim::FindingKind::Fault;

use crate::kernel;

const FUNCTIONS: &str = "
    .func (.param .b32 sum) triangle(.param .b32 n) {
        .reg .pred %p; .reg .b32 %n, %rest; ld.param.u32 %n, [n]; setp.eq.u32 %p, %n, 0; mov.u32 %rest, 0; @%p bra END;
        { .param .b32 a, b; sub.u32 %rest, %n, 1; st.param.u32 [a], %rest; call (b), triangle, (a); ld.param.u32 %rest, [b]; }
        END: add.u32 %rest, %rest, %n; st.param.u32 [sum], %rest; ret;
    }
    .func (.reg .b64 address) dangle() { .local .u32 gone; cvta.local.u64 address, gone; }
    .global .u64 table[2] = {triangle, 7};";

#[test]
fn recursion_goes_deep_and_then_overflows() {
    let test = |n| {
        kernel(1, 1, &format!("call (%r0), triangle, ({n}); st.u32 [%out], %r0;")).with(FUNCTIONS)
    };
    test(1000).gives(&[500_500]);
    test(-1).finds(Fault, &["overflows its stack"]);
}

#[test]
fn an_indirect_call_is_checked() {
    let test = |entry: u32, arguments| {
        kernel(
            1,
            1,
            &format!(
        "ld.global.u64 %d0, [table+{}]; shape: .callprototype (.param .b32 _) _ (.param .b32 _);
         call (%r0), %d0, ({arguments}), shape; st.u32 [%out], %r0;", 8 * entry
    ),
        )
        .with(FUNCTIONS)
    };
    test(0, "4").gives(&[10]);
    test(1, "4").finds(Fault, &["calls 0x7, which is not a function"]);
    test(0, "4, 5").finds(Fault, &["wrong number of arguments"]);
}

#[test]
fn a_local_variable_ends_with_its_call() {
    kernel(1, 1, "call (%d0), dangle, (); ld.u32 %r0, [%d0];")
        .with(FUNCTIONS)
        .finds(Fault, &["where no live variable is"]);
}

#[test]
fn a_restored_stack_is_used_again() {
    let test = |restore| {
        kernel(
            1,
            1,
            &format!(
        "AGAIN: stacksave.u64 %d0; alloca.u64 %d1, 4096, 8; st.local.u32 [%d1+4092], %r0; {restore}
         add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 200; @%p0 bra AGAIN; st.u32 [%out], %r0;"
    ),
        )
    };
    test("stackrestore.u64 %d0;").gives(&[200]);
    test("").finds(Fault, &["overflows its stack"]);
}

#[test]
fn an_inner_scope_hides_registers_and_labels() {
    kernel(1, 1,
        "mov.u32 %r0, 1; { .reg .b32 %r0; mov.u32 %r0, 2; bra SKIP; trap; SKIP: st.u32 [%out+4], %r0; }
         { bra SKIP; trap; SKIP: bra END; } trap; END: st.u32 [%out], %r0;",
    ).gives(&[1, 2]);
}

#[test]
fn a_jump_table_is_bounded() {
    let test = |threads| {
        kernel(
            1,
            threads,
            "list: .branchtargets A, B; brx.idx %t, list; A: st.u32 [%own], 5; ret; B: st.u32 [%own], 6;",
        )
    };
    test(2).gives(&[5, 6]);
    test(3).finds(Fault, &["thread 2 jumps past the end of a table"]);
}

const VALUES: usize = 10;

/// Each line of a program with jumps all over it: `to = 3 * a + b`, then a jump if that is odd and
/// there is fuel left. The result is a hash of every value that it computed.
fn interpret(lines: &[(usize, usize, usize, Option<usize>)]) -> u32 {
    let (mut values, mut at, mut fuel, mut hash) = ([None::<u32>; VALUES], 0, 30, 0u32);
    while let Some(&(to, a, b, jump)) = lines.get(at) {
        // Reading what was never written is undefined, and the test leaves such programs out.
        let read = |index: usize| if index < 2 { Some(index as u32 + 1) } else { values[index] };
        let Some((a, b)) = read(a).zip(read(b)) else { return 0 };
        let value = *values[to].insert(a.wrapping_mul(3).wrapping_add(b));
        hash = hash.wrapping_mul(31).wrapping_add(value);
        at += 1;
        if let Some(target) = jump.filter(|_| value % 2 == 1 && fuel > 0) {
            (at, fuel) = (target % lines.len(), fuel - 1);
        }
    }
    hash
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(600))]

    #[test]
    fn packing_registers_changes_no_result(
        raw in prop::collection::vec((2..VALUES, 0..VALUES, 0..VALUES, prop::option::weighted(0.3, 0..20usize)), 1..20),
    ) {
        // Most operands are made ones that an earlier line writes.
        let operand = |line: usize, choice: usize| if choice < 2 || line == 0 { choice % 2 } else { raw[choice % line].0 };
        let lines: Vec<_> = (raw.iter().enumerate()).map(|(line, it)| (it.0, operand(line, it.1), operand(line, it.2), it.3)).collect();
        let expected = interpret(&lines);
        prop_assume!(expected != 0);
        let name = |index: usize| if index < 2 { (index + 1).to_string() } else { format!("%v{index}") };
        let mut body = ".reg .b32 %v<10>, %odd<20>; mov.u32 %r0, 0; mov.u32 %r1, 30;".to_owned();
        for (line, &(to, a, b, jump)) in lines.iter().enumerate() {
            body += &format!("L{line}: mad.lo.u32 %v{to}, {}, 3, {}; mad.lo.u32 %r0, %r0, 31, %v{to};", name(a), name(b));
            if let Some(target) = jump {
                body += &format!(
                    "and.b32 %odd{line}, %v{to}, 1; setp.gt.u32 %p0, %r1, 0; setp.eq.and.u32 %p0, %odd{line}, 1, %p0;
                     @%p0 sub.u32 %r1, %r1, 1; @%p0 bra L{};", target % lines.len()
                );
            }
        }
        prop_assert_eq!(kernel(1, 1, &(body + "st.u32 [%out], %r0;")).plain().out[0], expected);
    }
}

#[test]
fn a_variadic_function_reads_what_it_was_given_and_no_more() {
    let last = ".func (.reg .b32 value) last(.reg .b32 count, .param .align 8 .b8 rest[]) {
        .reg .pred %p; .reg .b64 %at; mov.u32 value, 9; setp.eq.u32 %p, count, 0; @%p ret;
        mov.u64 %at, rest; mad.wide.u32 %at, count, 4, %at; ld.local.u32 value, [%at+-4]; }";
    let test = |arguments| {
        let pack = ".param .align 8 .b8 pair[8]; st.param.v2.u32 [pair], {5, 6};";
        let body = format!("{pack} call (%r0), last, ({arguments}); st.u32 [%out], %r0;");
        kernel(1, 1, &body).with(last)
    };
    test("2, pair").gives(&[6]);
    test("0").gives(&[9]);
    test("3, pair").finds(Fault, &["outside its 8 bytes"]);
}

#[test]
fn the_heap_gives_aligned_blocks() {
    let name = "__cuda_syscall_aligned_malloc";
    let declaration =
        format!(".extern .func (.param .b64 at) {name}(.param .b64 size, .param .b64 by);");
    let body = format!(
        "call (%d0), {name}, (100, 4096); st.u32 [%d0+96], 1; and.b64 %d0, %d0, 4095; st.u64 [%out], %d0;
         call (%d0), {name}, (100, 24); st.u64 [%out+8], %d0;"
    );
    kernel(1, 1, &body).with(&declaration).gives(&[0; 4]);
}

#[test]
fn an_index_counts_in_the_elements_of_the_innermost_array() {
    let body = "mov.u32 %r1, 1; ld.global.u32 %r0, table[%r1+1]; st.u32 [%out], %r0;
        mov.u64 %d0, table[1]; ld.global.u32 %r0, [%d0]; st.u32 [%out+4], %r0;
        { .local .align 4 .u16 table[2]; st.local.u32 [table], 0x50004; ld.local.u16 %r0, table[1]; }
        st.u32 [%out+8], %r0;";
    kernel(1, 1, body).with(".global .u32 table[] = {1, 2, 3};").gives(&[3, 2, 5]);
}
