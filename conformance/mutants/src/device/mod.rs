//! Mutants of the CUDA headers. They are compiled ahead of time, and run in the simulator.

mod builds;
mod catalogue;
mod fences;
mod hunt;
mod trials;

use std::ops::Range;

use anyhow::Context;
use warpcall_cuda::HEADERS;

pub use self::builds::compile;
pub use self::hunt::{Hunter, TRIAL_PREFIX};
use crate::mutant::{Kind, Mutant};

/// What a mutant changes in one header. No line moves.
#[derive(PartialEq, Eq)]
pub struct Patch {
    /// Its path on the include path.
    header: &'static str,
    text: &'static str,
    /// Bytes of `text`, and what takes their place.
    edits: Vec<(Range<usize>, String)>,
}

impl Patch {
    fn of(file: &str) -> anyhow::Result<Self> {
        let found = HEADERS.iter().find(|(path, _)| path.strip_prefix("warpcall/") == Some(file));
        let &(header, text) = found.with_context(|| format!("there is no header {file:?}"))?;
        Ok(Self { header, text, edits: Vec::new() })
    }

    fn file(&self) -> &'static str {
        self.header.trim_start_matches("warpcall/")
    }

    /// The lines on which its edits start.
    fn lines(&self) -> impl Iterator<Item = usize> {
        self.edits.iter().map(|(range, _)| 1 + self.text[..range.start].matches('\n').count())
    }

    fn apply(&self) -> String {
        let (mut text, mut edits) = (self.text.to_owned(), Vec::from_iter(&self.edits));
        edits.sort_by_key(|(range, _)| range.start);
        edits.iter().rev().for_each(|(range, becomes)| text.replace_range(range.clone(), becomes));
        text
    }

    fn into_mutant(self, name: String, defect: String) -> Mutant {
        Mutant { name, defect, edits: Vec::new(), kind: Kind::Device(self) }
    }
}

/// The catalogue's, and then the weakened fences.
pub fn all() -> anyhow::Result<Vec<Mutant>> {
    let catalogue = catalogue::load()?;
    let mut fences = fences::weaken_all()?;
    for (name, reason) in catalogue.equivalent {
        let mutant = fences.iter_mut().find(|mutant| mutant.name == name);
        mutant.with_context(|| format!("{name} is excused, but is no mutant"))?.kind =
            Kind::ChangesNothing(reason);
    }
    Ok(catalogue.mutants.into_iter().chain(fences).collect())
}

/// Those of `mutants` that are to be compiled and run, by name.
fn patches(mutants: &[Mutant]) -> impl Iterator<Item = (&str, &Patch)> {
    mutants.iter().filter_map(|mutant| Some((&*mutant.name, mutant.patch()?)))
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use super::*;

    #[test]
    fn every_edit_changes_its_header_and_moves_no_line() {
        for (name, patch) in patches(&all().unwrap()) {
            let edited = patch.apply();
            assert_ne!(edited, patch.text, "{name}");
            assert_eq!(edited.lines().count(), patch.text.lines().count(), "{name}");
        }
    }

    #[test]
    fn the_control_passes_and_every_mutant_is_caught() {
        let mutants = all().unwrap();
        let (hunter, patches) = (Hunter::new(&mutants).unwrap(), Vec::from_iter(patches(&mutants)));
        assert!(patches.len() >= 60, "{}", patches.len());
        let survives = |&(name, patch): &(&str, &Patch)| {
            hunter.hunt(name, patch).unwrap().catch.is_none().then(|| name.to_owned())
        };
        assert_eq!(patches.par_iter().filter_map(survives).collect::<Vec<_>>(), [""; 0]);
    }

    #[test]
    fn a_finding_names_the_headers_line_and_shrinks_to_a_file_that_replays() {
        let (mutants, name) = (all().unwrap(), "device/ports/flip/release_to_relaxed");
        let (_, patch) = patches(&mutants).find(|(known, _)| *known == name).unwrap();
        let hunter = Hunter::new(&mutants).unwrap();
        let catch = hunter.hunt(name, patch).unwrap().catch.unwrap();
        assert!(catch.finding.kind == "race" && catch.finding.message.contains("(ports.cuh:"));
        let shrunk = hunter.shrink(name, &catch).unwrap().unwrap();
        assert!(shrunk.replays && shrunk.warps == 1 && shrunk.steps <= 30);
    }
}
