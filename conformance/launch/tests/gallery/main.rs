//! Realistic kernels pass, and a broken twin of each is caught where its source says.

#[expect(dead_code, reason = "the gallery has no transcripts")]
#[path = "../../../../sim/ptx/tests/kernels/corpus.rs"]
mod corpus;
mod exhibit;
mod hosts;
mod table;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use exhibit::{Exhibit, Version};
use warpcall_launch::{Discovery, Exploration, Explorer, Image, Plan, Request};

const SEEDS: u64 = 100;

fn folder() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/gallery"))
}

fn exhibits() -> Vec<Exhibit> {
    exhibit::exhibits(folder()).unwrap()
}

fn explore(exhibit: &Exhibit, version: Version) -> anyhow::Result<Exploration> {
    let name = &exhibit.kernel.name;
    let ptx = (exhibit.kernel.ptx(&exhibit.build(version)))
        .map_err(|_| anyhow!("its PTX is missing or stale: run `cargo xtask gallery build`"))?;
    let image = Image::from_ptx(&format!("{name}.ptx"), &ptx)?;
    let mut explorer = Explorer::new().seeds(SEEDS).shrinking(0);
    if let Some(host) = hosts::named(name) {
        return Ok(explorer.explore_program(move |gpu| host(gpu, &image, version))?);
    }
    let mut request = Request::default();
    for &[flag, value] in exhibit.kernel.setting("launch").as_chunks().0 {
        match flag {
            "--grid" => request.grid = Some([value.parse()?, 1, 1]),
            "--block" => request.block = Some([value.parse()?, 1, 1]),
            "--arg" => request.arguments.push(value.into()),
            "--host-kernel" => request.host_kernels.push(value.into()),
            "--resident-blocks" => explorer = explorer.resident_blocks(value.parse()?),
            _ => bail!("a launch has no {flag}"),
        }
    }
    Ok(explorer.explore(&Plan::new(image, &request)?)?)
}

/// Each line that ends in `// party A` or the like, as a report spells it, with its letter.
fn marked_lines<'a>(file: &str, text: &'a str) -> Vec<(String, &'a str)> {
    let marks = text.lines().zip(1..).filter_map(|(line, number)| {
        Some((format!("{file}:{number}"), line.split_once("// party ")?.1))
    });
    marks.collect()
}

/// The report's lines are marked ones, with one for each party. A party may have several.
fn check_lines(exhibit: &Exhibit, found: &Discovery) -> anyhow::Result<()> {
    let name = &exhibit.kernel.name;
    let mut marks = marked_lines(&format!("{name}.cu"), &exhibit.kernel.source);
    let in_hosts = marked_lines("hosts.rs", include_str!("hosts.rs"));
    marks.extend(in_hosts.into_iter().filter(|(_, party)| party == name));
    let mut unnamed: BTreeSet<_> = marks.iter().map(|(_, party)| party).collect();
    ensure!(!unnamed.is_empty(), "no line is marked as a party");
    for line in found.lines.iter().filter_map(|line| line.rsplit('/').next()) {
        let mark = marks.iter().find(|(marked, _)| marked == line);
        unnamed.remove(&mark.with_context(|| format!("{line} is not marked as a party"))?.1);
    }
    ensure!(unnamed.is_empty(), "the report leaves out {unnamed:?}");
    Ok(())
}

fn check_report(exhibit: &Exhibit, found: &Discovery) -> anyhow::Result<()> {
    let (kind, missing) = (exhibit.text("finding"), exhibit.text("missing"));
    ensure!(found.kind.to_string() == kind, "it should be a {kind}");
    let says_it = missing.is_empty() || found.message.contains(&format!("missing: {missing}"));
    ensure!(says_it, "it should say that what is missing is {missing}");
    check_lines(exhibit, found)
}

fn catch(exhibit: &Exhibit) -> anyhow::Result<Discovery> {
    let found = explore(exhibit, Version::Broken)?.failures().next().cloned();
    let found = found.with_context(|| format!("{SEEDS} seeds miss it"))?;
    check_report(exhibit, &found).map_err(|error| anyhow!("{error}\n{found}"))?;
    Ok(found)
}

/// Fails with all the failures.
fn for_all<T>(exhibits: &[Exhibit], check: impl Fn(&Exhibit) -> anyhow::Result<T>) -> Vec<T> {
    let (mut results, mut failures) = (Vec::new(), Vec::new());
    for exhibit in exhibits {
        match check(exhibit) {
            Ok(result) => results.push(result),
            Err(error) => failures.push(format!("{}: {error:#}", exhibit.kernel.name)),
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n\n"));
    results
}

#[test]
fn every_right_kernel_passes() {
    for_all(&exhibits(), |exhibit| {
        let exploration = explore(exhibit, Version::Right)?;
        ensure!(exploration.passed() && exploration.schedules == SEEDS, "{exploration}");
        Ok(())
    });
}

#[test]
fn every_twin_is_caught_at_its_lines() {
    for_all(&exhibits(), catch);
}

#[test]
fn the_manual_has_what_the_simulator_and_the_gpu_found() {
    let rows = for_all(&exhibits(), |exhibit| table::Row::new(exhibit, &catch(exhibit)?));
    table::check_or_rewrite(&rows);
}

#[test]
fn no_file_outlives_its_source() {
    let files_of = |exhibit: &Exhibit| {
        let [right, broken] = Version::BOTH.map(|it| exhibit.kernel.ptx_path(&exhibit.build(it)));
        [right, broken, exhibit.kernel.recording_path()]
    };
    let wanted: BTreeSet<_> = exhibits().iter().flat_map(files_of).collect();
    for entry in ["built", "recorded"].iter().flat_map(|it| folder().join(it).read_dir().unwrap()) {
        let path = entry.unwrap().path();
        assert!(wanted.contains(&path), "no source makes {}", path.display());
    }
}
