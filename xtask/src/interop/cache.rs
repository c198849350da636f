//! Folders that are filled once, whatever other runs do and wherever an earlier one was stopped.

use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use xxhash_rust::xxh3::Xxh3;

/// Written last, so a folder without it is the remains of a run that failed or was stopped.
const COMPLETE: &str = ".complete-1";

/// Waits until no other run holds `folder`. The system lets go for a run that dies.
pub fn lock(folder: &Path) -> anyhow::Result<File> {
    let path = folder.with_added_extension("lock");
    let locked = || {
        path.parent().map(fs::create_dir_all).transpose()?;
        let file = File::create(&path)?;
        file.lock().map(|()| file)
    };
    locked().with_context(|| format!("cannot lock {path:?}"))
}

/// It is filled in place, because builds record their own paths.
pub fn filled(
    folder: &Path,
    fill: impl FnOnce(&Path) -> anyhow::Result<()>,
) -> anyhow::Result<PathBuf> {
    let _lock = lock(folder)?;
    if !folder.join(COMPLETE).exists() {
        if folder.exists() {
            fs::remove_dir_all(folder).with_context(|| format!("cannot empty {folder:?}"))?;
        }
        fs::create_dir(folder).with_context(|| format!("cannot make {folder:?}"))?;
        fill(folder)?;
        File::create(folder.join(COMPLETE))?;
    }
    Ok(folder.to_owned())
}

/// Covers the path, size and time of every file under `inputs`.
pub fn fingerprint(recipe: &str, inputs: &[&Path]) -> anyhow::Result<u64> {
    let mut hash = Xxh3::new();
    hash.update(recipe.as_bytes());
    for input in inputs {
        let added = input.canonicalize().and_then(|path| add(&mut hash, &path));
        added.with_context(|| format!("cannot read {input:?}"))?;
    }
    Ok(hash.digest())
}

fn add(hash: &mut Xxh3, path: &Path) -> std::io::Result<()> {
    hash.update(path.as_os_str().as_bytes());
    let found = fs::symlink_metadata(path)?;
    if !found.is_dir() {
        hash.update(format!("{:?}", (found.len(), found.mtime(), found.mtime_nsec())).as_bytes());
        return Ok(());
    }
    // The root of an LLVM tree stands for the parts that checks use. The rest is vast.
    let mut children: Vec<_> = if super::sources::is_tree(path) {
        super::sources::PARTS.iter().map(|part| path.join(part)).filter(|it| it.exists()).collect()
    } else {
        fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<_>>()?
    };
    children.sort();
    children.iter().try_for_each(|child| add(hash, child))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};
    use std::thread;

    use super::*;

    #[test]
    fn an_unfinished_folder_is_emptied_and_filled_again() {
        let work = tempfile::tempdir().unwrap();
        let folder = work.path().join("build");
        let stopped = filled(&folder, |folder| {
            fs::write(folder.join("half"), "")?;
            anyhow::bail!("stopped")
        });
        assert!(stopped.is_err());
        filled(&folder, |folder| Ok(fs::write(folder.join("whole"), "")?)).unwrap();
        assert!(folder.join("whole").exists() && !folder.join("half").exists());
    }

    #[test]
    fn runs_at_once_fill_a_folder_once() {
        let (work, fills) = (tempfile::tempdir().unwrap(), AtomicU32::new(0));
        let fill = |_: &Path| {
            thread::sleep(std::time::Duration::from_millis(20));
            fills.fetch_add(1, Ordering::SeqCst);
            Ok(())
        };
        thread::scope(|scope| {
            (0..4).for_each(|_| _ = scope.spawn(|| filled(&work.path().join("it"), fill).unwrap()));
        });
        assert_eq!(fills.into_inner(), 1);
    }

    #[test]
    fn another_tree_an_edit_or_another_recipe_is_another_build() {
        let trees = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let of = |recipe, tree: usize| fingerprint(recipe, &[trees[tree].path()]).unwrap();
        let before = of("a", 0);
        assert_eq!(before, of("a", 0));
        assert!(before != of("b", 0) && before != of("a", 1));
        fs::write(trees[0].path().join("rpc.h"), "").unwrap();
        assert_ne!(before, of("a", 0));
    }
}
