//! The two targets in which generated devices use the real server, in the simulator.

use std::env;
use std::sync::LazyLock;

use warpcall_suite::{Fuzzer, Suite, Target};

/// `cargo xtask fuzz --opcode` sets it.
const OPCODE_VARIABLE: &str = "WARPCALL_FUZZ_OPCODE";

fn fuzzer(target: Target) -> Fuzzer {
    let opcode = env::var(OPCODE_VARIABLE).ok();
    let fuzzer = Fuzzer::new(Suite::builtin(), target).only_opcodes(opcode.as_slice());
    fuzzer.unwrap_or_else(|error| panic!("{OPCODE_VARIABLE}: {error}"))
}

/// The body of the target of well-formed requests and their schedule.
pub fn requests(input: &[u8]) {
    static FUZZER: LazyLock<Fuzzer> = LazyLock::new(|| fuzzer(Target::Requests));
    FUZZER.assert_input(input);
}

/// The body of the target whose device writes anything anywhere at any time.
pub fn hostile(input: &[u8]) {
    static FUZZER: LazyLock<Fuzzer> = LazyLock::new(|| fuzzer(Target::Hostile));
    FUZZER.assert_input(input);
}
