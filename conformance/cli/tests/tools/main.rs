//! What the command writes, as other programs read it: Chromium, xmllint, CMake, pkg-config, bash
//! and a terminal. Run it with `cargo test --workspace --test tools`.

mod browser;
mod building;
#[path = "../run/hostile.rs"]
mod hostile;
mod terminal;

use std::path::Path;
use std::process::Command;

const WARPCALL: &str = env!("CARGO_BIN_EXE_warpcall");

/// Runs a shell's `script` in `folder`, with warpcall in its path, and returns what it printed.
#[track_caller]
fn shell(folder: &Path, script: &str) -> String {
    let binaries = Path::new(WARPCALL).parent().unwrap().display();
    let mut command = Command::new("bash");
    command.args(["-e", "-c", script]).current_dir(folder).env_remove("LD_LIBRARY_PATH");
    command.env("PATH", format!("{binaries}:{}", std::env::var("PATH").unwrap()));
    let output = command.output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{script}\n{stdout}\n{stderr}");
    stdout.into_owned()
}
