//! Puts every mutant into one copy of the source, each behind a test of its name at run time
//! (mutant schemata), so that one build serves for all.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::mutant::{Edit, Mutant};

/// Every crate that has mutants depends on this one.
pub const SELECTOR_HOST: &str = "protocol/world/src/lib.rs";
const SELECTOR: &str = include_str!("selector.rs");

/// The original stays as the `else` branch, where other edits may nest in it. No line moves, so a
/// finding's source lines are those of the real source.
fn guard(text: &str, mut edits: Vec<(&str, &Edit)>) -> String {
    edits.sort_by_key(|(_, Edit { site, .. })| {
        (site.bytes.start, Reverse(site.bytes.end), !site.is_statement)
    });
    let (mut openings, mut closings) = (Vec::new(), Vec::new());
    for (name, Edit { site, becomes, .. }) in edits {
        let (open, close) = if site.is_statement { ("", "}") } else { ("(", "})") };
        let test = format!("warpcall_world::selector::is_on({name:?})");
        openings.push((site.bytes.start, format!("{open}if {test} {{ {becomes} }} else {{")));
        closings.push((site.bytes.end, close.to_owned()));
    }
    // At one position, inner guards close before outer ones, and all before the next opens.
    let mut insertions: Vec<_> = closings.into_iter().rev().chain(openings).collect();
    insertions.sort_by_key(|(at, _)| *at);
    let mut guarded = text.to_owned();
    insertions.iter().rev().for_each(|(at, code)| guarded.insert_str(*at, code));
    guarded
}

/// The files that differ in the scratch copy, by their paths from the root.
pub fn edited_files(
    workspace: &Path,
    mutants: &[Mutant],
) -> anyhow::Result<BTreeMap<PathBuf, String>> {
    let mut by_file = BTreeMap::from([(Path::new(SELECTOR_HOST), Vec::new())]);
    for mutant in mutants {
        for edit in &mutant.edits {
            by_file.entry(&edit.file).or_default().push((&*mutant.name, edit));
        }
    }
    let edit = |(file, edits): (&Path, _)| {
        let mut text = guard(&fs::read_to_string(workspace.join(file))?, edits);
        if file == Path::new(SELECTOR_HOST) {
            text += "extern crate self as warpcall_world;\n";
            text += &format!("pub mod selector {{\n{SELECTOR}}}\n");
        }
        Ok((file.to_owned(), text))
    };
    by_file.into_iter().map(edit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::locate;

    #[test]
    fn edits_nest_and_may_touch() {
        let text = "fn f() { a(b);c }";
        let syntax = syn::parse_file(text).unwrap();
        let edits = ["b", "c", "a(b)", "a(b);"].map(|find| Edit {
            file: PathBuf::new(),
            site: locate(&syntax, "f", find).unwrap(),
            becomes: "new".to_owned(),
        });
        let guarded = guard(text, ["1", "2", "3", "4"].into_iter().zip(&edits).collect());
        assert_eq!(
            guarded.replace("warpcall_world::selector::is_on", "").replace(" { new } else ", ""),
            r#"fn f() { if ("4"){(if ("3"){a((if ("1"){b}))});}if ("2"){c} }"#
        );
    }
}
