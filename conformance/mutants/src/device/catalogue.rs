//! Reading the defects that are written out as edits to a header's text.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use serde::Deserialize;

use super::Patch;
use crate::mutant::Mutant;

const TEXT: &str = include_str!("../../device/catalogue.toml");

pub(super) struct Catalogue {
    pub(super) mutants: Vec<Mutant>,
    /// The weakened fences that change nothing, and why not.
    pub(super) equivalent: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Page {
    mutant: Vec<Entry>,
    equivalent: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: String,
    defect: String,
    header: String,
    edit: Vec<WrittenEdit>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenEdit {
    find: String,
    becomes: String,
}

impl Entry {
    fn resolve(self) -> anyhow::Result<Mutant> {
        let Self { name, defect, header, edit } = self;
        let mut patch = Patch::of(&header)?;
        for WrittenEdit { find, becomes } in edit {
            let found: Vec<_> = patch.text.match_indices(&find).map(|(at, _)| at).collect();
            ensure!(found.len() == 1, "{name}: {header} has {find:?} {} times", found.len());
            patch.edits.push((found[0]..found[0] + find.len(), becomes));
        }
        Ok(patch.into_mutant(name, defect))
    }
}

pub(super) fn load() -> anyhow::Result<Catalogue> {
    let Page { mutant, equivalent } = toml::from_str(TEXT).context("in device/catalogue.toml")?;
    let mutants = mutant.into_iter().map(Entry::resolve).collect::<Result<_, _>>()?;
    Ok(Catalogue { mutants, equivalent })
}
