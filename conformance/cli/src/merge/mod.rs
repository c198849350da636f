//! `warpcall merge`.

mod shards;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{anyhow, ensure};

use crate::Outcome;
use crate::reports::{Document, Reports, Status};
use crate::sources::Sources;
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
    reports.check()?;
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for path in files {
        let report =
            Document::load(path).map_err(|cause| anyhow!("cannot use {path:?}: {cause}."))?;
        groups.entry((report.venue(), report.kernel.clone())).or_default().push((&**path, report));
    }
    let venues = Vec::from_iter(groups.keys().map(|(venue, _)| venue.clone())).join("; ");
    let are_several = groups.len() > 1;
    let explain = |error| match are_several {
        true => anyhow!("{error} The reports are from different devices or kernels: {venues}."),
        false => error,
    };
    let runs: Vec<_> =
        groups.into_values().map(shards::join).collect::<Result<_, _>>().map_err(explain)?;
    ensure!(
        !are_several || !reports.has_json(),
        "a JSON report holds one run, and these are several: {venues}. Leave out --json."
    );
    let sources = Sources::default();
    for run in &runs {
        let failed = run.cases.iter().filter(|case| case.status == Status::Fail);
        for diagnostic in failed.filter_map(|case| case.diagnostic(program)) {
            print("");
            diagnostic.styled(&sources).print();
        }
        run.print_summary();
    }
    reports.write_all(&runs[0], &runs, &sources)?;
    let has_judged = |run: &Document| run.count(Status::Skip) < run.cases.len();
    let has_other_server =
        |run: &Document| run.others.get("server").is_some_and(|it| !it.is_null());
    ensure!(
        runs.iter().all(|run| has_judged(run) || !has_other_server(run)),
        crate::NO_SERVER_JUDGED
    );
    Ok(if runs.iter().all(Document::passed) { Outcome::Passed } else { Outcome::Finding })
}
