//! Programs of LLVM's libc, played by one of our own. `cargo xtask interop` has the real ones.

use crate::rig::{Outcome, Rig};

const RELEASES: [u32; 4] = [19, 21, 22, 23];
const BEGIN: &str = ".visible .entry _begin(.param .u32 argc, .param .u64 argv, .param .u64 envp)";

fn program(release: u32) -> String {
    let object = if release == 19 { "_ZN4libc3rpc6clientE" } else { "__llvm_rpc_client" };
    let (bytes, skew) = if release == 23 { (2096, "8") } else { (552, "0") };
    let mut client = format!(".visible .global .align 8 .b8 {object}[{bytes}];");
    if release == 19 {
        client += &format!(".visible .global .u64 __llvm_libc_rpc_client = generic({object});");
    }
    let kernels = match release {
        ..22 => format!(
            "{BEGIN} {{ call construct; }} .visible .entry _end(.param .u32 status) {{ .reg .u64 %s;
             ld.param.u32 %s, [status]; call destruct; call leave, (%s); }}"
        ),
        22 => format!("{BEGIN} {{ call construct; }} .visible .entry _end() {{ call destruct; }}"),
        _ => format!("{BEGIN} {{ ret; }} .visible .entry _end() {{ ret; }}"),
    };
    // The compiler adds these to any release's program, unless it is told not to.
    let generated = ".weak .entry nvptx$device$init() { call construct; }
                     .weak .entry nvptx$device$fini() { call destruct; }";
    let blanks = [
        ("{client}", &*client),
        ("{object}", object),
        ("{skew}", skew),
        ("{libc}", if release == 19 { "0" } else { "0x63000000" }),
        ("{increment}", if release < 22 { "0x8001" } else { "0x63008000" }),
        ("{kernels}", &(kernels + generated)),
    ];
    let template = include_str!("kernels/program.ptx").to_owned();
    blanks.into_iter().fold(template, |text, (blank, value)| text.replace(blank, value))
}

fn run(ptx: &str, options: &str) -> Outcome {
    let rig = Rig::new();
    rig.write("program.ptx", ptx);
    Outcome::of(rig.command(&format!("program.ptx {options}")).env_clear().env("E", "1"))
}

#[track_caller]
fn ends_with(code: u8, ptx: &str, options: &str) {
    let outcome = run(ptx, options);
    assert_eq!((outcome.code, &*outcome.stderr), (code.into(), ""), "{options}");
}

#[test]
fn constructors_main_and_destructors_run_once_each_and_in_order() {
    RELEASES.into_iter().for_each(|release| ends_with(123, &program(release), "-- one"));
}

#[test]
fn main_gets_its_arguments_and_environment_and_its_result_is_the_exit_code() {
    for ptx in RELEASES.map(program) {
        ends_with(b'E', &ptx, "");
        ends_with(b'-', &ptx, "-- a b --grid");
    }
}

#[test]
fn nothing_is_launched_after_an_exit() {
    for ptx in RELEASES.map(program) {
        let trapping = ptx.replace(".func destructor() {", ".func destructor() { trap;");
        ends_with(4, &trapping, "-- one two");
        run(&trapping, "").fails(1, &["error[fault]: "]);
    }
}

#[test]
fn another_kernel_can_take_the_place_of_main() {
    for ptx in RELEASES.map(program) {
        ends_with(127, &ptx, "--kernel count --arg u64:6");
        run(&ptx, "--arg u64:6").fails(2, &["takes its arguments after `--`"]);
    }
    let without_main = program(23).replace(".entry _", ".func _");
    ends_with(127, &without_main, "--arg u64:6");
}

#[test]
fn an_unknown_release_is_refused_with_what_was_found() {
    for (release, known, found, message) in [
        (23, "[2096]", "[2104]", "`__llvm_rpc_client` has 2104 bytes"),
        (19, "[552]", "[544]", "`__llvm_libc_rpc_client` points to 544 bytes"),
        (
            19,
            ".u64 __llvm_libc_rpc_client =",
            ".u64 __llvm_libc_rpc_client[2]; .global .u64 x =",
            "is no pointer",
        ),
        (22, "_end()", "_end(.param .u64 more)", "`_end` has parameters of [8] bytes"),
        (22, "first_0_200", "first_0_early", "`__init_array_object_first_0_early` does not end in"),
    ] {
        run(&program(release).replace(known, found), "")
            .fails(2, &["unknown release of LLVM", message]);
    }
}

