//! No path leaves the granted folders.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use warpcall_world::{Files, OpenMode, OsFiles, OutsideGrantedFolders};

/// `work` and `data` are granted; `secret.txt` lies beside them.
fn fixture() -> (tempfile::TempDir, OsFiles) {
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
    let host = OsFiles::new(root.path().join("work")).unwrap();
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
        let inside = Path::new("a.txt");
        let attempts = [
            host.remove(path),
            host.remove_folder(path),
            host.create_folder(path),
            host.metadata(path, true).map(drop),
            host.metadata(path, false).map(drop),
            host.list(path).map(drop),
            host.rename(path, inside),
            host.rename(inside, path),
            host.change_folder(path),
            host.change_root(path),
        ];
        for (index, attempt) in attempts.into_iter().enumerate() {
            assert!(OutsideGrantedFolders::caused(&attempt.unwrap_err()), "{path:?}, {index}");
        }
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
    let error = OsFiles::new("no-such-folder").err().unwrap();
    assert!(error.to_string().starts_with("cannot grant the folder \"no-such-folder\""));
}

fn is_refused(files: &OsFiles, path: impl AsRef<Path>) -> bool {
    files.metadata(path.as_ref(), true).is_err_and(|error| OutsideGrantedFolders::caused(&error))
}

#[test]
fn the_working_folder_moves_within_the_grants_and_the_process_stays_put() {
    let (root, files) = fixture();
    let (real, process) = (root.path().canonicalize().unwrap(), std::env::current_dir().unwrap());
    files.change_folder(Path::new("sub/../sub/.")).unwrap();
    assert_eq!(files.working_folder(), real.join("work/sub"));
    assert!(files.open(Path::new("../a.txt"), OpenMode::READ).is_ok());
    assert!(is_refused(&files, "../../secret.txt"));
    assert!(files.change_folder(Path::new("../a.txt")).is_err());
    assert!(files.metadata(Path::new(""), true).is_err());

    files.change_folder(&root.path().join("data")).unwrap();
    assert_eq!(files.working_folder().as_os_str(), real.join("data").as_os_str());
    assert_eq!(files.list(Path::new(".")).unwrap(), ["b.txt"]);
    assert_eq!(std::env::current_dir().unwrap(), process);
}

#[test]
fn a_new_root_takes_every_other_grant_away() {
    let (root, files) = fixture();
    files.change_root(Path::new("sub")).unwrap();
    files.open(Path::new("/new"), OpenMode::REPLACE).unwrap();
    assert!(root.path().join("work/sub/new").is_file());
    assert_eq!(files.working_folder().as_os_str(), "/");
    assert_eq!(files.real_working_folder(), root.path().canonicalize().unwrap().join("work/sub"));
    assert!(is_refused(&files, "../a.txt") && is_refused(&files, "/../a.txt"));
    assert!(files.metadata(&root.path().join("data/b.txt"), true).is_err());
}

#[test]
fn a_named_folder_hides_where_it_really_is() {
    let (root, _) = fixture();
    let files = OsFiles::named(root.path().join("work"), "/project").unwrap();
    assert_eq!(files.working_folder().as_os_str(), "/project");
    assert_eq!(files.metadata(Path::new("/project/a.txt"), true).unwrap().size, 10);
    assert!(is_refused(&files, root.path().join("work/a.txt")));
}

#[test]
fn a_folder_that_is_granted_through_a_link_is_reached_by_that_name() {
    let (working, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let link = working.path().join("data");
    symlink(&elsewhere, &link).unwrap();
    fs::write(elsewhere.path().join("file"), "text").unwrap();
    let files = OsFiles::new(&working).unwrap().grant(&link).unwrap();
    assert_eq!(files.metadata(&link.join("file"), true).unwrap().size, 4);
    assert!(OutsideGrantedFolders::caused(&files.list(&link.join("..")).unwrap_err()));
}

#[test]
fn a_trailing_slash_asks_for_a_folder_in_an_absolute_path_too() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("file"), "kept").unwrap();
    let files = OsFiles::named(&folder, "/granted").unwrap();
    for path in ["file/", "/granted/file/", "/granted/file/."].map(Path::new) {
        assert!(
            files.open(path, OpenMode::READ).is_err() && files.remove(path).is_err(),
            "{path:?}"
        );
    }
    assert_eq!(files.list("/granted/".as_ref()).unwrap(), ["file"]);
}
