//! The table of which method catches which mutants, in Markdown.

use std::collections::BTreeMap;

use crate::methods::{Method, Verdict};
use crate::report::Row;

/// A weakened ordering goes by what was weakened, and any other mutant by its protocol and topic.
fn group(name: &str) -> String {
    let parts: Vec<_> = name.split('/').collect();
    match parts[..] {
        ["ordering", .., change] if change.starts_with("no_barrier") => "Barriers".to_owned(),
        ["ordering", .., change] if change.contains("device") => "Scopes".to_owned(),
        ["ordering", ..] => "Acquires and releases".to_owned(),
        _ => format!("`{}`", parts[..parts.len().min(2)].join("/")),
    }
}

fn line(title: &str, rows: &[&Row]) -> String {
    let caught = rows.iter().filter(|row| row.caught).count();
    let cell = |method| {
        let verdicts = || rows.iter().filter_map(|row| row.methods.as_ref()?.get(&method));
        if verdicts().all(|verdict| matches!(verdict, Verdict::NotReached | Verdict::NotTried)) {
            return "-".to_owned();
        }
        verdicts().filter(|verdict| matches!(verdict, Verdict::Caught(_))).count().to_string()
    };
    format!("| {title} | {} | {caught} | {} |\n", rows.len(), Method::ALL.map(cell).join(" | "))
}

pub fn markdown(rows: &[Row]) -> String {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    rows.iter().for_each(|row| groups.entry(group(&row.name)).or_default().push(row));
    let methods = Method::ALL.map(Method::name).join(" | ");
    let mut table = format!("| Mutants | Count | cases | {methods} |\n|---|--:|--:|--:|--:|--:|\n");
    table.extend(groups.iter().map(|(title, rows)| line(title, rows)));
    table + &line("All", &rows.iter().collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cases::Hunt;
    use crate::mutant::{Kind, Mutant};

    fn survivor(name: &str, verdicts: [Verdict; 3]) -> Row {
        let (name, defect) = (name.to_owned(), String::new());
        let mutant = Mutant { name, defect, edits: Vec::new(), kind: Kind::Ordinary };
        let methods = Method::ALL.into_iter().zip(verdicts).collect();
        Row::new(&mutant, Hunt::default(), Some(methods), None)
    }

    #[test]
    fn a_miss_is_told_from_code_that_was_never_run() {
        use Verdict::{Caught, Missed, NotReached, NotTried};
        let rows = [
            survivor("ring/ls/a", [NotReached, Missed, Caught(String::new())]),
            survivor("ring/ls/b", [NotReached, NotReached, Missed]),
            survivor("ordering/m/f/device_to_block_2", [NotTried, NotTried, Caught(String::new())]),
        ];
        assert_eq!(
            markdown(&rows).lines().skip(2).collect::<Vec<_>>(),
            [
                "| Scopes | 1 | 0 | - | - | 1 |",
                "| `ring/ls` | 2 | 0 | - | 0 | 1 |",
                "| All | 3 | 0 | - | 0 | 2 |"
            ]
        );
    }
}
