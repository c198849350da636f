use super::parse;
use super::tree::{File, Initial, Instruction, Number, Operand, Position, Statement};
use crate::types::{Space, Type};

const HEADER: &str = ".version 8.0 .target sm_90a, debug .address_size 64 ";

/// The tree borrows its text.
fn file(text: &str) -> File<'static> {
    parse(format!("{HEADER}{text}").leak()).unwrap()
}

fn body(text: &str) -> Vec<Statement<'static>> {
    file(&format!(".entry k() {{ {text} }}")).functions.remove(0).body.unwrap()
}

fn instruction(text: &str) -> Instruction<'static> {
    match body(text).remove(0) {
        Statement::Instruction(instruction) => instruction,
        other => panic!("{other:?}"),
    }
}

fn integer(value: i64) -> Number {
    Number::Integer(value as u64)
}

#[track_caller]
fn assert_refused(text: &str, line: u32, cause: &str) {
    let mistake = parse(text).unwrap_err();
    assert!(mistake.line == line && mistake.cause.contains(cause), "{mistake:?}");
}

#[test]
fn constants_follow_ptx() {
    let double = |value: f64| Number::Double(value.to_bits());
    for (text, value) in [
        ("0x1e+0X10 + 010 + 0b11 + 5U + 0", integer(62)),
        ("1 + 2 * 3 << 1 | 1", integer(15)),
        ("10 - 3 - 2", integer(5)),
        ("-7 / 2", integer(-3)),
        ("-8 >> 1", integer(-4)),
        ("(.u64)-8 >> 62", integer(3)),
        ("-1 < 0", integer(1)),
        ("-1 < 0U", integer(0)),
        ("(1 & 1) - 2 < 0", integer(1)),
        ("(1 ? -1 : 0U) < 0", integer(1)),
        ("~0 < 0", integer(0)),
        ("1 << 65", integer(2)),
        ("-7 % 4", integer(1)),
        ("!WARP_SZ ? 1 : 2 != 2 ? 3 : ~0", integer(-1)),
        ("-WARP_SZ", integer(-32)),
        ("-9223372036854775808", integer(i64::MIN)),
        ("(.s64)0x8000000000000000 / -1", integer(i64::MIN)),
        ("0f3F800000", Number::Single(0x3f80_0000)),
        ("0d7FF0000000000001", Number::Double(0x7ff0_0000_0000_0001)),
        ("1.5e+1 * -.5 + 1.", double(-6.5)),
        ("1e3 > 2.0", integer(1)),
    ] {
        let operands = instruction(&format!("mov.b64 a, {text};")).operands;
        assert_eq!(operands[1], Operand::Number(value), "{text}");
    }
}

#[test]
fn every_kind_of_operand_is_read() {
    use Operand::*;
    let address = |base, offset| Address { base, offset };
    for (text, operand) in [
        ("%tid.x", Name("%tid.x")),
        ("$str$1+-4", Displaced("$str$1", -4)),
        ("table[1+1]", Element { array: "table", register: None, index: 2 }),
        ("table[i+1]", Element { array: "table", register: Some("i"), index: 1 }),
        ("!p", Not("p")),
        ("-a.h0", Negated("a.h0")),
        ("_|p", Pair(Box::new([Sink, Name("p")]))),
        ("{a,_}|p", Pair(Box::new([Vector(vec![Name("a"), Sink]), Name("p")]))),
        ("(4)", Number(integer(4))),
        ("[%rd1+-8]", address(Some("%rd1"), -8)),
        ("[a + 4 * 2 - 1].unified", address(Some("a"), 7)),
        ("[16]", address(None, 16)),
        ("[t, s, {x}]", Coordinates(vec![Name("t"), Name("s"), Vector(vec![Name("x")])])),
    ] {
        assert_eq!(instruction(&format!("op {text};")).operands, [operand], "{text}");
    }
    assert_eq!(
        instruction("call.uni (r),\nf,\n(\n);").operands,
        [List(vec![Name("r")]), Name("f"), List(vec![])]
    );
}

