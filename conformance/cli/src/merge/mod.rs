//! `warpcall merge`.

mod shards;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{anyhow, ensure};

use crate::Outcome;
use crate::reports::{Document, Reports, Status};
use crate::terminal::print;

pub(crate) const AFTER_HELP: &str = "\
Examples:
  warpcall merge sweep/*.json --json all.json --html all.html
                                       the shards of one run
  warpcall merge sim.json cuda.json --html both.html
                                       a page with a column for each device

The exit code is 0 if no case failed, 1 for a finding, and 2 for a report that cannot be read, or a
shard that is missing, repeated, interrupted or from another run.";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// What --json wrote: for each device one whole run, or every shard of one
    #[arg(value_name = "REPORT", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    reports: Reports,
}

pub(crate) fn run(arguments: &Arguments, program: &str) -> anyhow::Result<Outcome> {
    let Arguments { files, reports } = arguments;
    reports.check(&Vec::from_iter(files.iter().map(PathBuf::as_path)))?;
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (index, path) in files.iter().enumerate() {
        let report =
            Document::load(path).map_err(|cause| anyhow!("cannot use {path:?}: {cause}."))?;
        // Each exploration is a run of its own.
        let key = (report.column(), report.kernel.as_ref().map(|_| index));
        groups.entry(key).or_default().push((&**path, report));
    }
    let venues = Vec::from_iter(groups.keys().map(|(column, _)| column.clone())).join("; ");
    let are_several = groups.len() > 1;
    let explain = |error| match are_several {
        true => {
            anyhow!("{error} The reports are from different devices, servers or kernels: {venues}.")
        }
        false => error,
    };
    let runs: Vec<_> =
        groups.into_values().map(shards::join).collect::<Result<_, _>>().map_err(explain)?;
    ensure!(
        !are_several || !reports.has_json(),
        "a JSON report holds one run, and these are several: {venues}. Leave out --json."
    );
    for run in &runs {
        let failed = run.cases.iter().filter(|case| case.status == Status::Fail);
        for diagnostic in failed.filter_map(|case| case.diagnostic(program)) {
            print("");
            diagnostic.styled().print();
        }
        run.print_summary();
    }
    reports.write(&runs)?;
    runs.iter().try_for_each(Document::require_judged)?;
    Ok(if runs.iter().all(Document::passed) { Outcome::Passed } else { Outcome::Finding })
}
