//! The files that `out:` names. Each keeps what it held until it can be replaced whole.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::Error;

/// What a run left for its `out:` files.
#[derive(Debug, Default)]
pub struct Outputs(pub(crate) Vec<(PathBuf, Vec<u8>)>);

impl Outputs {
    /// Writes each file that can be written, and fails if any could not.
    pub fn save(&self) -> Result<(), Error> {
        let saved: Vec<_> = (self.0.iter())
            .map(|(path, bytes)| write(path, bytes).map_err(|error| unwritable(path, &error)))
            .collect();
        saved.into_iter().collect()
    }
}

fn unwritable(path: &Path, error: &io::Error) -> Error {
    Error(format!("cannot write {}: {error}", path.display()))
}

/// A pipe or a device, which has no contents to lose and cannot be replaced.
fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|it| !it.is_file() && !it.is_dir())
}

/// The file that `path` leads to, and an empty one beside it that can take its place.
fn prepare(path: &Path) -> io::Result<(PathBuf, NamedTempFile)> {
    let (target, permissions) = match File::options().write(true).open(path) {
        Ok(existing) => (path.canonicalize()?, Some(existing.metadata()?.permissions())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let absolute = std::path::absolute(path)?;
            let names_a_folder = path.as_os_str().as_encoded_bytes().ends_with(b"/");
            let parts = absolute.parent().zip(absolute.file_name()).filter(|_| !names_a_folder);
            let (folder, name) = parts.ok_or(error)?;
            (folder.canonicalize()?.join(name), None)
        }
        Err(error) => return Err(error),
    };
    // As for any new file, the umask narrows these.
    let replacement = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(target.parent().unwrap_or(&target))
        // Its own message names a file that the user never heard of.
        .map_err(|error| io::Error::from(error.kind()))?;
    permissions.map_or(Ok(()), |it| replacement.as_file().set_permissions(it))?;
    Ok((target, replacement))
}

/// Checks that `path` can be written, and changes nothing. Gives the file that would be replaced.
pub(crate) fn check(path: &Path) -> Result<Option<PathBuf>, Error> {
    if is_stream(path) {
        return Ok(None);
    }
    prepare(path).map(|(target, _)| Some(target)).map_err(|error| unwritable(path, &error))
}

fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if is_stream(path) {
        return fs::write(path, bytes);
    }
    let (target, mut replacement) = prepare(path)?;
    replacement.write_all(bytes)?;
    replacement.persist(target)?;
    Ok(())
}
