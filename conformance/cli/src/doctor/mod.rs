//! `warpcall doctor`.

mod card;

use std::env;
use std::path::PathBuf;

use warpcall_cuda::{Gpu, Nvrtc, toolkit_folders};
use warpcall_launch::Compiler;

use self::card::Card;
use crate::terminal::{DOUBTFUL, GOOD, Styled, print};
use crate::{Outcome, carried};

pub(crate) const AFTER_HELP: &str = "\
Examples:
  warpcall doctor                         this machine, and its first GPU
  CUDA_VISIBLE_DEVICES=1 warpcall doctor  another GPU

It runs no kernel. The exit code is 0 whatever is missing.";

/// Something that a machine may have.
struct Piece {
    name: &'static str,
    /// What was found, or why nothing was.
    state: Result<String, String>,
    allows: &'static str,
}

impl Piece {
    fn new(name: &'static str, state: Result<String, String>, allows: &'static str) -> Self {
        Self { name, state, allows }
    }

    fn file(name: &'static str, path: Option<PathBuf>, allows: &'static str) -> Self {
        Self::new(name, path.map(|it| it.display().to_string()).ok_or("not found".into()), allows)
    }

    fn program(names: &[&'static str], allows: &'static str) -> Self {
        Self::file(names[0], names.iter().find_map(|name| which::which(name).ok()), allows)
    }

    fn line(&self) -> Styled {
        let (name, allows) = (self.name, self.allows);
        match &self.state {
            Ok(found) => Styled::new(GOOD, "  yes").then(&format!("  {name:22}{found}")),
            Err(why) => Styled::new(DOUBTFUL, "  no ")
                .then(&format!("  {name:22}{why}\n{:29}It would allow {allows}.", "")),
        }
    }
}

fn basics() -> Vec<Piece> {
    let scratch = tempfile::tempdir().map_err(|error| format!("{error}. Set TMPDIR"));
    let libraries = scratch.as_ref().map_err(|_| "they need a temporary folder".to_owned());
    let libraries =
        libraries.and_then(|it| carried::libraries(it.path()).map_err(|it| it.to_string()));
    vec![
        Piece::new(
            "temporary folder",
            scratch.map(|_| env::temp_dir().display().to_string()),
            "`conformance`, `fuzz`, `storage` and .cu files",
        ),
        Piece::new(
            "C libraries",
            libraries.map(|_| "libcufile and its stand-in for a GPU".to_owned()),
            "`storage` and `libraries`",
        ),
        Piece::program(&["/bin/sh"], "--server-cmd, and the cases that run commands"),
        Piece::program(&["cc", "gcc", "clang"], "building your cuFile programs and servers"),
    ]
}

fn toolkit() -> Vec<Piece> {
    let nvcc = Compiler::nvcc().and_then(|it| which::which(it).ok());
    let nvrtc = Nvrtc::load().ok().map(|it| it.toolkit_folder().unwrap_or_default());
    let mut folders = toolkit_folders().flat_map(|it| [it.join("lib64"), it.join("lib")]);
    let cufile = folders.find_map(|it| Some(it.join("libcufile.so.0")).filter(|it| it.is_file()));
    vec![
        Piece::file(
            "nvcc",
            nvcc,
            "`run` and `explore` on any .cu file. A .ptx file needs no compiler",
        ),
        Piece::file("NVRTC", nvrtc, "the same without nvcc, for a file that has only device code"),
        Piece::file("NVIDIA's libcufile", cufile, "judging it with `conformance --storage-lib`"),
    ]
}

fn gpu() -> Vec<Piece> {
    match Gpu::open(0).and_then(|gpu| Card::of(&gpu)) {
        Ok(card) => card.pieces(),
        Err(error) => vec![Piece::new("GPU", Err(error.to_string()), card::ANY_GPU_ALLOWS)],
    }
}

fn for_a_checkout() -> Vec<Piece> {
    vec![
        Piece::program(&["cargo"], "opcodes of your own in Rust, loom, and `cargo xtask`"),
        Piece::program(&["cargo-fuzz"], "fuzzing that is steered by coverage"),
        Piece::program(&["c++", "g++", "clang++"], "cargo-fuzz, and `cargo xtask interop`"),
        Piece::program(&["clang-19", "clang-22", "clang"], "building programs of LLVM's libc"),
        Piece::program(&["sbatch"], "a sweep as a Slurm job array. --shard needs no Slurm"),
    ]
}

pub(crate) fn run() -> Outcome {
    let version = env!("CARGO_PKG_VERSION");
    print(&format!("warpcall {version}. The simulator needs only a temporary folder."));
    let groups = [
        ("This machine", basics as fn() -> _),
        ("CUDA's toolkit", toolkit),
        ("The card and its link", gpu),
        ("Other tools", for_a_checkout),
    ];
    for (heading, pieces) in groups {
        print(&format!("\n{heading}"));
        pieces().iter().for_each(|piece| piece.line().print());
    }
    Outcome::Passed
}