#[test]
fn modifiers_keep_their_qualifiers() {
    let load = instruction("\n@!%p1 ld.shared::cta.L2::128B.2d .u32%r1,[a];");
    assert_eq!((load.line, load.guard, load.opcode), (2, Some(Operand::Not("%p1")), "ld"));
    assert_eq!(load.modifiers, ["shared::cta", "L2::128B", "2d", "u32"]);
}

#[test]
fn inline_assembly_needs_no_spaces() {
    use Statement::*;
    let statements = body("{.reg.b32 lo,%hi<2>;/* a\n */again:@p bra again;}// }\n");
    let [
        OpenScope,
        Variable(low),
        Variable(high),
        Label { line: 2, .. },
        Instruction(_),
        CloseScope,
    ] = &statements[..]
    else {
        panic!("{statements:?}");
    };
    assert_eq!(
        (low.name, low.element, high.name, high.numbered),
        ("lo", Type::B32, "%hi", Some(2))
    );
}

#[test]
fn initialisers_place_short_rows() {
    let variables = file(
        ".visible .global .attribute(.managed) .align 8 .u32 a[][3] = {{1}, {}, {2, 3}}, b = 4;
         .const .v2 .u8 c[2] = {{0xFF00(0x1234)}, {0XFF0000(generic(a)+12), b}};
         .extern .shared .align 16 .b8 d[];
         .global .samplerref e = { filter_mode = nearest, normalized_coords = 1 };",
    )
    .variables;
    let lengths: Vec<_> = variables.iter().map(|it| it.length).collect();
    assert_eq!(lengths, [Some(9), None, Some(2), Some(0), None]);
    let number = |value| Initial::Number(integer(value));
    assert_eq!(variables[0].initialiser, [(0, number(1)), (6, number(2)), (7, number(3))]);
    assert_eq!(variables[1].alignment, Some(8));
    let masked = Initial::Address { name: "a", offset: 12, byte: Some(2) };
    let plain = Initial::Address { name: "b", offset: 0, byte: None };
    assert_eq!(variables[2].initialiser, [(0, number(0x12)), (2, masked), (3, plain)]);
    assert!(variables[3].is_extern && variables[3].space == Space::Shared);
}

#[test]
fn signatures_keep_what_a_launch_needs() {
    let file = file(
        ".extern .func (.param .b32 r) f(.reg .b32 a, .param .align 8 .b8 rest[]) .noreturn;
         .weak .entry k(.param .u64 .ptr .global .align 16 p) .maxntid 128 .minnctapersm 2
         .reqntid 4, 2 .pragma \"nounroll\"; .explicitcluster .reqnctapercluster 2, 1, 1 {}
         .func g; .alias g, f;",
    );
    let [declared, entry, bare] = &file.functions[..] else { panic!("{file:?}") };
    assert_eq!((declared.returns.len(), declared.parameters[1].length), (1, Some(0)));
    assert_eq!((entry.block_max, entry.block_required), (Some([128, 1, 1]), Some([4, 2, 1])));
    assert_eq!((entry.parameters[0].alignment, &entry.body), (None, &Some(vec![])));
    assert_eq!((bare.name, &bare.body, file.aliases[0].function), ("g", &None, "f"));
}

#[test]
fn ranges_of_labels_are_spelt_out() {
    let statements = body(
        "p: .callprototype (.param .b32 _) _ (.param .b64 _) .noreturn; c: .calltargets f, g;
         t: .branchtargets other, L<2>; L1: L0:",
    );
    let labels = vec!["other", "L0", "L1"];
    assert_eq!(statements[0], Statement::BranchTargets { line: 2, name: "t", labels });
    assert_eq!(statements.len(), 3);
}

#[test]
fn debugging_directives_give_positions() {
    let file = file(
        r#".entry k() { .loc 1 2 3, function_name $L__info_string0+4, inlined_at 2 5 6
           } .file 1 "C:\\caf\303\251.cu", 1700000000, 64 .file 2 "/src" "b.h"
           # 1 "a.ptx"
           @@DWARF .byte 0x00, "
           .section .debug_str { $L__info_string0: .b8 95,0 .b32 .debug_abbrev+4 .b64 a-b }"#,
    );
    assert!(file.sources.values().eq(["C:\\café.cu", "/src/b.h"]));
    let at = Position { file: 1, line: 2, column: 3 };
    let inlined_at = Some(Position { file: 2, line: 5, column: 6 });
    assert_eq!(file.functions[0].body, Some(vec![Statement::Position { at, inlined_at }]));
}

