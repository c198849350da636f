//! LLVM's C interface. The program judges itself, and `cargo xtask interop` holds it against LLVM's.

use std::fs;
use std::path::Path;

use crate::rig::{LIBRARIES, Rig, run};

/// Each with something that it prints.
const SCENARIOS: [(&str, &str); 12] = [
    ("set-up", "passed"),
    ("passes", "passed"),
    ("callbacks", "passed"),
    ("threads", "line\nline\n"),
    ("files", "passed"),
    ("formats", "passed"),
    ("process", "passed"),
    ("too-many-ports", "lock bits for 1 to 4096 ports, not 4097"),
    ("open-file-leak", "freed"),
    ("dirty-memory", "nothing"),
    ("late-callback", "served"),
    ("misuse", "warpcall: port 4 is quarantined: the client stored 2"),
];

#[test]
fn a_c_program_runs_on_either_library_with_the_printed_line() {
    let rig = Rig::new();
    let programs =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../protocol/ffi/rpc-server/programs");
    let files = fs::read_dir(programs).unwrap().map(|entry| entry.unwrap().path());
    let sources: Vec<_> = files.filter(|path| path.extension() == Some("c".as_ref())).collect();
    let printed = run(rig.command(crate::WARPCALL).args(["libraries", "kit"])).expect(0, "");
    let lines: Vec<_> = printed.lines().filter(|line| line.contains("-lllvmlibc")).collect();
    assert_eq!(lines.len(), 2, "{printed}");
    for (line, widths) in lines.into_iter().zip([&["1", "32", "64"][..], &["32"]]) {
        let flags = &shlex::split(line).unwrap()[2..];
        run(rig.cc().args(&sources).args(["-pthread", "-o", "program"]).args(flags)).expect(0, "");
        for (scenario, text) in SCENARIOS {
            widths.iter().for_each(|lanes| _ = rig.plainly(&[scenario, lanes]).expect(0, text));
        }
    }
}

#[test]
fn the_headers_are_strict_c_and_an_installation_can_be_copied() {
    let (rig, found) = (Rig::new(), LIBRARIES.join("stand-in/lib"));
    let mut copy = rig.command(crate::WARPCALL);
    run(copy.args(["libraries", "copy"]).env("WARPCALL_LIBRARIES", found)).expect(0, "-lllvmlibc");
    for header in ["llvmlibc_rpc_server.h", "llvmlibc_rpc_opcodes.h"] {
        let strict = ["-pedantic", "-Wstrict-prototypes", "-fsyntax-only", "-x", "c"];
        run(rig.cc().args(strict).arg(format!("copy/llvm/include/{header}"))).expect(0, "");
    }
}
