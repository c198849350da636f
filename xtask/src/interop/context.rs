//! What a check is handed. Nothing is fetched or built until a check asks for it.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context as _, bail};

use super::apt::Apt;
use super::process::Run;
use super::programs::{self, Packages};
use super::sources::{self, Checkout};
use super::{Arguments, Missing, cache, say};

pub struct Context {
    work: PathBuf,
    checkouts: Vec<Checkout>,
    quick: bool,
    ignore_installed: bool,
    /// Failures too, so that a download is tried once in a run, not once for each check.
    provided: Mutex<BTreeMap<String, Result<PathBuf, Missing>>>,
}

impl Context {
    pub(super) fn new(arguments: &Arguments) -> anyhow::Result<Self> {
        Ok(Self {
            work: crate::target_folder()?.join("interop"),
            checkouts: Checkout::open_all(&arguments.llvm_src)?,
            quick: arguments.quick,
            ignore_installed: arguments.ignore_installed,
            provided: Mutex::default(),
        })
    }

    /// The root of the sources of release 19, 22 or 23, which holds `libc`, `offload` and `cmake`.
    /// It may be somebody's checkout, so it is only for reading.
    pub fn source(&self, release: u32) -> anyhow::Result<PathBuf> {
        if self.quick {
            bail!("a quick check may not use LLVM's sources");
        }
        self.once(&format!("source {release}"), || {
            let tree = match self.checkouts.iter().find(|tree| tree.release() == release) {
                Some(checkout) => checkout.clone(),
                None => sources::fetch(&self.work, release)?,
            };
            say(&format!("using    {tree}"));
            Ok(tree.root)
        })
    }

    /// `lz4`, `zstd`, or an LLVM program by Debian's name for it, such as `clang++-22`.
    pub fn program(&self, name: &str) -> anyhow::Result<Command> {
        if let Some(path) = programs::on_path(name.as_ref()).filter(|_| !self.ignore_installed) {
            return Ok(Command::new(path));
        }
        programs::unpacked(&self.unpack(&Packages::of_program(name))?, name)
    }

    /// The folder whose `include` and `lib` hold LLVM 19's packaged server.
    pub fn packaged_server(&self) -> anyhow::Result<PathBuf> {
        const PREFIX: &str = "usr/lib/llvm-19";
        let installed = Path::new("/").join(PREFIX);
        if installed.join("lib/libllvmlibc_rpc_server.a").exists() && !self.ignore_installed {
            return Ok(installed);
        }
        Ok(self.unpack(&Packages::one("libllvmlibc-19-dev"))?.join(PREFIX))
    }

    /// `$CC`, or `cc`.
    pub fn cc(&self) -> anyhow::Result<Command> {
        programs::of_system("CC", "cc", "gcc")
    }

    /// `$CXX`, or `c++`.
    pub fn cxx(&self) -> anyhow::Result<Command> {
        programs::of_system("CXX", "c++", "g++")
    }

    /// `$PYTHON`, or `python3`.
    pub fn python(&self) -> anyhow::Result<Command> {
        let mut python = programs::of_system("PYTHON", "python3", "python3")?;
        // It would leave `__pycache__` folders in a checkout.
        python.env("PYTHONDONTWRITEBYTECODE", "1");
        Ok(python)
    }

    /// The same, able to import PyYAML.
    pub fn python_with_yaml(&self) -> anyhow::Result<Command> {
        let mut python = self.python()?;
        if self.ignore_installed
            || self.python()?.args(["-c", "import yaml"]).succeed_within(60).is_err()
        {
            let root = self.unpack(&Packages::one("python3-yaml"))?;
            python.env("PYTHONPATH", root.join("usr/lib/python3/dist-packages"));
        }
        Ok(python)
    }

    /// This program, for `conformance`, `run` and `explore`.
    pub fn xtask(&self) -> anyhow::Result<Command> {
        Ok(Command::new(env::current_exe().context("cannot find this program")?))
    }

    /// A folder that `build` has filled, now or in an earlier run. It is built again when
    /// `recipe` or one of the files and folders in `inputs` differs. A good recipe is the calling
    /// file's own text, and a source tree that is used belongs in `inputs`.
    pub fn cached(
        &self,
        name: &str,
        recipe: &str,
        inputs: &[&Path],
        build: impl FnOnce(&Path) -> anyhow::Result<()>,
    ) -> anyhow::Result<PathBuf> {
        let tools = (["CC", "CXX"].map(env::var_os), self.ignore_installed);
        let key = cache::fingerprint(&format!("{recipe}{tools:?}"), inputs)?;
        cache::filled(&self.work.join(format!("builds/{name}-{key:016x}")), build)
    }

    /// Copies what was built to a place in the work folder that users can be told, and returns that.
    pub fn publish(&self, file: &Path, place: &str) -> anyhow::Result<PathBuf> {
        let path = self.work.join(place);
        let folder = path.parent().context("a place has a folder")?;
        std::fs::create_dir_all(folder)?;
        // By a rename, since an earlier copy may be running.
        let copy = tempfile::NamedTempFile::new_in(folder)?.into_temp_path();
        std::fs::copy(file, &copy)?;
        copy.persist(&path)?;
        Ok(path)
    }

    /// The same for a folder, by a link.
    pub fn publish_folder(&self, folder: &Path, place: &str) -> anyhow::Result<()> {
        let path = self.work.join(place);
        let _lock = cache::lock(&path)?;
        _ = std::fs::remove_file(&path);
        std::os::unix::fs::symlink(folder, &path).with_context(|| format!("cannot make {path:?}"))
    }

    /// An empty folder, which goes when the value does.
    pub fn scratch(&self) -> anyhow::Result<tempfile::TempDir> {
        tempfile::tempdir().context("cannot make a temporary folder")
    }

    fn unpack(&self, packages: &Packages) -> anyhow::Result<PathBuf> {
        self.once(&packages.folder, || {
            let folder = self.work.join("packages").join(&packages.folder);
            let names = packages.names.join(" ");
            cache::filled(&folder, |root| {
                say(&format!("fetching {names}"));
                Apt::for_binaries(&self.work)?.unpack(&packages.names, root)
            })
            .with_context(|| format!("install {names}, which could not be fetched"))
        })
    }

    fn once(
        &self,
        what: &str,
        provide: impl FnOnce() -> anyhow::Result<PathBuf>,
    ) -> anyhow::Result<PathBuf> {
        let mut provided = self.provided.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = provided.entry(what.to_owned());
        Ok(entry.or_insert_with(|| provide().map_err(|why| Missing(format!("{why:#}")))).clone()?)
    }
}
