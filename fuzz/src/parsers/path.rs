//! A path finds nothing outside the granted folder, and what it does find is what the system would.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;

use warpcall_world::{Files, OsFiles};

/// What a device calls the granted folder.
const GRANTED: &str = "/g";

pub fn check(input: &[u8]) {
    let outer = tempfile::tempdir().expect("there is a temporary folder");
    let at = |name: &str| outer.path().join(name);
    fs::create_dir_all(at("g/d"))
        .and_then(|()| fs::write(at("g/d/f"), ""))
        .and_then(|()| fs::write(at("f"), ""))
        .and_then(|()| symlink("d/f", at("g/i")))
        .and_then(|()| symlink("..", at("g/o")))
        .expect("the folder can be filled");
    let inode = |path: &Path| fs::metadata(path).ok().map(|found| found.ino());
    let inside = ["g", "g/d", "g/d/f"].map(|name| inode(&at(name)));

    let path = Path::new(OsStr::from_bytes(input));
    let files = OsFiles::named(at("g"), GRANTED).expect("the folder can be granted");
    let Ok(found) = files.metadata(path, true) else {
        let is_plain = |known: &&str| known.as_bytes() == input;
        assert!(![".", "d", "d/f", "i", "/g/d/../i"].iter().any(is_plain), "{path:?} is refused");
        return;
    };
    assert!(inside.contains(&Some(found.inode)), "{path:?} leads outside");
    let base = if path.is_absolute() { at("") } else { at("g/") };
    let real = [base.as_os_str().as_bytes(), input].concat();
    assert_eq!(Some(found.inode), inode(Path::new(OsStr::from_bytes(&real))), "{path:?}");
}
