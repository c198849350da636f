//! `cargo xtask gallery`. `docs/gallery.md` is the manual.

#[path = "../../../conformance/launch/tests/gallery/exhibit.rs"]
mod exhibit;
mod record;

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread;

use anyhow::ensure;
use exhibit::{Exhibit, REWRITE_VARIABLE, Version};

use crate::{cargo, corpus, execute, workspace};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    action: Action,
    /// Which kernels, such as `spin_lock`. Without any, all.
    kernels: Vec<String>,
    /// The gallery, if it is not in this workspace's conformance/launch/tests/gallery.
    #[arg(long, value_name = "DIR")]
    folder: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    /// Compiles each kernel and its twin to PTX, with the toolkits in $CUDA12_HOME and $CUDA13_HOME
    Build,
    /// Runs them on a GPU, plainly and under compute-sanitizer, with $NVCC or the nvcc on the path
    Record,
    /// Explores them all, and rewrites the table in docs/gallery.md
    Table,
}

pub(crate) fn run(arguments: &Arguments) -> anyhow::Result<()> {
    let own = workspace().join("conformance/launch/tests/gallery");
    let folder = arguments.folder.as_deref().unwrap_or(&own);
    let (all, names) = (exhibit::exhibits(folder)?, &arguments.kernels);
    let exhibits = corpus::named(all, |it| &it.kernel.name, names, "gallery")?;
    match arguments.action {
        Action::Build => in_parallel(&exhibits, |exhibit| rebuild(exhibit, folder)),
        Action::Record => record::record(&exhibits, folder),
        Action::Table => {
            let is_whole = names.is_empty() && arguments.folder.is_none();
            ensure!(is_whole, "the table is of this workspace's whole gallery");
            let mut test = cargo(&["test", "--package", "warpcall-launch", "--test", "gallery"]);
            execute(test.env(REWRITE_VARIABLE, "1"))
        }
    }
}

fn rebuild(exhibit: &Exhibit, folder: &Path) -> anyhow::Result<()> {
    let builds = Version::BOTH.map(|version| exhibit.build(version));
    let mut stale = builds.iter().filter(|build| exhibit.kernel.ptx(build).is_err());
    stale.try_for_each(|build| corpus::rebuild(&exhibit.kernel, folder, build))
}

/// A thread for each core. One job's failure does not keep the others from being done.
fn in_parallel<T: Sync>(
    jobs: &[T],
    work: impl Fn(&T) -> anyhow::Result<()> + Sync,
) -> anyhow::Result<()> {
    let (left, failures) = (Mutex::new(jobs.iter()), Mutex::new(Vec::new()));
    let next = || left.lock().expect("nothing panics under the lock").next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, NonZero::get) {
            scope.spawn(|| {
                for error in std::iter::from_fn(next).filter_map(|job| work(job).err()) {
                    failures.lock().expect("as above").push(format!("{error:#}"));
                }
            });
        }
    });
    let failures = failures.into_inner()?;
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}
