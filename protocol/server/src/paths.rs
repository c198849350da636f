//! A handler's way to the granted folders.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use warpcall_wire::Permission;
use warpcall_world::{Files, OpenMode, OutsideGrantedFolders};

use crate::refusal::Refusal;
use crate::{Context, Event, Stream};

impl Context {
    /// A device's bytes as a path, unless they are too long for one.
    pub fn path(&self, bytes: &[u8]) -> io::Result<PathBuf> {
        if bytes.len() > self.limits().path_bytes_max {
            return Err(Refusal::PathTooLong.into());
        }
        Ok(OsStr::from_bytes(bytes).into())
    }

    /// Runs `work` on a worker, and tells the embedder if `path` is refused.
    pub async fn with_path<T: Send + 'static>(
        &self,
        path: &Path,
        work: impl FnOnce(&dyn Files, &Path) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        self.require_kept(Permission::Files)?;
        let owned = path.to_owned();
        let outcome = self.blocking(move |host| work(&*host.files, &owned)).await;
        if outcome.as_ref().is_err_and(OutsideGrantedFolders::caused) {
            self.raise(Event::PathRefused { path: path.to_owned() });
        }
        outcome
    }

    /// Opens a file in the granted folders.
    pub async fn open(&self, path: &Path, mode: OpenMode) -> io::Result<Stream> {
        let file = self.with_path(path, move |files, path| files.open(path, mode)).await?;
        Ok(Stream::of_file(self.threads(), file, mode))
    }

    pub(crate) async fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        // Looked at first, so that a refusal names the right one of the two.
        self.with_path(from, |files, from| files.metadata(from, false)).await?;
        let from = from.to_owned();
        self.with_path(to, move |files, to| files.rename(&from, to)).await
    }
}
