//! An exploration's replay file. Every later version must open what this one writes.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail};
use clap::Parser;
use serde::{Deserialize, Serialize};
use warpcall_launch::{Discovery, Recording, Replayed, Shrunk};
use warpcall_suite::Replay;

use super::{Arguments, FOR_THE_SEARCH, end_of_options, without};
use crate::diagnostic::Diagnostic;
use crate::replay::{FIXED, REPRODUCED, STALE};
use crate::terminal::print;
use crate::{Command, Outcome};

const KIND: &str = "exploration";
const FORMAT: u64 = 1;
const NOT_STORED: [&str; 3] = ["--expect", "--shrink", "--replays"];

#[derive(Deserialize)]
struct Heading {
    warpcall: String,
    format: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    warpcall: String,
    format: u64,
    message: String,
    /// The command line, whose image is read afresh.
    command: Vec<String>,
    run: Recording,
}

/// A file may come from anyone, so it grants nothing.
fn check_grants(arguments: &Arguments) -> Result<(), String> {
    let refuse = |option| Err(format!("a replay file cannot hold {option}"));
    arguments.launch.first_grant().map_or(Ok(()), refuse)
}

/// Saves `discovery` if it was shrunk, under a name made from its contents.
pub(super) fn save(
    discovery: &Discovery,
    arguments: &Arguments,
    words: &[OsString],
) -> Option<Result<PathBuf, String>> {
    let shrunk = discovery.shrunk.as_ref()?;
    let folder = &arguments.search.shrinking.replays;
    Some(check_grants(arguments).and_then(|()| write(shrunk, words, folder)))
}

fn write(shrunk: &Shrunk, words: &[OsString], folder: &Path) -> Result<PathBuf, String> {
    let mut words = without(words, &[&FOR_THE_SEARCH[..], &NOT_STORED].concat());
    words.extract_if(..end_of_options(&words), |word| word == "--keep-going").for_each(drop);
    let command = words.into_iter().map(OsString::into_string).collect::<Result<_, _>>();
    let stored = Stored {
        warpcall: KIND.to_owned(),
        format: FORMAT,
        message: shrunk.message.clone(),
        command: command.map_err(|word| format!("{word:?} is not UTF-8"))?,
        run: shrunk.recording.clone(),
    };
    let text = serde_json::to_string_pretty(&stored).map_err(|error| error.to_string())? + "\n";
    Replay::save_text(folder, stored.run.name(), &text)
        .map_err(|error| format!("cannot write in {folder:?}: {error}"))
}

/// Replays the file if it is an exploration's. It has been found to be of a sensible size.
pub(crate) fn replay(path: &Path) -> Option<anyhow::Result<Outcome>> {
    let bytes = fs::read(path).ok()?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let Heading { warpcall, format } = serde_json::from_str(&text).ok()?;
    (warpcall == KIND)
        .then(|| run(&text, format).map_err(|cause| anyhow!("cannot replay {path:?}: {cause}")))
}

fn run(text: &str, format: u64) -> anyhow::Result<Outcome> {
    if format != FORMAT {
        bail!("it has format {format}, and this version of warpcall reads format {FORMAT}.");
    }
    let stored: Stored =
        serde_json::from_str(text).map_err(|error| anyhow!("it is damaged: {error}."))?;
    let words: Vec<OsString> = stored.command.iter().map(Into::into).collect();
    let Ok(Command::Explore(arguments)) =
        Command::try_parse_from([&"warpcall".into()].into_iter().chain(&words))
    else {
        bail!("it is damaged: its command is not one of `explore`.");
    };
    check_grants(&arguments).map_err(|cause| anyhow!("{cause}."))?;
    let (plan, sources) = arguments.launch.plan(&words, None)?;
    let (shrunk, verdict) = match arguments.search.explorer().replay(&plan, &stored.run)? {
        Replayed::Reproduced(shrunk) => (shrunk, REPRODUCED.to_owned()),
        Replayed::Changed(shrunk) => (
            shrunk,
            format!(
                "changed: the run took the recorded steps, but it used to find {}",
                stored.run.name()
            ),
        ),
        Replayed::Stale(Some(shrunk)) => {
            (shrunk, format!("stale: {STALE}, but the kernel still fails, as above"))
        }
        Replayed::Fixed => {
            print(FIXED);
            return Ok(Outcome::Passed);
        }
        _ => bail!(
            "{STALE}, as is usual after a fix, so it proves nothing. `explore`'s seeds find nothing \
             either, and the file can go."
        ),
    };
    let excerpts = sources.excerpts(&shrunk.message);
    let diagnostic = Diagnostic::new(shrunk.kind, &shrunk.message, &excerpts);
    diagnostic.note("finding", shrunk.recording.name()).styled().print();
    print(&format!("\nit happens {shrunk}\n\n{verdict}"));
    Ok(Outcome::Finding)
}
