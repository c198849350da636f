//! The cases' temporary folders, which a process can tell from any other's.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs, io};

use tempfile::TempDir;

/// A process's number would not do, since containers can share a folder.
static PREFIX: LazyLock<String> =
    LazyLock::new(|| format!("warpcall-{:012x}-", RandomState::new().hash_one(()) >> 16));

pub(crate) fn folder() -> io::Result<TempDir> {
    folder_in(&env::temp_dir())
}

pub(crate) fn folder_in(parent: &Path) -> io::Result<TempDir> {
    TempDir::with_prefix_in(&*PREFIX, parent)
}

/// Removes them all, for a process that must end while a case is stuck in a handler.
#[doc(hidden)]
pub fn remove_temporary_folders() {
    for entry in fs::read_dir(env::temp_dir()).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()) {
            _ = fs::remove_dir_all(entry.path());
        }
    }
}
