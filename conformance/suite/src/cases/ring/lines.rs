//! READLINE.

use warpcall_wire::ring::opcodes::{OPEN, READ, READLINE, WRITE};
use warpcall_world::LaneMask;

use super::read::read_of;
use super::{SPECIFICATION, case_of, error, open, result, write};
use crate::{Case, Request, Ring, Scenario};

fn case(name: &str, describe: fn(&mut Scenario<Ring>)) -> Case {
    case_of(SPECIFICATION, &format!("readline/{name}"), describe)
}

fn line(text: impl AsRef<[u8]>, count: usize) -> Request {
    result(text, count).handle("file")
}

pub(super) fn cases() -> Vec<Case> {
    vec![
        case("to_the_end_and_on_when_the_file_grows", |case| {
            case.file("data", b"one\n\ntwo\r\n\xff\0last");
            case.warp(|warp| {
                warp.request_one(&OPEN, open("data", 0));
                for text in [&b"one"[..], b"", b"two\r", b"\xff\0last"] {
                    warp.request_one(&READLINE, line(text, 20));
                }
                warp.request_one(&READLINE, error().handle("file").count(20));
                warp.request_one(&WRITE, write("more\n").path("data").offset(-1));
                warp.request_one(&READLINE, line("more", 20));
            });
            case.expect_file("data", b"one\n\ntwo\r\n\xff\0lastmore\n");
        }),
        case("around_its_count", |case| {
            case.file("data", "abc\ndefg\nhijkl\n");
            case.warp(|warp| {
                warp.request_one(&OPEN, open("data", 0));
                warp.request_one(&READLINE, line("", 0));
                for text in ["abc", "defg", "", "hijk", "l"] {
                    warp.request_one(&READLINE, line(text, 4));
                }
            });
        }),
        case("a_long_line", |case| {
            let long = "x".repeat(70_000);
            case.file("data", format!("{long}\nnext\n"));
            case.warp(|warp| {
                warp.request_one(&OPEN, open("data", 0));
                warp.request_one(&READLINE, line(&long, 80_000));
                warp.request_one(&READLINE, line("next", 9));
            });
        }),
        case("lanes_get_whole_lines", |case| {
            case.file("data", "a line\n".repeat(8));
            case.warp(|warp| {
                let lanes = LaneMask::first(8);
                warp.request_one(&OPEN, open("data", 0));
                warp.share("file", lanes);
                warp.request(&READLINE, lanes, |_| line("a line", 30));
                warp.sync(lanes);
                warp.request_one(&READLINE, error().handle("file").count(30));
            });
        }),
        case("stdin_keeps_the_rest", |case| {
            case.stdin("first\nsecond\nrest");
            case.warp(|warp| {
                warp.request_one(&READLINE, result("first", 100).name([0, 0]));
                warp.request_one(&READ, read_of(b"sec", 0, 3).name([0, 0]));
                ["ond", "rest"]
                    .into_iter()
                    .for_each(|text| warp.request_one(&READLINE, result(text, 100).name([0, 0])));
                warp.request_one(&READLINE, error().name([0, 0]).count(100));
            });
        }),
        case("failures", |case| {
            case.file("data", "text\n");
            case.warp(|warp| {
                warp.request_one(&OPEN, open("data", 3));
                for request in [
                    error().handle("file"),
                    error().path("data"),
                    error().name([400, 0]),
                    error().name([1, 0]),
                    error().socket("file"),
                ] {
                    warp.request_one(&READLINE, request.count(9));
                }
                warp.request_one(&READLINE, error().name([0, 0]).count(-1));
            });
        }),
    ]
}
