//! A kernel and its twin, for the test and for `cargo xtask gallery`. The files lie as the corpus's do.

use std::fs;
use std::path::Path;

use anyhow::{Context, ensure};
use xxhash_rust::xxh3::xxh3_64;

use crate::corpus::{Kernel, kernels};

/// What `cargo xtask gallery table` sets, to have the test write the table that it otherwise checks.
pub const REWRITE_VARIABLE: &str = "WARPCALL_REWRITE_GALLERY";
pub const TOOLS: [&str; 3] = ["memcheck", "racecheck", "synccheck"];
pub const PLAINLY: &str = "plain";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Version {
    Right,
    Broken,
}

impl Version {
    pub const BOTH: [Self; 2] = [Self::Right, Self::Broken];

    pub fn name(self) -> &'static str {
        match self {
            Self::Right => "right",
            Self::Broken => "broken",
        }
    }
}

pub struct Exhibit {
    pub kernel: Kernel,
}

pub fn exhibits(folder: &Path) -> anyhow::Result<Vec<Exhibit>> {
    let kernels =
        kernels(folder).with_context(|| format!("no gallery is in {}", folder.display()))?;
    Ok(kernels.into_iter().map(|kernel| Exhibit { kernel }).collect())
}

impl Exhibit {
    pub fn text(&self, key: &str) -> String {
        self.kernel.setting(key).join(" ")
    }

    /// The corpus's name for the way in which `version` is compiled.
    pub fn build(&self, version: Version) -> String {
        format!("{}.{}", self.text("build"), version.name())
    }

    pub fn launch_on_gpu(&self) -> Vec<&str> {
        [self.kernel.setting("launch"), self.kernel.setting("on a GPU")].concat()
    }

    /// Comments are left out, so that changing one needs no GPU.
    pub fn recording_stamp(&self) -> String {
        let code = self.kernel.source.lines().filter_map(|line| line.split("//").next());
        let words = code.flat_map(str::split_whitespace).chain(self.launch_on_gpu());
        let hash = xxh3_64(words.collect::<String>().as_bytes());
        format!("// Made by `cargo xtask gallery record` from code {hash:016x}\n")
    }

    pub fn recording(&self) -> anyhow::Result<Recording> {
        let (path, advice) = (self.kernel.recording_path(), "run `cargo xtask gallery record`");
        let text = fs::read_to_string(&path)
            .with_context(|| format!("cannot read {}: {advice}", path.display()))?;
        let stamp = self.recording_stamp();
        ensure!(text.starts_with(stamp.trim_end()), "{} is stale: {advice}", path.display());
        Ok(Recording(text))
    }
}

/// What a GPU did: a line for each version and method, such as `broken plain rounds=10 hung=10`.
pub struct Recording(String);

impl Recording {
    fn count(&self, version: Version, method: &str, what: &str) -> u32 {
        let start = format!("{} {method} ", version.name());
        let line = self.0.lines().find_map(|line| line.strip_prefix(&start));
        let mut pairs = line.unwrap_or_default().split(' ').filter_map(|it| it.split_once('='));
        pairs.find(|(key, _)| *key == what).and_then(|(_, count)| count.parse().ok()).unwrap_or(0)
    }

    fn has_failed(&self, version: Version, method: &str) -> bool {
        ["wrong", "hung", "crashed"].iter().any(|what| self.count(version, method, what) > 0)
    }

    /// Every run came to an end, and the right kernel's plain one was flawless.
    pub fn check(&self) -> anyhow::Result<()> {
        for method in [PLAINLY].iter().chain(&TOOLS) {
            for version in Version::BOTH {
                let rounds = self.count(version, method, "rounds");
                ensure!(rounds > 0, "the {} version has no {method} result", version.name());
            }
        }
        ensure!(!self.has_failed(Version::Right, PLAINLY), "the right version failed on a GPU");
        Ok(())
    }

    /// What the twin's plain rounds showed.
    pub fn plainly(&self) -> Option<String> {
        let count = |what| self.count(Version::Broken, PLAINLY, what);
        let seen = ["wrong", "hung", "crashed"].into_iter().filter(|what| count(what) > 0);
        let seen: Vec<_> = seen.map(|what| format!("{} {what}", count(what))).collect();
        (!seen.is_empty()).then(|| format!("{} of {}", seen.join(", "), count("rounds")))
    }

    /// The tools that report the twin, and not the right kernel too.
    pub fn telling_tools(&self) -> Vec<&'static str> {
        let is_telling = |tool: &&str| {
            self.count(Version::Broken, tool, "reports") > 0
                && self.count(Version::Right, tool, "reports") == 0
        };
        TOOLS.into_iter().filter(is_telling).collect()
    }

    /// The twin went wrong under a tool, which changes its timing, and the right kernel did not.
    pub fn fails_under_a_tool(&self) -> bool {
        let fails = |version, tool| self.has_failed(version, tool);
        TOOLS.iter().any(|tool| fails(Version::Broken, tool) && !fails(Version::Right, tool))
    }

    /// The table's last two cells.
    pub fn cells(&self) -> String {
        let mut seen: Vec<String> = self.telling_tools().into_iter().map(Into::into).collect();
        let alarms = TOOLS.iter().filter(|tool| self.count(Version::Right, tool, "reports") > 0);
        seen.extend(alarms.map(|tool| format!("({tool} reports the right kernel)")));
        if self.telling_tools().is_empty() && self.fails_under_a_tool() {
            seen.push("(went wrong)".to_owned());
        }
        let sanitizer = if seen.is_empty() { "-".to_owned() } else { seen.join(" ") };
        format!("{} | {sanitizer}", self.plainly().as_deref().unwrap_or("-"))
    }
}
