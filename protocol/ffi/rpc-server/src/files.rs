//! The file system, of which release 19's opcodes need only `remove` beside stdio.

use std::ffi::{CString, OsString};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use warpcall_world::{File, Files, Metadata, OpenMode};

/// It follows the program's working folder, and holds no descriptor that the program could see.
pub(crate) struct RemoveOnly;

macro_rules! unsupported {
    ($($method:ident($($argument:ty),*) -> $result:ty;)*) => {$(
        fn $method(&self, $(_: $argument),*) -> io::Result<$result> {
            Err(ErrorKind::Unsupported.into())
        }
    )*};
}

impl Files for RemoveOnly {
    fn remove(&self, path: &Path) -> io::Result<()> {
        let path = CString::new(path.as_os_str().as_bytes())?;
        // SAFETY: the path ends in a NUL.
        match unsafe { libc::remove(path.as_ptr()) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    fn working_folder(&self) -> PathBuf {
        ".".into()
    }

    fn real_working_folder(&self) -> PathBuf {
        self.working_folder()
    }

    unsupported! {
        open(&Path, OpenMode) -> Box<dyn File>;
        metadata(&Path, bool) -> Metadata;
        list(&Path) -> Vec<OsString>;
        create_folder(&Path) -> ();
        remove_folder(&Path) -> ();
        rename(&Path, &Path) -> ();
        change_folder(&Path) -> ();
        change_root(&Path) -> ();
    }
}
