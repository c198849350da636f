//! Reading the published defects, which are written out as edits in TOML files.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, ensure};
use serde::Deserialize;
use walkdir::WalkDir;

use crate::mutant::{Edit, Kind, Mutant};
use crate::source::{self, Sources};

pub const FOLDER: &str = "conformance/mutants/catalogue";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Page {
    mutant: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: String,
    defect: String,
    /// Only for one that lifts a permission or a confinement.
    harmless_because: Option<String>,
    edit: Vec<WrittenEdit>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenEdit {
    file: PathBuf,
    function: String,
    find: String,
    becomes: String,
}

impl WrittenEdit {
    fn resolve(&self, sources: &mut Sources) -> anyhow::Result<Edit> {
        let is_plain = self.file.components().all(|part| matches!(part, Component::Normal(_)));
        // The cases and checkers are the judge, so they are never edited.
        ensure!(is_plain && self.file.starts_with("protocol"), "the file is not under protocol/");
        let site = source::locate(sources.parse(&self.file)?, &self.function, &self.find)?;
        Ok(Edit { file: self.file.clone(), site, becomes: source::on_one_line(&self.becomes)? })
    }
}

impl Entry {
    fn resolve(self, sources: &mut Sources) -> anyhow::Result<Mutant> {
        let Self { name, defect, harmless_because, edit } = self;
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_/".contains(&byte);
        ensure!(
            !name.is_empty() && name.bytes().all(is_allowed),
            "the name {name:?} must be made of letters, digits, _ and /"
        );
        ensure!(!edit.is_empty(), "{name} has no edit");
        let edits = edit.iter().map(|edit| {
            edit.resolve(sources)
                .with_context(|| format!("{name} does not apply to {}", edit.file.display()))
        });
        let edits = edits.collect::<anyhow::Result<_>>()?;
        let kind = if harmless_because.is_some() { Kind::LiftsTrust } else { Kind::Ordinary };
        Ok(Mutant { name, defect, edits, kind })
    }
}

fn read_page(text: &str, sources: &mut Sources) -> anyhow::Result<Vec<Mutant>> {
    toml::from_str::<Page>(text)?.mutant.into_iter().map(|entry| entry.resolve(sources)).collect()
}

pub fn load(folder: &Path, sources: &mut Sources) -> anyhow::Result<Vec<Mutant>> {
    let mut mutants = Vec::new();
    for page in WalkDir::new(folder).sort_by_file_name() {
        let page = page?.into_path();
        if page.extension().is_some_and(|extension| extension == "toml") {
            let mut read = || read_page(&fs::read_to_string(&page)?, sources);
            mutants.extend(read().with_context(|| format!("in {}", page.display()))?);
        }
    }
    Ok(mutants)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(name: &str, file: &str) -> String {
        let page = format!(
            "[[mutant]]\nname = '{name}'\ndefect = ''\n[[mutant.edit]]\nfile = '{file}'\n\
             function = 'poll'\nfind = 'gone()'\nbecomes = ''"
        );
        let read = read_page(&page, &mut Sources::new(crate::workspace()));
        format!("{:#}", read.err().expect("it is refused"))
    }

    #[test]
    fn a_bad_entry_is_named_with_its_fault() {
        assert_eq!(
            refusal("a/b", "protocol/server/src/driver.rs"),
            "a/b does not apply to protocol/server/src/driver.rs: `gone()` is in `poll` 0 times, not once"
        );
        for file in ["/x.rs", "protocol/../x.rs", "conformance/suite/src/lib.rs"] {
            assert!(refusal("a/b", file).ends_with("not under protocol/"), "{file}");
        }
        assert!(refusal("a b", "protocol/x.rs").contains("must be made of"));
    }
}
