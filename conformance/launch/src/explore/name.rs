//! What a finding is called, so that it can be told from others and waived.

use warpcall_sim::Finding;

use crate::Kind;

/// As in `race/queue.cu@12/queue.cu@30`: the kind, and the first two of its lines in their order.
pub(super) fn name_of(finding: &Finding) -> String {
    let mut lines: Vec<_> = finding.lines.iter().map(|line| split(line)).collect();
    lines.sort();
    let kind = Kind::of(finding).unwrap_or(Kind::Fault).to_string();
    lines.iter().take(2).fold(kind, |name, (file, line)| format!("{name}/{file}@{line}"))
}

/// The file's name, with nothing that a shell, a glob or an expectations file would act on.
fn split(line: &str) -> (String, u32) {
    let (path, number) = line.rsplit_once(':').unwrap_or((line, ""));
    let file = path.rsplit('/').next().unwrap_or(path);
    let is_special = |it: char| !it.is_alphanumeric() && !matches!(it, '.' | '-');
    (file.replace(is_special, "_"), number.parse().unwrap_or(0))
}
