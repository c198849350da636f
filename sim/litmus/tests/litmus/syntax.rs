//! What is read, and what is refused.

use proptest::prelude::*;
use warpcall_litmus::Test;

use crate::{HOME, parse, text};

/// For a test whose runs all end alike.
#[track_caller]
fn holds(text: &str) -> bool {
    parse(text).observe(1).unwrap().satisfied.runs == 1
}

#[track_caller]
fn refusal(text: &str) -> String {
    Test::parse("own.litmus", text).err().expect("it is accepted").to_string()
}

const RICH: &str = r#"ptx Odd+name-1.2
"A title { with a brace,
on two lines"
(* a comment { too *)
{ a = -3; P4:r1=10; 2: r1 = 20; unused=0 };
 P4@cta 7, gpu 0               | P2@cta 7,gpu 0 ;
 ATOM.Relaxed.CTA.add r0,a,r1  | goto LC1       ; (* between rows *)

                               | ld r1, 0       ;
 st.weak b, r0                 | LC1:           ;
locations [a; P4:r0;]
exists
(a = 7 /\ b == -3 /\ 2: r1 == 20);"#;

#[test]
fn a_file_is_read_however_it_is_laid_out() {
    assert!(holds(RICH) && holds(&RICH.replace('\n', " \t\r\n")));
    assert!(!holds(&RICH.replace("a = 7", "a = 8")));
}

#[test]
fn each_operation_computes_in_a_register_and_in_memory() {
    for (name, result) in
        [("add", 17), ("sub", 7), ("mul", 60), ("div", 2), ("and", 4), ("or", 13), ("xor", 9)]
    {
        let code = format!(
            "{name} r0, 12, 5; st.weak a, 12; st.weak b, 12; \
             atom.acq_rel.sys.{name} r1, a, 5; red.release.cta.{name} b, 5"
        );
        let clause =
            format!(r"exists 0:r0 = {result} /\ a = {result} /\ b = {result} /\ 0:r1 = 12");
        assert!(holds(&text(&[(HOME, &code)], &clause)), "{name}");
    }
    let swaps = "atom.relaxed.gpu.exch r0, a, 4; atom.relaxed.gpu.cas r1, a, 3, 8; \
                 atom.relaxed.gpu.cas r2, a, r1, 9";
    assert!(holds(&text(&[(HOME, swaps)], r"exists 0:r0 = 0 /\ 0:r1 = 4 /\ 0:r2 = 4 /\ a = 9")));
}

#[test]
fn branches_and_conditions_compare_signed_numbers() {
    for (branch, sign, expected) in [
        ("beq", "==", [false, true, false]),
        ("bne", "!=", [true, false, true]),
        ("blt", "<", [true, false, false]),
        ("ble", "<=", [true, true, false]),
        ("bgt", ">", [false, false, true]),
        ("bge", ">=", [false, true, true]),
    ] {
        for (left, expected) in [-1, 0, 1].into_iter().zip(expected) {
            let code = format!("{branch} {left}, r1, LC0; ld r0, 1; LC0:");
            for clause in ["exists P0:r0 == 0".to_owned(), format!("exists {left} {sign} 0")] {
                assert_eq!(holds(&text(&[(HOME, &code)], &clause)), expected, "{left} {sign} 0");
            }
        }
    }
}

#[test]
fn not_binds_tighter_than_and_which_binds_tighter_than_or() {
    for (condition, expected) in [
        (r"0=0 \/ 0=0 /\ 0=1", true),
        (r"(0=0 \/ 0=0) /\ 0=1", false),
        (r"~0=1 /\ 0=1", false),
        (r"not (0=1 /\ 0=1)", true),
    ] {
        assert_eq!(holds(&text(&[(HOME, "")], &format!("exists {condition}"))), expected);
    }
}

#[test]
fn a_bad_cell_is_refused_with_its_line() {
    for (cell, cause) in [
        ("mov r0, 1", "expected an instruction, but found `mov`"),
        ("ld.release.gpu r0, a", "found `ld.release.gpu`"),
        ("st.relaxed a, 1", "found `st.relaxed`"),
        ("fence.sc.cluster", "found `fence.sc.cluster`"),
        ("atom.relaxed.gpu.min r0, a, 1", "found `atom.relaxed.gpu.min`"),
        ("st.weak a 1", "expected `,`, but found `1`"),
        ("st.weak a, b", "expected a number or a register, but found `b`"),
        ("st.weak r0, 1", "expected a location's name, but found `r0`"),
        ("st.weak a, 99999999999999999999", "a decimal number of up to 64 bits"),
        ("st.weak a, 1, 2", "expected `;`, but found `,`"),
        ("goto LC9", "P0 has no label `LC9`"),
        ("LC0:", "P0 has two labels `LC0`"),
        ("ld r0, 1 | ld r0, 1", "one cell for each of 1 threads"),
        ("bar.cta.sync r0", "instance must be a number"),
        ("suld.weak r0, a", "proxies are not modelled"),
        ("ld é, 1", "found `é`"),
    ] {
        let error = refusal(&text(&[(HOME, &format!("LC0:; {cell}"))], "exists 0 == 0"));
        assert!(error.starts_with("own.litmus:4: ") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_bad_frame_is_refused_with_its_line() {
    let nested = format!("{}a = 7", "(".repeat(10_000));
    for (good, bad, expected) in [
        ("ptx", "C", "1: expected `PTX`, but found `C`"),
        ("P4:r1", "P5:r1", "5: there is no thread P5"),
        ("unused=0", "t @ texture aliases a", "5: aliases and proxies are not modelled"),
        ("P2@", "P4@", "6: there are two threads P4"),
        ("| LC1: ", "", "10: a row needs one cell for each of 2 threads"),
        ("a = 7", "c = 7", "13: there is no location `c`"),
        ("a = 7", "P2:r5 = 7", "13: P2 has no `r5`"),
        ("a = 7", &nested, "13: the condition is nested over 64 deep"),
        ("20);", "20", "13: expected `)`, but the file ends"),
        ("20);", "20) more", "13: expected the end of the file, but found `more`"),
    ] {
        assert_eq!(refusal(&RICH.replace(good, bad)), format!("own.litmus:{expected}"));
    }
    assert_eq!(refusal(""), "own.litmus:1: expected `PTX`, but the file ends");
}

#[test]
fn the_limits_are_exact() {
    let places: Vec<_> = (0..33).map(|index| format!("cta {},gpu 0", index.min(15))).collect();
    let threads: Vec<_> =
        places.iter().map(|it| (it.as_str(), "red.relaxed.gpu.add a, 1")).collect();
    assert!(holds(&text(&threads[..32], "exists a == 32")));
    assert!(refusal(&text(&threads, "")).ends_with("over 32 threads"));
    let longest = RICH.to_owned() + &" ".repeat(65_536 - RICH.len());
    assert!(holds(&longest) && refusal(&(longest + " ")).ends_with("over 65536 bytes"));
}

proptest! {
    #[test]
    fn a_damaged_file_runs_or_is_refused_with_its_name(
        start in 0..RICH.len(),
        length in 0..12usize,
        patch in r#"[-rP0-9a;|:,.(){}*"~é\n ]{0,3}"#,
    ) {
        let text = [&RICH[..start], &patch, &RICH[RICH.len().min(start + length)..]].concat();
        if let Err(error) = Test::parse("own.litmus", &text).and_then(|test| test.observe(1)) {
            prop_assert!(error.to_string().starts_with("own.litmus:"), "{error}");
        }
    }
}
