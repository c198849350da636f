//! What a mutant is, and the list of all of them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::ensure;

use crate::device::Patch;
use crate::source::{Site, Sources};
use crate::{catalogue, device, orderings};

/// One deliberate defect.
pub struct Mutant {
    pub name: String,
    /// What is wrong, in a sentence.
    pub defect: String,
    pub edits: Vec<Edit>,
    pub kind: Kind,
}

#[derive(PartialEq, Eq)]
pub enum Kind {
    Ordinary,
    /// It lifts a permission or a confinement. That is harmless with what the cases ask for, so it
    /// is given to nothing else, least of all to the fuzzer.
    LiftsTrust,
    /// It narrows a scope that a device names.
    NarrowsScope,
    /// No program can tell it from the real code, for this reason.
    ChangesNothing(String),
    /// It is in the CUDA headers, and has no edits to the Rust.
    Device(Patch),
}

impl Mutant {
    pub fn patch(&self) -> Option<&Patch> {
        if let Kind::Device(patch) = &self.kind { Some(patch) } else { None }
    }

    /// Why it changes nothing, if that is so.
    pub fn excuse(&self) -> Option<&str> {
        if let Kind::ChangesNothing(reason) = &self.kind { Some(reason) } else { None }
    }
}

/// A piece of source, and what runs in its place.
pub struct Edit {
    /// From the workspace's root.
    pub file: PathBuf,
    pub site: Site,
    /// The inside of a block, on one line.
    pub becomes: String,
}

/// The catalogue's mutants, the weakened orderings, and then those of the headers.
pub fn all(workspace: &Path) -> anyhow::Result<Vec<Mutant>> {
    let mut sources = Sources::new(workspace);
    let mut mutants = catalogue::load(&workspace.join(catalogue::FOLDER), &mut sources)?;
    mutants.extend(orderings::weaken_all(workspace, &mut sources)?);
    mutants.extend(device::all()?);
    let mut names = BTreeSet::new();
    for Mutant { name, .. } in &mutants {
        ensure!(names.insert(name), "two mutants are named {name:?}");
    }
    Ok(mutants)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{schemata, workspace};

    #[test]
    fn every_edit_still_applies_and_leaves_rust_on_the_same_lines() {
        let mutants = all(workspace()).unwrap();
        let published = mutants.iter().filter(|mutant| {
            !["ordering/", "device/"].iter().any(|it| mutant.name.starts_with(it))
        });
        assert!(published.count() >= 60);
        for (file, edited) in schemata::edited_files(workspace(), &mutants).unwrap() {
            syn::parse_file(&edited).unwrap_or_else(|error| panic!("{file:?}: {error}"));
            let original = std::fs::read_to_string(workspace().join(&file)).unwrap();
            if file != Path::new(schemata::SELECTOR_HOST) {
                assert_eq!(edited.lines().count(), original.lines().count(), "{file:?}");
            }
        }
    }
}
