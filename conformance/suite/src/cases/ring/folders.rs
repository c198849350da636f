//! LS, STAT, MKDIR, RMDIR, CD, GETCWD and CHROOT.

use warpcall_server::Event;
use warpcall_wire::ring::STAT_BYTES;
use warpcall_wire::ring::opcodes::{
    CD, CHROOT, CREATE, DELETE, GETCWD, LS, MKDIR, OPEN, READ, RMDIR, STAT,
};
use warpcall_world::LaneMask;

use super::read::read_of;
use super::{FILE_SEMANTICS, case_of, code, done, error, open, result, write};
use crate::case::feature;
use crate::{Case, Request, Ring, Scenario};

const GRANTED: &str = Scenario::<Ring>::GRANTED;

fn case(name: &str, describe: fn(&mut Scenario<Ring>)) -> Case {
    case_of(FILE_SEMANTICS, name, describe)
}

/// One that knows the folder by its name.
fn renamed(name: &str, describe: fn(&mut Scenario<Ring>)) -> Case {
    case(name, describe).needing(feature::RENAMED_FOLDER)
}

/// A listing of `entries`, out of `total`, in a room of `count`.
fn listing(entries: &[impl AsRef<str>], total: i64, count: usize) -> Request {
    let packed = entries.iter().map(|entry| {
        [&(entry.as_ref().len() as u32).to_le_bytes(), entry.as_ref().as_bytes()].concat()
    });
    result(packed.flatten().collect::<Vec<_>>(), count)
        .expect_offset(entries.len())
        .expect_count(total)
}

const NO_ENTRIES: &[&str] = &[];

/// Three entries, which take 4 + 3, 4 + 4 and 4 + 3 bytes.
fn three_entries(case: &mut Scenario<Ring>) {
    case.folder("d");
    case.file("d/bb", "");
    case.folder("d/c");
    case.link("d/a", "missing");
}

fn listings() -> Vec<Case> {
    vec![
        case("ls/sorted_and_joined_to_the_path", |case| {
            three_entries(case);
            case.warp(|warp| {
                warp.request_one(
                    &LS,
                    listing(&["d/a", "d/bb", "d/c"], 3, 100).path("d").misaligned_by(1),
                );
                warp.request_one(&LS, listing(&["d/a", "d/bb", "d/c"], 3, 100).path("d/"));
                warp.request_one(&LS, listing(&["./d"], 1, 100).path("."));
                warp.request_one(&LS, listing(NO_ENTRIES, 0, 100).path("d/c"));
            });
        }),
        case("ls/stays_below_its_room", |case| {
            three_entries(case);
            case.warp(|warp| {
                for (count, fitting) in [(0, 0), (7, 0), (8, 1), (15, 1), (16, 2), (22, 2), (23, 3)]
                {
                    warp.request_one(
                        &LS,
                        listing(&["d/a", "d/bb", "d/c"][..fitting], 3, count).path("d"),
                    );
                }
            });
        }),
        case("ls/in_pages", |case| {
            three_entries(case);
            case.warp(|warp| {
                warp.request_one(&LS, listing(&["d/bb"], 3, 9).path("d").offset(1));
                warp.request_one(&LS, listing(&["d/c"], 3, 9).path("d").offset(2));
                for skipped in [3, i64::MAX] {
                    warp.request_one(&LS, listing(NO_ENTRIES, 3, 9).path("d").offset(skipped));
                }
            });
        }),
        case("ls/after_overlapping_creates", |case| {
            let (lanes, path) = (LaneMask::first(10), |lane: u32| format!("new/{lane}"));
            case.warp(|warp| {
                warp.request_one(&MKDIR, code(0).path("new"));
                warp.sync(lanes);
                warp.request(&CREATE, lanes, |lane| write("").path(path(lane)));
                warp.sync(lanes);
                warp.request_one(
                    &LS,
                    listing(&lanes.lanes().map(path).collect::<Vec<_>>(), 10, 1000).path("new"),
                );
                warp.sync(lanes);
                warp.request(&DELETE, lanes, |lane| done().path(path(lane)));
                warp.sync(lanes);
                warp.request_one(&RMDIR, code(0).path("new"));
            });
        }),
        case("ls/failures", |case| {
            case.file("file", "");
            case.warp(|warp| {
                for (path, skipped) in [("missing", 2), ("file", 0), (".", -1)] {
                    warp.request_one(&LS, error().path(path).offset(skipped).count(100));
                }
            });
        }),
    ]
}

/// STAT's result for something of this size, whose mode has this second byte: its kind, and that
/// its owner may read it. A folder's size and links depend on the file system.
fn described(kind: u8, size: Option<u64>) -> Request {
    let mut record = [0; STAT_BYTES];
    record[56..64].copy_from_slice(&size.unwrap_or(0).to_le_bytes());
    (record[77], record[80]) = (kind, size.is_some().into());
    let request = result(record, STAT_BYTES)
        .ignoring(0..56)
        .ignoring(64..77)
        .ignoring(84..92)
        .ignoring(96..100);
    if size.is_some() { request } else { request.ignoring(56..64).ignoring(80..84) }
}

