//! Every target passes on its committed inputs.

use std::path::{Path, PathBuf};
use std::{fs, panic};

use warpcall_fuzz::{decoders, devices, parsers, printf, ptx, storage};

type Body = fn(&[u8]);

const TARGETS: &[(&str, Body)] = &[
    ("decoders", decoders::check),
    ("hostile", devices::hostile),
    ("parsers", parsers::check),
    ("printf", printf::check),
    ("ptx", ptx::check),
    ("requests", devices::requests),
    ("storage", storage::check),
    ("streams", warpcall_fuzz::streams::check),
];

fn entries_of(folder: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let entries = fs::read_dir(&folder).unwrap_or_else(|error| panic!("{folder:?}: {error}"));
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

/// This is the only test here, because `parsers` sets environment variables.
#[test]
fn every_target_passes_on_its_seeds() {
    let programs = entries_of("fuzz_targets");
    let programs = programs.iter().map(|path| path.file_stem().unwrap());
    assert!(programs.eq(TARGETS.iter().map(|(name, _)| *name)), "a target is not listed here");

    let mut failed = Vec::new();
    for (target, body) in TARGETS {
        let seeds = entries_of(&format!("seeds/{target}"));
        assert!(!seeds.is_empty(), "{target} has no seeds");
        for seed in seeds {
            let input = fs::read(&seed).unwrap();
            failed.extend(panic::catch_unwind(|| body(&input)).is_err().then_some(seed));
        }
    }
    assert!(failed.is_empty(), "these inputs fail: {failed:#?}");
}
