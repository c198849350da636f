//! What people read: findings with their source, help, completions and the doctor.

use std::io;

use crate::rig::{Outcome, Rig};

const MAILBOX: &str = "--kernel send --host-kernel receive --buffer box=pinned:8 --arg @box";

/// The source that `mailbox.ptx` claims, with the lines that its race names.
fn mailbox_source() -> String {
    let mut lines = vec![""; 21];
    (lines[9], lines[10], lines[20]) = ("  box[1] = 7;", "  __threadfence();", "\tuse(box[1]);");
    lines.join("\n") + "\n"
}

#[test]
fn a_finding_shows_each_line_that_it_names() {
    let rig = Rig::new();
    rig.write("mail box.cu", mailbox_source());
    let expected = "\
error[race]: race on byte 4 of `box`: no release and acquire order these accesses
  --> mail box.cu:10:3
   |
10 |   box[1] = 7;
   |   ^^^^^^^^^^^ block 0 thread 0 writes it (mail box.cu:10; mailbox.ptx:15)
   |
  ::: mail box.cu:21:2
   |
21 |     use(box[1]);
   |     ^^^^^^^^^^^^ host thread `receive` reads it (mail box.cu:21; mailbox.ptx:36)
   |
  ::: mail box.cu:11:3
   |
11 |   __threadfence();
   |   ^^^^^^^^^^^^^^^^ missing: system scope: the fence is device-scoped, and the reader is the host
   |
   = replay: warpcall run mailbox.ptx --kernel send --host-kernel receive --buffer 'box=pinned:8' --arg @box
";
    assert_eq!(rig.run(&format!("mailbox.ptx {MAILBOX}")).stderr, expected);
}

#[test]
fn without_its_source_a_finding_shows_the_ptx() {
    let outcome = Rig::new().call(&format!("explore mailbox.ptx {MAILBOX}"));
    outcome.reports(1, &["--> mailbox.ptx:15:5", "15 |     st.u32 [%box+4], 7;"]);
}

#[test]
fn files_as_people_save_them_give_the_same_finding() {
    let ptx = include_str!("kernels/mailbox.ptx");
    let explore = |folder: &str, save: fn(&str) -> String| {
        let rig = Rig::new();
        rig.write(&format!("{folder}/mailbox.ptx"), save(ptx));
        rig.write(&format!("{folder}/mail box.cu"), save(&mailbox_source()));
        let outcome = rig.call(&format!("explore '{folder}/mailbox.ptx' {MAILBOX} --json r.json"));
        outcome.reports(1, &["10 |   box[1] = 7;\n", "21 |     use(box[1]);\n"]);
        let case = rig.json("r.json")["cases"][0].clone();
        let file = case["finding"]["shrunk"]["file"].as_str().unwrap();
        rig.write(&format!("{folder}/saved.json"), save(&rig.text(file)));
        rig.call(&format!("replay '{folder}/saved.json'")).reports(1, &["reproduced"]);
        rig.write(&format!("{folder}/r.json"), save(&rig.text("r.json")));
        rig.call(&format!("merge '{folder}/r.json'")).reports(1, &["0 passed, 1 failed"]);
        [&case["name"], &case["trace_hash"], &case["finding"]["shrunk"]["story"]].map(Clone::clone)
    };
    let as_on_windows = |text: &str| format!("\u{FEFF}{}", text.trim_end().replace('\n', "\r\n"));
    assert_eq!(explore("mes données (1)", as_on_windows), explore("plain", str::to_owned));
}

#[test]
fn a_pipe_gets_no_colour_and_a_sources_escapes_stay_text() {
    let rig = Rig::new();
    rig.write("mail box.cu", mailbox_source().replace("7;", "7; // \x1b]0;x\x07 \u{202E}"));
    let outcome = rig.call(&format!("explore mailbox.ptx {MAILBOX}"));
    outcome.reports(1, &[r"// \u{1b}]0;x\u{7} \u{202e}"]);
    assert!(!outcome.stdout.contains(['\x1b', '\x07']) && outcome.stderr.is_empty());
}

#[test]
fn every_command_has_examples_and_completions() {
    let rig = Rig::new();
    let help = rig.call("--help").stdout;
    let listed = help.lines().skip_while(|&it| it != "Commands:").skip(1);
    let commands = listed.map_while(|line| line.split_whitespace().next());
    let commands: Vec<_> = commands.filter(|&it| it != "help").collect();
    assert!(commands.len() >= 12 && help.contains("\nExamples:\n"), "{help}");
    for command in &commands {
        rig.call(&format!("{command} --help")).reports(0, &["\nExamples"]);
    }
    for shell in ["bash", "ZSH", "fish"] {
        let script = rig.call(&format!("completions {shell}"));
        script.reports(0, &commands);
        script.reports(0, &["shard", "host-kernel", "cuda"]);
    }
}

#[test]
fn a_closed_pipe_is_quiet() {
    let rig = Rig::new();
    rig.call("conformance ring/nop/one --seeds 1 --json r.json").reports(0, &[]);
    let explore = format!("explore mailbox.ptx {MAILBOX}");
    let lines = ["conformance ring/nop", "conformance --list", "fuzz --runs 2", "merge r.json"];
    let others = ["doctor", "completions zsh", "--help", "libraries kit"];
    for (line, code) in lines.into_iter().chain(others).map(|it| (it, 0)).chain([(&*explore, 1)]) {
        let (_, writer) = io::pipe().unwrap();
        let outcome = Outcome::of(rig.warpcall(line).stdout(writer));
        assert_eq!((outcome.code, &*outcome.stderr), (code, ""), "{line}");
    }
}

#[test]
fn the_doctor_says_what_each_missing_piece_would_allow() {
    let rig = Rig::new();
    let mut bare = rig.warpcall("doctor");
    let bare = Outcome::of(bare.env("PATH", "").env("NVCC", "/no/nvcc").env("TMPDIR", "/no/tmp"));
    bare.reports(
        0,
        &["no   nvcc ", "no   cc ", "no   GPU ", "Set TMPDIR", "would allow --device cuda"],
    );
    let lacks = bare.stdout.matches("\n  no   ").count();
    assert_eq!(bare.stdout.matches("It would allow ").count(), lacks);
    let equipped = Outcome::of(rig.warpcall("doctor").env("NVCC", "/bin/sh"));
    equipped.reports(0, &["yes  nvcc ", "yes  cc ", "yes  C libraries", "yes  temporary folder"]);
}
