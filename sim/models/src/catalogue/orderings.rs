//! Every acquire and release in the wire is reached by a model, and needed by one.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use warpcall_world::Order;

use super::{Method, Scenario, loom};
use crate::defect::{Defect, Harm};
use crate::{Depth, Reason};

type Site = &'static Location<'static>;

/// How many lines after the start of its call an ordering may be written.
const CALL_LINES_MAX: u32 = 3;

fn ordered_sites(scenario: &Scenario) -> BTreeSet<Site> {
    let sites = Arc::new(Mutex::new(BTreeSet::new()));
    let seen = sites.clone();
    let watch = Defect::Memory(Arc::new(move |access| {
        if access.order != Order::Relaxed {
            seen.lock().unwrap().insert(access.site);
        }
        None
    }));
    scenario.explore_with(Method::Loom(Depth::preemptions(0)), Some(watch)).unwrap();
    sites.lock().unwrap().clone()
}

/// Each line of code under `folder` that names an ordering other than relaxed.
fn written_orderings(folder: &Path) -> Vec<(PathBuf, u32)> {
    let of_entry = |path: PathBuf| {
        if path.is_dir() {
            return written_orderings(&path);
        }
        let names_one = |line: &str| {
            let code = line.split("//").next().unwrap_or_default();
            code.contains("Order::Acq") || code.contains("Order::Release")
        };
        let source = fs::read_to_string(&path).unwrap();
        let lines = (1..).zip(source.lines()).filter(|(_, line)| names_one(line));
        lines.map(|(number, _)| (path.clone(), number)).collect()
    };
    fs::read_dir(folder).unwrap().flat_map(|entry| of_entry(entry.unwrap().path())).collect()
}

#[test]
fn relaxing_any_one_ordering_of_the_wire_is_rejected() {
    let scenarios = loom();
    let mut users = BTreeMap::<Site, Vec<&Scenario>>::new();
    for scenario in &scenarios {
        for site in ordered_sites(scenario) {
            users.entry(site).or_default().push(scenario);
        }
    }

    let written =
        written_orderings(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../protocol/wire/src"));
    assert!(!written.is_empty());
    for (path, line) in written {
        let is_here = |site: &Site| {
            path.ends_with(site.file())
                && (site.line()..=site.line() + CALL_LINES_MAX).contains(&line)
        };
        assert!(users.keys().any(is_here), "no model reaches {}:{line}", path.display());
    }

    for (site, scenarios) in users {
        let relax =
            Defect::Memory(Arc::new(move |access| (access.site == site).then_some(Harm::Relaxed)));
        // Shallow first, since a model that does not need the ordering runs to its end.
        let shallow =
            scenarios.iter().map(|scenario| (scenario, Method::Loom(Depth::preemptions(1))));
        let mut attempts =
            shallow.chain(scenarios.iter().map(|scenario| (scenario, scenario.method)));
        let found = attempts.find_map(|(scenario, method)| {
            Some((&scenario.name, scenario.explore_with(method, Some(relax.clone())).err()?))
        });
        let (name, rejected) =
            found.unwrap_or_else(|| panic!("no model needs the ordering at {site}"));
        assert!(matches!(rejected.reason, Reason::Race | Reason::Mismatch), "{site}: {rejected}");
        println!("{site}: {name}");
    }
}