fn descriptions() -> Vec<Case> {
    const FILE: u8 = 0x81;
    const FOLDER: u8 = 0x41;
    const LINK: u8 = 0xA1;
    vec![
        case("stat/file_folder_and_link", |case| {
            case.file("data", "0123456789");
            case.folder("folder");
            case.link("link", "data");
            case.warp(|warp| {
                warp.request_one(&STAT, described(FILE, Some(10)).path("data").misaligned_by(1));
                warp.request_one(&STAT, described(FOLDER, None).path("folder").count(1000));
                warp.request_one(&STAT, described(FILE, Some(10)).path("link"));
                warp.request_one(&STAT, described(LINK, Some(4)).path("link").offset(1));
            });
        }),
        case("stat/failures_carry_their_errno", |case| {
            case.file("data", "");
            case.link("dangling", "missing");
            case.link("loop", "loop");
            case.warp(|warp| {
                for (path, errno) in
                    [("missing", 2), ("dangling", 2), ("data/inner", 20), ("loop", 40)]
                {
                    let record = [&[0; STAT_BYTES - 4][..], &i32::to_le_bytes(errno)].concat();
                    warp.request_one(&STAT, result(record, STAT_BYTES).path(path));
                }
            });
        }),
        case("stat/too_little_room", |case| {
            case.warp(|warp| {
                [103, 0, -1]
                    .into_iter()
                    .for_each(|count| warp.request_one(&STAT, error().path(".").count(count)))
            });
        }),
    ]
}

fn working_folder(path: impl AsRef<str>) -> Request {
    result(path.as_ref(), 256)
}

fn changes() -> Vec<Case> {
    vec![
        case("mkdir/one_level_at_a_time", |case| {
            case.warp(|warp| {
                for (path, result) in [("a/b", -1), ("a", 0), ("a/b/", 0)] {
                    warp.request_one(&MKDIR, code(result).path(path));
                }
            });
            ["a", "a/b"].into_iter().for_each(|path| case.expect_folder(path));
        }),
        case("mkdir/failures", |case| {
            case.file("file", "kept");
            case.folder("folder");
            case.warp(|warp| {
                for path in ["file", "folder", "file/inner", "nul\0"] {
                    warp.request_one(&MKDIR, code(-1).path(path));
                }
                warp.request_one(&MKDIR, error().name([1, 0]));
            });
        }),
        case("rmdir/an_empty_folder", |case| {
            case.folder("folder");
            case.warp(|warp| {
                [0, -1]
                    .into_iter()
                    .for_each(|result| warp.request_one(&RMDIR, code(result).path("folder")))
            });
            case.expect_removed("folder");
        }),
        case("rmdir/failures", |case| {
            case.folder("full");
            case.file("full/file", "kept");
            case.folder("empty");
            case.link("link", "empty");
            case.warp(|warp| {
                for path in ["full", "full/file", "link", "."] {
                    warp.request_one(&RMDIR, code(-1).path(path));
                }
            });
        }),
        renamed("cd/down_up_and_through_a_link", |case| {
            case.folder("a");
            case.folder("a/b");
            case.link("link", "a/b");
            case.warp(|warp| {
                for (path, arrived) in
                    [("a", "/a"), ("./b/", "/a/b"), ("../..", ""), ("link", "/a/b"), ("..", "/a")]
                {
                    warp.request_one(&CD, code(0).path(path));
                    warp.request_one(&GETCWD, working_folder(format!("{GRANTED}{arrived}")));
                }
                warp.request_one(&CREATE, write("here").path("new"));
                warp.request_one(&CD, code(0).path(GRANTED));
                warp.request_one(&READ, read_of(b"here", 0, 9).path("a/new"));
            });
            case.expect_file("a/new", "here");
        }),
        renamed("cd/failures_change_nothing", |case| {
            case.file("file", "");
            case.warp(|warp| {
                ["missing", "file"]
                    .into_iter()
                    .for_each(|path| warp.request_one(&CD, code(-1).path(path)));
                warp.request_one(&GETCWD, working_folder(GRANTED));
            });
        }),
        renamed("getcwd/just_enough_room", |case| {
            case.warp(|warp| {
                warp.request_one(&GETCWD, result(GRANTED, GRANTED.len()).misaligned_by(1))
            });
        }),
        renamed("getcwd/too_little_room", |case| {
            case.warp(|warp| {
                for count in [GRANTED.len() as i64 - 1, 0, -1] {
                    warp.request_one(&GETCWD, error().count(count));
                }
            });
        }),
        renamed("chroot/is_for_good", |case| {
            case.file("outside", "kept");
            case.folder("jail");
            case.file("jail/inside", "content");
            case.warp(|warp| {
                warp.request_one(&OPEN, open("outside", 0));
                warp.request_one(&CHROOT, code(0).path("jail"));
                warp.request_one(&GETCWD, working_folder("/"));
                warp.request_one(&READ, read_of(b"content", 0, 9).path("/inside"));
                warp.request_one(&READ, read_of(b"content", 0, 9).path("inside"));
                warp.request_one(&READ, read_of(b"kept", 0, 9).handle("file"));
                warp.request_one(&READ, error().path(format!("{GRANTED}/outside")).count(9));
                warp.request_one(&READ, error().path("../outside").count(9));
                warp.request_one(&CHROOT, error().path("/.."));
            });
            ["../outside", "/.."]
                .into_iter()
                .for_each(|path| case.expect_event(Event::PathRefused { path: path.into() }));
        }),
        renamed("chroot/failures_change_nothing", |case| {
            case.file("file", "");
            case.warp(|warp| {
                ["missing", "file"]
                    .into_iter()
                    .for_each(|path| warp.request_one(&CHROOT, code(-1).path(path)));
                warp.request_one(&GETCWD, working_folder(GRANTED));
            });
        }),
    ]
}

pub(super) fn cases() -> Vec<Case> {
    [listings(), descriptions(), changes()].concat()
}
