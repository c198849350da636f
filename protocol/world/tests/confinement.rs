//! No path leaves the granted folders.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use warpcall_world::{Host, OpenMode, OsHost, OutsideGrantedFolders};

/// `work` and `data` are granted; `secret.txt` lies beside them.
fn fixture() -> (tempfile::TempDir, OsHost) {
    let root = tempfile::tempdir().unwrap();
    for folder in ["work", "work/sub", "data", "data-other"] {
        fs::create_dir(root.path().join(folder)).unwrap();
    }
    for file in ["secret.txt", "work/a.txt", "data/b.txt", "data-other/c.txt"] {
        fs::write(root.path().join(file), file).unwrap();
    }
    symlink("../secret.txt", root.path().join("work/relative-link")).unwrap();
    symlink(root.path(), root.path().join("work/absolute-link")).unwrap();
    symlink("a.txt", root.path().join("work/inner-link")).unwrap();
    let host = OsHost::new(root.path().join("work")).unwrap();
    let host = host.grant(root.path().join("data")).unwrap();
    (root, host)
}

#[test]
fn paths_inside_granted_folders_open() {
    let (root, host) = fixture();
    let inside = [
        (PathBuf::from("sub/../a.txt"), "work/a.txt"),
        (PathBuf::from("inner-link"), "work/a.txt"),
        (root.path().join("work/a.txt"), "work/a.txt"),
        (root.path().join("data/b.txt"), "data/b.txt"),
    ];
    for (path, content) in inside {
        let mut bytes = [0; 32];
        let length = host.open(&path, OpenMode::READ).unwrap().read_at(&mut bytes, 0).unwrap();
        assert_eq!(&bytes[..length], content.as_bytes());
    }
}

#[test]
fn escapes_are_refused_and_change_nothing() {
    let (root, host) = fixture();
    let outside = [
        PathBuf::from("../secret.txt"),
        PathBuf::from("sub/../../secret.txt"),
        PathBuf::from("absolute-link/secret.txt"),
        root.path().join("secret.txt"),
        root.path().join("data/../secret.txt"),
        root.path().join("data-other/c.txt"),
    ];
    for path in &outside {
        let error = host.open(path, OpenMode::REPLACE).err().unwrap();
        assert!(OutsideGrantedFolders::caused(&error), "{path:?}: {error}");
        assert!(OutsideGrantedFolders::caused(&host.remove(path).unwrap_err()), "{path:?}");
    }
    let through_link = host.open(Path::new("relative-link"), OpenMode::REPLACE).err().unwrap();
    assert!(OutsideGrantedFolders::caused(&through_link));
    assert_eq!(fs::read(root.path().join("secret.txt")).unwrap(), b"secret.txt");
}

#[test]
fn a_missing_file_is_not_a_refusal() {
    let (_root, host) = fixture();
    let error = host.open(Path::new("missing"), OpenMode::READ).err().unwrap();
    assert_eq!(error.kind(), std::io::ErrorKind::NotFound);
    assert!(!OutsideGrantedFolders::caused(&error));
}

#[test]
#[cfg(target_os = "linux")]
fn a_fifo_is_turned_down_without_blocking() {
    let (root, host) = fixture();
    rustix::fs::mkfifoat(rustix::fs::CWD, root.path().join("work/fifo"), 0o600.into()).unwrap();
    let error = host.open(Path::new("fifo"), OpenMode::READ).err().unwrap();
    assert_eq!(error.to_string(), "not a regular file");
}

#[test]
fn granting_a_missing_folder_names_it() {
    let error = OsHost::new("no-such-folder").err().unwrap();
    assert!(error.to_string().starts_with("cannot grant the folder \"no-such-folder\""));
}