#[test]
fn how_a_file_was_saved_changes_nothing() {
    let clean = format!("// é\n{HEADER}\n.entry k()\n{{\n ret; // done\n}}\n");
    let saved = format!("\u{feff}{}\0", clean.replace('\n', "\r\n").replace(' ', "\t"));
    assert_eq!(parse(&saved).unwrap(), parse(&clean).unwrap());
}

#[test]
fn other_files_are_named() {
    let fatbin = String::from_utf8_lossy(&[0x50, 0xed, 0x55, 0xba, 1, 0]);
    assert_refused(&fatbin, 1, "fatbin");
    assert_refused("\x7fELF\x02\0a", 1, "cubin");
    assert_refused("// k\n__global__ void k() {}", 1, "C++ source");
    assert_refused(" \n", 1, "empty");
    assert_refused("\n.target sm_75", 2, "expected `.version`");
    assert_refused(".version 8.0\n.entry k() {}", 2, "expected `.target` after `8.0`");
    assert_refused(".version 8.0 .target sm_75\n.address_size 32", 2, "32-bit");
}

#[test]
fn mistakes_have_a_line_and_a_cause() {
    for (text, line, cause) in [
        (".entry k() {\nmov.b32 a, b\nret; }", 2, "expected `,` or `;` after `b`, found `ret`"),
        (".entry k() {\nld.b32 a, [b; }", 2, "expected `]` after `b`, found `;`"),
        (".entry k() {\n{ ret; }\n\n", 2, "the `}` that ends `k` from line 1"),
        (".entry k() {\n.reg .b33 a; }", 2, "expected a type such as `.b32` after `.reg`"),
        (".entry k() {\nt: .branchtargets L<2>;\nL0: }", 2, "there is no label `L1`"),
        ("\n/* a\n\n", 2, "comment that never ends"),
        (".file 1\n\"a\n\"", 2, "string that does not end"),
        ("\n\x1b[2J", 2, "`\\u{1b}` cannot appear"),
        (".global .u8 a[2] =\n{1, 2, 3};", 2, "more than the 2 elements"),
        (".shared .u8 a = 1;", 1, "can have an initialiser"),
        (".global .align 3 .u8 a;", 1, "not a power of two"),
        (".global .u8 a = 1 / 0;", 1, "divides by zero"),
        (".global .u8 a = 09;", 1, "`09` is not a number"),
        (".global .f32 a = 0f3F80;", 1, "8 hexadecimal digits"),
        (".global .u64 a = 18446744073709551616;", 1, "does not fit in 64 bits"),
        (".global .u8 a = 0xF0(a);", 1, "one whole byte"),
    ] {
        assert_refused(&format!("{HEADER}{text}"), line, cause);
    }
}

#[test]
fn depth_and_size_are_refused_with_a_cause() {
    let many = |text: &str| text.repeat(100_000);
    for (text, cause) in [
        (format!(".global .u8 a = {}", many("(")), "limit of 64"),
        (format!(".global .u8 a = {}", many("-")), "limit of 64"),
        (format!(".global .u8 a = {}", many("1?1:")), "limit of 64"),
        (format!(".global .u8 a{}", many("[1]")), "limit of 64"),
        (format!(".entry k() {}", many("{")), "the `}` that ends `k`"),
        (".global .u64 a[1 << 40][1 << 40];".into(), "limit of 2^48 bytes"),
        (".global .u8 a[][1 << 48] = {{1}, {1}};".into(), "more than the 1 elements"),
        (".entry k() { t: .branchtargets L<4000000000>; }".into(), "limit of 1048576"),
    ] {
        assert_refused(&format!("{HEADER}{text}"), 1, cause);
    }
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    let function = ".entry k(.param .b8 p[4]) { .loc 1 2 3 a: @!p ld.v2.u8 {b,_}, [p+(1?2:3)]; }";
    for end in 1..function.len() {
        assert!(parse(&format!("{HEADER}{}", &function[..end])).is_err(), "{end}");
    }
}
