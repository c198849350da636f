//! The files that a run's results are written to. The page and the XML are made from the JSON form,
//! so a stored report gives the same ones.

mod diff;
mod document;
mod drawing;
pub(crate) mod file;
mod junit;
mod page;

use std::path::{Path, PathBuf};

use anyhow::ensure;

pub(crate) use self::document::{Case, Document, Status};

#[derive(clap::Args)]
#[group(id = "reports", multiple = true)]
#[command(next_help_heading = "Reports")]
pub(crate) struct Reports {
    /// Also writes the results to FILE, as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// The same as JUnit's XML, for a CI system
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// The same as one web page, on which each shrunk finding is drawn
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

/// The same for every way to write the path of a file, which need not exist yet.
fn identity(path: &Path) -> Option<PathBuf> {
    let absolute = std::path::absolute(path).ok()?;
    let in_real_folder =
        || Some(absolute.parent()?.canonicalize().ok()?.join(absolute.file_name()?));
    absolute.canonicalize().ok().or_else(in_real_folder)
}

impl Reports {
    /// Fails before a long run instead of after it. No report may replace one of the `inputs`.
    pub(crate) fn check(&self, inputs: &[&Path]) -> anyhow::Result<()> {
        let mut taken: Vec<_> = inputs.iter().filter_map(|path| identity(path)).collect();
        for path in [&self.json, &self.junit, &self.html].into_iter().flatten() {
            file::check(path)?;
            let identity = identity(path).unwrap_or(path.clone());
            ensure!(!taken.contains(&identity), "{path:?} is already an input or another report.");
            taken.push(identity);
        }
        Ok(())
    }

    pub(crate) fn has_json(&self) -> bool {
        self.json.is_some()
    }

    /// The JSON has the first run. One file that cannot be written must not cost the others.
    pub(crate) fn write(&self, runs: &[Document]) -> anyhow::Result<()> {
        let outcomes = [
            self.json.as_ref().map(|path| file::write(path, &runs.first())),
            self.junit.as_ref().map(|path| file::write_text(path, &junit::render(runs)?)),
            self.html.as_ref().map(|path| file::write_text(path, &page::render(runs))),
        ];
        outcomes.into_iter().flatten().collect()
    }
}
