//! The corpus's files, for the test that replays them and for `cargo xtask corpus`, which makes them.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use xxhash_rust::xxh3::xxh3_64;

/// The size of every kernel's one argument.
pub const OUT_BYTES: usize = 16384;
const WORDS_PER_ROW: usize = 8;

/// A source, whose first lines say how to build and launch it.
pub struct Kernel {
    pub name: String,
    pub source: String,
    /// The first line of all that is made from it.
    pub stamp: String,
    folder: PathBuf,
}

pub fn kernels(folder: &Path) -> anyhow::Result<Vec<Kernel>> {
    let sources = folder.join("sources");
    let (common, mut kernels) = (text_of(&sources.join("common.cuh"))?, Vec::new());
    for entry in fs::read_dir(&sources)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "cu") {
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let source = text_of(&path)?;
            let hash = xxh3_64([&common[..], &source].concat().as_bytes());
            let stamp = format!("// Made by `cargo xtask corpus` from sources {hash:016x}\n");
            kernels.push(Kernel { name, source, stamp, folder: folder.to_owned() });
        }
    }
    kernels.sort_by(|left, right| left.name.cmp(&right.name));
    Ok(kernels)
}

fn text_of(path: &Path) -> anyhow::Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

impl Kernel {
    /// The words of the comment that starts with `key` and a colon.
    pub fn setting(&self, key: &str) -> Vec<&str> {
        let start = format!("// {key}:");
        let line = self.source.lines().find_map(|line| line.strip_prefix(&start));
        line.unwrap_or_default().split_whitespace().collect()
    }

    pub fn ptx_path(&self, build: &str) -> PathBuf {
        self.folder.join(format!("built/{}.{build}.ptx.zst", self.name))
    }

    pub fn recording_path(&self) -> PathBuf {
        self.folder.join(format!("recorded/{}.txt", self.name))
    }

    pub fn ptx(&self, build: &str) -> anyhow::Result<String> {
        let path = self.ptx_path(build);
        let advice = "run `cargo xtask corpus build`";
        let ptx = fs::File::open(&path).and_then(zstd::decode_all);
        let ptx = ptx.with_context(|| format!("cannot read {}: {advice}", path.display()))?;
        ensure!(ptx.starts_with(self.stamp.as_bytes()), "{} is stale: {advice}", path.display());
        Ok(String::from_utf8(ptx)?)
    }

    /// What a run printed, and the rows of its argument that are not all zero.
    pub fn transcript(&self, printed: &[u8], out: &[u8]) -> String {
        let mut text = format!("{}{}// out\n", self.stamp, String::from_utf8_lossy(printed));
        for (index, row) in out.as_chunks::<4>().0.chunks(WORDS_PER_ROW).enumerate() {
            if row.iter().any(|word| *word != [0; 4]) {
                _ = write!(text, "{:4}:", index * WORDS_PER_ROW);
                row.iter().for_each(|word| _ = write!(text, " {:08x}", u32::from_le_bytes(*word)));
                text.push('\n');
            }
        }
        text
    }
}
