//! `bless`, for a program whose suite keeps its golden files in a folder.

use anyhow::bail;
use warpcall_suite::{Goldens, RunError, Runner, Suite, select};

use crate::terminal::print;
use crate::{Outcome, interrupt};

pub(crate) const AFTER_HELP: &str = "\
Examples, in a program that calls `warpcall::main`:
  cargo run -- bless              every case
  cargo run -- bless mine/double  those of one topic";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Case names, prefixes or globs [default: every case]
    #[arg(value_name = "QUERY")]
    queries: Vec<String>,
}

pub(crate) fn run(arguments: &Arguments, suite: &Suite) -> anyhow::Result<Outcome> {
    let folder = match suite.goldens() {
        Goldens::Folder(folder) => folder,
        Goldens::BuiltIn => bail!(
            "this program's golden files are built in. `cargo xtask bless` rewrites them, in a checkout."
        ),
        _ => bail!("this suite has no golden files. `Suite::golden_folder` gives it some."),
    };
    let mut outcome = Outcome::Passed;
    for case in select(suite.cases(), &arguments.queries)? {
        match Runner::new().interrupted_by(interrupt::flag()).bless(&case, folder) {
            Err(_) if interrupt::is_raised() => bail!("it was interrupted."),
            Ok(changed) => {
                print(&format!("{}  {}", if changed { "wrote" } else { "same " }, case.name()))
            }
            Err(RunError::NoTranscript { case, message }) => {
                print(&format!(
                    "FAIL   {case}, which is not blessed\n  {}",
                    message.replace('\n', "\n  ")
                ));
                outcome = Outcome::Finding;
            }
            Err(error) => bail!("{error}."),
        }
    }
    Ok(outcome)
}
