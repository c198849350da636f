//! REMOVE and RENAME.

use warpcall_server::Event;
use warpcall_wire::ports::Release;
use warpcall_wire::ports::opcodes::{REMOVE, RENAME};
use warpcall_world::LaneMask;

use super::{beyond_c, case};
use crate::cases::SECRET_FROM_THE_ROOT;
use crate::{Case, Ports, Scenario, Talk};

const ESCAPES: [&str; 3] = ["../secret", "upward/secret", SECRET_FROM_THE_ROOT];

fn remove(path: &str, result: i32) -> Talk {
    Talk::new().send("path", format!("{path}\0")).expect("result", result)
}

fn rename(from: &str, to: &str, result: i32) -> Talk {
    remove(from, result).send("new_path", format!("{to}\0"))
}

fn provide_a_secret(case: &mut Scenario<Ports>, tries_each: usize) {
    case.file("../secret", "kept");
    case.file("data", "kept");
    case.link("upward", "..");
    for path in ESCAPES.repeat(tries_each) {
        case.expect_event(Event::PathRefused { path: path.into() });
    }
}

pub(super) fn cases() -> Vec<Case> {
    vec![
        case("remove/file_folder_and_link", |case| {
            let paths = ["file", "folder", "link"];
            case.layout(Release::Llvm19, 2, 32);
            case.file("file", "gone");
            case.file("target", "kept");
            case.folder("folder");
            case.link("link", "target");
            case.warp(|warp| {
                warp.call(&REMOVE, LaneMask::first(3)).each(|lane| remove(paths[lane as usize], 0))
            });
            paths.into_iter().for_each(|path| case.expect_removed(path));
        }),
        case("remove/failures", |case| {
            case.folder("full");
            case.file("full/file", "kept");
            case.warp(|warp| {
                for path in ["missing", "full", "", &"n".repeat(4096)] {
                    warp.call_one(&REMOVE, remove(path, -1));
                }
            });
        }),
        beyond_c("remove/unterminated", |case| {
            case.file("data", "kept");
            case.warp(|warp| {
                warp.call_one(&REMOVE, Talk::new().send("path", "data").expect("result", -1));
            });
        }),
        case("remove/cannot_leave_the_folder", |case| {
            provide_a_secret(case, 1);
            case.warp(|warp| {
                warp.call(&REMOVE, LaneMask::first(3))
                    .each(|lane| remove(ESCAPES[lane as usize], -1))
            });
        }),
        case("rename/lanes_in_ascending_order", |case| {
            case.layout(Release::Llvm20, 2, 32);
            case.file("0", "moved");
            case.file("2", "replaced");
            case.warp(|warp| {
                warp.call(&RENAME, LaneMask::first(3))
                    .each(|lane| rename(&lane.to_string(), &(lane + 1).to_string(), 0));
            });
            ["0", "2"].into_iter().for_each(|path| case.expect_removed(path));
            case.expect_file("3", "moved");
        }),
        case("rename/failures", |case| {
            case.file("data", "kept");
            case.folder("folder");
            case.warp(|warp| {
                for (from, to) in
                    [("missing", "new"), ("data", "missing/new"), ("data", "folder"), ("data", "")]
                {
                    warp.call_one(&RENAME, rename(from, to, -1));
                }
            });
        }),
        beyond_c("rename/unterminated", |case| {
            case.file("data", "kept");
            case.warp(|warp| {
                warp.call_one(&RENAME, remove("data", -1).send("new_path", "unterminated"));
            });
        }),
        case("rename/cannot_leave_the_folder", |case| {
            provide_a_secret(case, 2);
            case.warp(|warp| {
                warp.call(&RENAME, LaneMask::first(3))
                    .each(|lane| rename(ESCAPES[lane as usize], "new", -1));
                warp.call(&RENAME, LaneMask::first(3))
                    .each(|lane| rename("data", ESCAPES[lane as usize], -1));
            });
        }),
    ]
}