#[test]
fn a_program_that_cannot_be_started_says_why() {
    let unconstructed = program(23).replace("nvptx$device$init", "unused");
    run(&unconstructed, "").fails(2, &["-nvptx-emit-init-fini-kernel"]);
    let astray = program(19).replace("generic(_ZN4libc3rpc6clientE)", "generic(history)");
    run(&astray, "").fails(2, &["the image has no 552 bytes at"]);
    run(&program(19), "--heap 5000000000").fails(2, &["4 GiB at most"]);
}

#[test]
fn what_the_client_relies_on_is_a_race_only_when_strict() {
    let ptx = program(23);
    (0..8).for_each(|seed| ends_with(b'E', &ptx, &format!("--block 4 --seed {seed}")));
    run(&ptx, "--strict")
        .fails(1, &["error[race]: race on the header of port 0", "missing: an acquire"]);
    let fenced =
        ptx.replace("    call (%at), part, (24);", "fence.acq_rel.sys; call (%at), part, (24);");
    ends_with(b'E', &fenced, "--strict");
    explore(&fenced, "--strict").reports(1, &["slot of port 0", "missing: a barrier before"]);
}

fn explore(ptx: &str, options: &str) -> Outcome {
    let rig = Rig::new();
    rig.write("program.ptx", ptx.replace("red.or.b32 [%at], %letter;", ""));
    Outcome::of(
        &mut rig.warpcall(&format!("explore program.ptx --block 4 --shrink 0 {options} -- a b c")),
    )
}

#[test]
fn a_client_that_lacks_a_fence_or_a_barrier_races_all_the_same() {
    let ptx = program(23);
    explore(&ptx, "--seeds 20").reports(0, &["0 findings in 20 schedules"]);
    explore(&ptx.replace("fence.acq_rel.sys; // Before the read.", ""), "")
        .reports(1, &["slot of port 0", "`port driver 0` writes it", "reads it"]);
    let early = |release| program(release).replace("bar.warp.sync %mask; // Before the flip.", "");
    let outcome = explore(&early(23), "");
    outcome.reports(1, &["slot of port 0", "missing: a barrier after the write"]);
    assert!(!outcome.stdout.contains("hint"));
    explore(&early(22), "").reports(1, &["hint: before release 23"]);
}

/// The client object of release 23 and three empty kernels, through `ptxas -arch sm_80` of CUDA 12.4.
const CUBIN: &[u8] = include_bytes!("kernels/empty_program.cubin");

#[test]
fn machine_code_is_read_and_needs_a_gpu() {
    let rig = Rig::new();
    let refused = |bytes: &[u8], parts: &[&str]| {
        rig.write("a.out", bytes);
        rig.run("a.out").fails(2, parts);
    };
    let with = |known: &[u8], other: &[u8]| {
        let mut bytes = CUBIN.to_vec();
        for at in (0..bytes.len()).filter(|&at| CUBIN[at..].starts_with(known)) {
            bytes[at..][..other.len()].copy_from_slice(other);
        }
        bytes
    };
    refused(CUBIN, &["only its main can be run, with --device cuda", "--lto-emit-asm"]);
    let last_parameter = [4, 0x17, 12, 0, 0, 0, 0, 0, 3, 0];
    let narrowed = with(&last_parameter, &[4, 0x17, 12, 0, 0, 0, 0, 0, 3, 0, 24, 0, 0, 0, 0x10, 0]);
    refused(&narrowed, &["`_start` has parameters of [4, 8, 8, 4] bytes"]);
    refused(&with(b"_begin\0", b"_other"), &["only PTX or a linked program"]);
    refused(&[&CUBIN[..18], &[224, 0], &CUBIN[20..]].concat(), &["is for an AMD GPU"]);
    refused(&CUBIN[..CUBIN.len() / 2], &["a.out is"]);
    refused(b"BC\xc0\xde", &["is LLVM bitcode"]);
}
