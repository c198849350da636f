//! Small tests in the dialect, and what their runs must show.

mod barriers;
mod folders;
mod model;
mod scoring;
mod syntax;

use warpcall_litmus::{Observations, Test};

const SEEDS: u64 = 1500;

/// A test with a column for each thread. A thread is its place, such as `cta 0,gpu 0`, and its cells
/// with `;` between them. The heading is line 2, and the first cells are line 3.
fn text(threads: &[(&str, &str)], clause: &str) -> String {
    let heading = threads.iter().enumerate().map(|(index, (place, _))| format!("P{index}@{place}"));
    let mut rows = vec![heading.collect::<Vec<_>>().join(" | ")];
    let length = threads.iter().map(|(_, code)| code.split(';').count()).max().unwrap();
    for row in 0..length {
        let cells = threads.iter().map(|(_, code)| code.split(';').nth(row).unwrap_or("").trim());
        rows.push(cells.collect::<Vec<_>>().join(" | "));
    }
    format!("PTX own {{ }}\n{} ;\n{clause}\n", rows.join(" ;\n"))
}

const HOME: &str = "cta 0,gpu 0";
const NEXT_BLOCK: &str = "cta 1,gpu 0";
const THIRD_BLOCK: &str = "cta 2,gpu 0";
const NEXT_GPU: &str = "cta 0,gpu 1";

#[track_caller]
fn parse(text: &str) -> Test {
    Test::parse("own.litmus", text).unwrap()
}

#[track_caller]
fn observe(threads: &[(&str, &str)], condition: &str) -> Observations {
    parse(&text(threads, &format!("exists ({condition})"))).observe(SEEDS).unwrap()
}

/// Whether some run ends in `condition`. Every run must end.
#[track_caller]
fn reaches(threads: &[(&str, &str)], condition: &str) -> bool {
    let seen = observe(threads, condition);
    assert_eq!(seen.hangs.runs, 0);
    seen.satisfied.runs > 0
}
