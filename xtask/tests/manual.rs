//! What the manual shows is what the code does.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

#[path = "../../docs/examples/host_program.rs"]
mod host_program;

const WORKSPACE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

fn files_under(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            files.extend(files_under(&path, extension));
        } else if path.extension().is_some_and(|it| it == extension) {
            files.push(path);
        }
    }
    files
}

/// Its lines of code, those of its rustdoc among them, with no comments or indentation.
fn code_lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines().map(str::trim_start);
    let lines = lines.map(|it| it.strip_prefix("//!").or(it.strip_prefix("///")).unwrap_or(it));
    lines.filter_map(|line| line.split("//").next()).map(str::trim).filter(|it| !it.is_empty())
}

/// `cargo xtask tutorial` runs the tutorial's.
#[test]
fn each_piece_of_rust_is_taken_from_an_example_that_compiles() {
    let (workspace, read) = (Path::new(WORKSPACE), |path: &PathBuf| fs::read_to_string(path));
    let sources: Vec<_> = ["conformance", "docs/examples", "protocol", "sim"]
        .iter()
        .flat_map(|folder| files_under(&workspace.join(folder), "rs"))
        .map(|path| read(&path).unwrap())
        .collect();
    let mut pieces = 0;
    for page in files_under(&workspace.join("docs"), "md") {
        let text = read(&page).unwrap();
        for piece in text.split("```rust\n").skip(1).filter(|_| !page.ends_with("tutorial.md")) {
            let piece = piece.split("```").next().unwrap();
            let has_it = |source: &String| {
                let mut lines = code_lines(source);
                code_lines(piece).all(|wanted| lines.any(|line| line == wanted))
            };
            assert!(sources.iter().any(has_it), "no example has this, of {page:?}:\n{piece}");
            pieces += 1;
        }
    }
    assert!(pieces >= 10, "only {pieces} were found");
}

#[test]
fn the_readmes_finding_is_what_its_command_prints() {
    let block = include_str!("../../README.md").split("```console\n$ cargo xtask ").nth(1).unwrap();
    let (line, shown) = block.split("```").next().unwrap().split_once('\n').unwrap();
    let replays = tempfile::tempdir().unwrap();
    let mut xtask = Command::new(env!("CARGO_BIN_EXE_xtask"));
    xtask.args(line.split(' ')).arg("--replays").arg(replays.path());
    let printed = String::from_utf8(xtask.current_dir(WORKSPACE).output().unwrap().stdout).unwrap();
    assert!(shown.lines().count() > 10 && printed.starts_with(shown), "{printed}");
}
