//! The files that a run's results are written to. The page and the XML are made from the JSON form,
//! so a stored report gives the same ones.

mod diff;
mod document;
mod drawing;
pub(crate) mod file;
mod junit;
mod page;

use std::path::PathBuf;

use anyhow::ensure;
use serde::Serialize;

pub(crate) use self::document::{Case, Document, Status};
use crate::sources::Sources;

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

impl Reports {
    /// Fails before a long run instead of after it.
    pub(crate) fn check(&self) -> anyhow::Result<()> {
        let paths: Vec<_> = [&self.json, &self.junit, &self.html].into_iter().flatten().collect();
        for (index, path) in paths.iter().enumerate() {
            ensure!(!paths[..index].contains(path), "two reports cannot both go to {path:?}.");
            file::check(path)?;
        }
        Ok(())
    }

    pub(crate) fn has_json(&self) -> bool {
        self.json.is_some()
    }

    pub(crate) fn write(&self, report: &impl Serialize, sources: &Sources) -> anyhow::Result<()> {
        self.write_all(report, &[Document::of(report)?], sources)
    }

    /// One file that cannot be written must not cost the others.
    pub(crate) fn write_all(
        &self,
        json: &impl Serialize,
        runs: &[Document],
        sources: &Sources,
    ) -> anyhow::Result<()> {
        let outcomes = [
            self.json.as_ref().map(|path| file::write(path, json)),
            self.junit.as_ref().map(|path| file::write_text(path, &junit::render(runs, sources)?)),
            self.html.as_ref().map(|path| file::write_text(path, &page::render(runs, sources))),
        ];
        outcomes.into_iter().flatten().collect()
    }
}
