//! MOVE, COPY and COPY_RANGE.

use warpcall_wire::ring::opcodes::{COPY, COPY_RANGE, MOVE, OPEN};

use super::{FILE_SEMANTICS, case_of, code, done, error, open};
use crate::cases::data::noise;
use crate::{Case, Request, Ring, Scenario};

const ENOENT: i32 = 2;
const EEXIST: i32 = 17;
const EISDIR: i32 = 21;
const DIGITS: &str = "0123456789";

fn case(name: &str, describe: fn(&mut Scenario<Ring>)) -> Case {
    case_of(FILE_SEMANTICS, name, describe)
}

pub(super) fn range(request: Request, start: i64, length: i64, to: &str) -> Request {
    request.payload([&start.to_le_bytes(), &length.to_le_bytes(), to.as_bytes()].concat())
}

fn copied(count: i64) -> Request {
    done().path("data").expect_count(count)
}

fn moves_and_copies() -> Vec<Case> {
    vec![
        case("move/file_and_folder", |case| {
            case.file("file", "moved");
            case.folder("folder");
            case.warp(|warp| {
                warp.request_one(&MOVE, code(0).path("file").payload("folder/file"));
                warp.request_one(&MOVE, code(0).path("folder").payload("renamed"));
            });
            ["file", "folder"].into_iter().for_each(|path| case.expect_removed(path));
            case.expect_folder("renamed");
            case.expect_file("renamed/file", "moved");
        }),
        case("move/replaces_a_file_and_moves_a_link_itself", |case| {
            case.file("new", "new");
            case.file("old", "old");
            case.link("link", "missing");
            case.warp(|warp| {
                warp.request_one(&MOVE, code(0).path("new").payload("old"));
                warp.request_one(&MOVE, code(0).path("old").payload("old"));
                warp.request_one(&MOVE, code(0).path("link").payload("elsewhere"));
                warp.request_one(&MOVE, code(0).path("elsewhere").payload("link"));
            });
            case.expect_removed("new");
            case.expect_file("old", "new");
        }),
        case("move/failures", |case| {
            case.file("data", "kept");
            case.folder("folder");
            case.warp(|warp| {
                for (from, to) in [
                    ("missing", "new"),
                    ("data", "missing/new"),
                    ("data", "folder"),
                    ("folder", "folder/inner"),
                ] {
                    warp.request_one(&MOVE, code(-1).path(from).payload(to));
                }
                warp.request_one(&MOVE, error().path("data"));
                warp.request_one(&MOVE, error().path("data").payload("n".repeat(4096)));
            });
        }),
        case("copy/empty_small_and_large", |case| {
            for (index, length) in [0, 10, 600_000].into_iter().enumerate() {
                let (from, to, content) =
                    (format!("from{index}"), format!("to{index}"), noise(1, length));
                case.file(&from, &content);
                case.warp(|warp| warp.request_one(&COPY, code(0).path(&from).payload(&to)));
                case.expect_file(&to, content);
            }
        }),
        case("copy/failures_are_errnos", |case| {
            case.file("data", "kept");
            case.file("other", "kept too");
            case.folder("folder");
            case.warp(|warp| {
                for (from, to, errno) in [
                    ("data", "other", EEXIST),
                    ("data", "data", EEXIST),
                    ("missing", "new", ENOENT),
                    ("data", "missing/new", ENOENT),
                    ("folder", "new", EISDIR),
                ] {
                    warp.request_one(&COPY, code(errno).path(from).payload(to));
                }
                warp.request_one(&COPY, error().path("data"));
            });
        }),
    ]
}

fn ranges() -> Vec<Case> {
    vec![
        case("copy_range/into_the_middle_and_past_the_end", |case| {
            case.file("data", DIGITS);
            case.file("to", "abcdef");
            case.warp(|warp| {
                warp.request_one(&COPY_RANGE, range(copied(3), 2, 3, "to").offset(1));
                warp.request_one(&COPY_RANGE, range(copied(2), 8, 2, "to").offset(-1));
                warp.request_one(&COPY_RANGE, range(copied(1), 0, 1, "to").offset(-3));
            });
            case.expect_file("to", "a234ef89\0\x000");
        }),
        case("copy_range/past_eof", |case| {
            case.file("data", DIGITS);
            case.warp(|warp| {
                warp.request_one(&COPY_RANGE, range(copied(3), 7, i64::MAX, "short"));
                warp.request_one(&COPY_RANGE, range(copied(0), 10, 1, "at"));
                warp.request_one(&COPY_RANGE, range(copied(0), i64::MAX, i64::MAX, "past"));
                warp.request_one(&COPY_RANGE, range(copied(0), 0, 0, "nothing").offset(5));
            });
            case.expect_file("short", "789");
            ["at", "past", "nothing"].into_iter().for_each(|path| case.expect_file(path, ""));
        }),
        case("copy_range/large_from_a_handle", |case| {
            let content = noise(2, 600_000);
            case.file("data", &content);
            case.warp(|warp| {
                warp.request_one(&OPEN, open("data", 0));
                warp.request_one(
                    &COPY_RANGE,
                    range(copied(599_000), 1, 599_000, "new").handle("file").offset(-2),
                );
            });
            case.expect_file("new", [&[0], &content[1..599_001]].concat());
        }),
        case("copy_range/appends_a_file_to_itself_once", |case| {
            case.file("data", DIGITS);
            case.warp(|warp| {
                warp.request_one(&COPY_RANGE, range(copied(10), 0, i64::MAX, "data").offset(-1))
            });
            case.expect_file("data", DIGITS.repeat(2));
        }),
        case("copy_range/failures", |case| {
            case.file("data", DIGITS);
            case.warp(|warp| {
                let from_data = || error().path("data");
                for request in [
                    range(error().path("missing"), 0, 1, "new"),
                    range(error().name([0, 0]), 0, 1, "new"),
                    range(from_data(), 0, 1, "missing/new"),
                    range(from_data(), -1, 1, "new"),
                    range(from_data(), 0, -1, "new"),
                    range(from_data(), 0, 1, ""),
                    range(from_data(), 0, 2, "data").offset(i64::MAX),
                    from_data().payload([0; 15]),
                ] {
                    warp.request_one(&COPY_RANGE, request);
                }
            });
        }),
    ]
}

pub(super) fn cases() -> Vec<Case> {
    [moves_and_copies(), ranges()].concat()
}
