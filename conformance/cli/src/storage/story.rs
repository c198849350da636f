//! Judging one run, and telling it.

use std::os::unix::process::ExitStatusExt;

use signal_hook::low_level::signal_name;
use warpcall_cufile_kit::Record;

use super::child::{Ending, Run};
use crate::terminal::inert;

/// Of a longer list, this many from each end are shown.
const LINES_AT_EACH_END: usize = 10;
/// What a shell or the loader exits with when it cannot start a program.
const CANNOT_START: [i32; 2] = [126, 127];

pub(super) struct Story {
    ending: Ending,
    output: String,
    records: Vec<Record>,
}

fn section(title: &str, text: &str) -> Option<String> {
    let lines: String = inert(text).lines().map(|line| format!("\n  {line}")).collect();
    (!lines.is_empty()).then(|| format!("{title}:{lines}"))
}

fn abridged(lines: &[&str]) -> String {
    match lines.len().saturating_sub(2 * LINES_AT_EACH_END) {
        0 | 1 => lines.join("\n"),
        left_out => {
            let (first, last) =
                (&lines[..LINES_AT_EACH_END], &lines[LINES_AT_EACH_END + left_out..]);
            format!("{}\n({left_out} more)\n{}", first.join("\n"), last.join("\n"))
        }
    }
}

/// The function of CUDA's or HIP's that `output` says the loader or `dlsym` could not find.
fn missing_function(output: &str) -> Option<&str> {
    let is_ours = |name: &&str| {
        let mut rests = ["cu", "cuda", "hip"]
            .iter()
            .filter_map(|it| name.trim_start_matches('_').strip_prefix(it));
        rests.any(|rest| rest.starts_with(|it: char| it.is_ascii_uppercase()))
    };
    let tails = output.split("undefined symbol: ").skip(1);
    tails
        .filter_map(|tail| tail.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').next())
        .find(is_ours)
}

impl Story {
    pub(super) fn new(Run { ending, mut output }: Run, records: Vec<Record>) -> Self {
        let text = String::from_utf8_lossy(output.bytes.make_contiguous());
        let output = match output.bytes_dropped {
            0 => text.into_owned(),
            count => format!("({count} earlier bytes)\n{text}"),
        };
        Self { ending, output, records }
    }

    pub(super) fn has_transferred(&self) -> bool {
        self.records.contains(&Record::Transferred)
    }

    fn has_called(&self) -> bool {
        self.records.contains(&Record::Called)
    }

    /// Why the run says nothing about the program, if it does not.
    pub(super) fn obstacle(&self) -> Option<String> {
        let refusal = self.records.iter().find_map(|record| match record {
            Record::Refusal(reason) => Some(reason.clone()),
            _ => None,
        });
        refusal.or_else(|| self.lack()).or_else(|| self.false_start().map(str::to_owned))
    }

    /// A program may do without a function that it looks for, so only a failure is put down to one.
    fn lack(&self) -> Option<String> {
        let has_finding = self.records.iter().any(|record| matches!(record, Record::Finding(_)));
        let name = missing_function(&self.output)
            .filter(|_| self.bad_ending().is_some() && !has_finding)?;
        Some(format!("the program needs {name}, a function that the stand-in does not have"))
    }

    fn false_start(&self) -> Option<&'static str> {
        let Ending::Exited(status) = self.ending else { return None };
        let could_not_start = CANNOT_START.contains(&status.code()?);
        if could_not_start && self.output.contains("undefined symbol") {
            Some("the program needs a function that the stand-in does not have")
        } else if could_not_start && !self.has_called() {
            Some("the program could not be started")
        } else if status.success() && !self.has_called() {
            Some(
                "the program never called the stand-in, so nothing was tested. Link it \
                     dynamically (nvcc needs `-cudart shared`), and keep its environment",
            )
        } else {
            None
        }
    }

    fn bad_ending(&self) -> Option<String> {
        match self.ending {
            Ending::OutOfTime(limit) => {
                Some(format!("it was killed at the time limit of {limit:?}"))
            }
            Ending::Exited(status) if status.success() => None,
            Ending::Exited(status) => Some(match status.signal() {
                Some(it) => format!(
                    "it was ended by signal {it} ({})",
                    signal_name(it).unwrap_or("unnamed")
                ),
                None => format!("it exited with status {}", status.code()?),
            }),
        }
    }

    /// Why it failed, and all that is known, unless it passed.
    pub(super) fn failure(&self) -> Option<String> {
        let findings = self.records.iter().filter_map(|record| match record {
            Record::Finding(finding) => Some(finding.as_str()),
            _ => None,
        });
        let findings: Vec<_> = findings.collect();
        let (headline, rest) = match findings.split_first() {
            Some((first, rest)) => {
                let ending = self.bad_ending().map(|ending| format!("\nThen {ending}."));
                (inert(first) + &ending.unwrap_or_default(), rest)
            }
            None => (self.bad_ending()?, &[][..]),
        };
        let parts = [
            Some(headline),
            (!self.has_called()).then(|| "It had not called the stand-in.".to_owned()),
            section("more findings", &abridged(rest)),
            self.output(),
            self.deeds(),
        ];
        Some(parts.into_iter().flatten().collect::<Vec<_>>().join("\n"))
    }

    pub(super) fn output(&self) -> Option<String> {
        section("its output", &self.output)
    }

    pub(super) fn deeds(&self) -> Option<String> {
        let deeds = self.records.iter().filter_map(|record| match record {
            Record::Deed(deed) => Some(deed.as_str()),
            _ => None,
        });
        section("what was done to it", &abridged(&deeds.collect::<Vec<_>>()))
    }
}
