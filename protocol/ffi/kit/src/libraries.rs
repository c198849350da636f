//! Finding the two shared libraries, and laying them out under the names that programs ask for.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use include_dir::{Dir, include_dir};

/// The stand-in's file name and soname.
pub const STAND_IN: &str = env!("STAND_IN");
/// The environment variable that names a folder with both libraries.
pub const LIBRARIES_VARIABLE: &str = "WARPCALL_LIBRARIES";

const CUFILE_AS_BUILT: &str = "libcufile.so";
const CUFILE: &str = "libcufile.so.0";

static STORAGE_HEADERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/include/storage");
static RUNTIME_HEADERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/include/runtime");
static ALIASES: Dir = include_dir!("$OUT_DIR/aliases");

/// The C libraries, where they were built or installed.
pub struct Libraries {
    /// The one with libcufile and the stand-in, and then the others that may have LLVM's interface.
    pub(crate) folders: Vec<PathBuf>,
}

/// Cargo leaves a dependency in `deps`. A copy beside the executable may be older.
fn usual_folders() -> Vec<PathBuf> {
    let executable = env::current_exe().unwrap_or_default();
    let around = |it: &Path| [it.join("deps"), it.to_owned(), it.join("../stand-in/lib")];
    let beside = executable.parent().into_iter().flat_map(around);
    // A program that was built on this library may have been copied away from it.
    let as_built = Path::new(env!("OUT_DIR")).ancestors().nth(3).map(|it| it.join("deps"));
    beside.chain(as_built).collect()
}

/// Makes a file under another name and renames it, so that a running program keeps the old one.
pub(crate) fn replace(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let fresh = path.with_added_extension(format!("{}.new", std::process::id()));
    make(&fresh)
        .and_then(|()| fs::rename(&fresh, path))
        .inspect_err(|_| _ = fs::remove_file(&fresh))
}

fn link_names(folder: &Path, target: &str, names: &[&str]) -> io::Result<()> {
    names.iter().try_for_each(|name| replace(&folder.join(name), |fresh| symlink(target, fresh)))
}

impl Libraries {
    /// Looks where [`LIBRARIES_VARIABLE`] says, or else around this executable.
    pub fn find() -> Result<Self, String> {
        Self::find_after(None)
    }

    /// The same, but `first` comes before the folders around this executable.
    pub fn find_after(first: Option<&Path>) -> Result<Self, String> {
        let named = env::var_os(LIBRARIES_VARIABLE).filter(|folder| !folder.is_empty());
        let usual = || first.map(Path::to_owned).into_iter().chain(usual_folders()).collect();
        let folders: Vec<PathBuf> = named.map_or_else(usual, |folder| vec![folder.into()]);
        let has_both =
            |it: &PathBuf| [STAND_IN, CUFILE_AS_BUILT].iter().all(|name| it.join(name).is_file());
        let existing = folders.iter().filter_map(|it| fs::canonicalize(it).ok());
        let found: Vec<_> = existing.skip_while(|it| !has_both(it)).collect();
        (!found.is_empty()).then_some(Self { folders: found }).ok_or_else(|| {
            format!(
                "{STAND_IN} and {CUFILE_AS_BUILT} are not in any of {folders:?}. Run `cargo xtask \
                 libraries DIR` in warpcall's source, and set {LIBRARIES_VARIABLE} to DIR/stand-in/lib"
            )
        })
    }

    /// Writes `include` and `lib` for use beside a toolkit, and `stand-in/include` and
    /// `stand-in/lib` for use in place of one.
    pub fn install(&self, folder: &Path) -> io::Result<()> {
        let copy = |from: &Path, to: &Path| fs::copy(from, to).map(drop);
        let stand_in = folder.join("stand-in");
        for root in [folder, &stand_in] {
            fs::create_dir_all(root.join("include"))?;
            STORAGE_HEADERS.extract(root.join("include"))?;
        }
        RUNTIME_HEADERS.extract(stand_in.join("include"))?;
        self.place_cufile(&folder.join("lib"), copy)?;
        link_names(&folder.join("lib"), CUFILE, &["libhipfile.so.0"])?;
        self.place_all(&stand_in.join("lib"), copy)
    }

    /// Lays out in `folder` what a program is run on, and returns the files to preload. A library
    /// that is loaded already wins over every search path that leads to its soname.
    pub fn stage(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        self.place_all(folder, |from, to| symlink(from, to))?;
        let aliases = ALIASES.files().map(|alias| folder.join(alias.path()));
        Ok([STAND_IN, CUFILE].map(|name| folder.join(name)).into_iter().chain(aliases).collect())
    }

    fn place_cufile(&self, folder: &Path, place: Place) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        replace(&folder.join(CUFILE), |fresh| {
            place(&self.folders[0].join(CUFILE_AS_BUILT), fresh)
        })?;
        link_names(folder, CUFILE, &[CUFILE_AS_BUILT, "libhipfile.so"])
    }

    fn place_all(&self, folder: &Path, place: Place) -> io::Result<()> {
        self.place_cufile(folder, place)?;
        replace(&folder.join(STAND_IN), |fresh| place(&self.folders[0].join(STAND_IN), fresh))?;
        for alias in ALIASES.files() {
            replace(&folder.join(alias.path()), |fresh| fs::write(fresh, alias.contents()))?;
        }
        link_names(folder, STAND_IN, &["libcudart.so", "libcuda.so", "libamdhip64.so"])
    }
}

/// Copies or links a file.
type Place = fn(&Path, &Path) -> io::Result<()>;
