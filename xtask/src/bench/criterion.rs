//! Running a criterion benchmark, and reading the samples that it saves.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Stdio;

use anyhow::Context;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use warpcall_benches::Figure;

use crate::{cargo, execute};

#[derive(Deserialize)]
struct Benchmark {
    full_id: String,
    /// One entry: what is counted, and how much of it one iteration does.
    throughput: BTreeMap<String, f64>,
}

#[derive(Deserialize)]
struct Sample {
    iters: Vec<f64>,
    /// In nanoseconds.
    times: Vec<f64>,
}

/// Each benchmark's throughput in a second, by its id.
pub struct Results(BTreeMap<String, Figure>);

fn read<T: DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    serde_json::from_slice(&fs::read(path)?).with_context(|| format!("cannot read {path:?}"))
}

impl Results {
    /// Runs those benchmarks of one target whose ids match `filter`.
    pub fn measure(
        workspace: &Path,
        target: &str,
        filter: &str,
        peers: &Path,
    ) -> anyhow::Result<Self> {
        let home = tempfile::tempdir()?;
        let mut bench = cargo(&[
            "bench",
            "--quiet",
            "--package",
            "warpcall-benches",
            "--bench",
            target,
            "--",
            "--quiet",
            filter,
        ]);
        bench
            .current_dir(workspace)
            .env("CRITERION_HOME", home.path())
            .env("WARPCALL_PEERS", peers);
        execute(bench.stdout(Stdio::null()))?;
        let mut results = Self(BTreeMap::new());
        results.collect(home.path()).map(|()| results)
    }

    fn collect(&mut self, folder: &Path) -> anyhow::Result<()> {
        let newest = folder.join("new");
        if !newest.is_dir() {
            let mut folders =
                fs::read_dir(folder)?.flatten().map(|it| it.path()).filter(|it| it.is_dir());
            return folders.try_for_each(|folder| self.collect(&folder));
        }
        let Benchmark { full_id, throughput } = read(&newest.join("benchmark.json"))?;
        let (Sample { iters, times }, work) =
            (read(&newest.join("sample.json"))?, throughput.values().sum::<f64>());
        let rates =
            iters.iter().zip(times).map(|(iterations, time)| 1e9 * work * iterations / time);
        self.0.extend(Figure::of(rates).map(|figure| (full_id, figure)));
        Ok(())
    }

    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn rate(&self, id: &str) -> anyhow::Result<Figure> {
        self.0.get(id).copied().with_context(|| format!("criterion left no result for {id}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_is_the_work_of_a_samples_iterations_over_its_time() {
        let home = tempfile::tempdir().unwrap();
        let newest = home.path().join("stream/ours/new");
        fs::create_dir_all(&newest).unwrap();
        let benchmark = r#"{"full_id": "stream/ours", "throughput": {"Bytes": 100}}"#;
        fs::write(newest.join("benchmark.json"), benchmark).unwrap();
        fs::write(newest.join("sample.json"), r#"{"iters": [1, 2, 4], "times": [1e9, 1e9, 1e9]}"#)
            .unwrap();
        let mut results = Results(BTreeMap::new());
        results.collect(home.path()).unwrap();
        assert_eq!(results.rate("stream/ours").unwrap().median, 200.0);
        assert!(results.rate("stream/theirs").is_err());
    }
}
