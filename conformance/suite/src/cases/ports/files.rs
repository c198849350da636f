//! OPEN_FILE, READ_FROM_STREAM, WRITE_TO_STREAM and CLOSE_FILE.

use warpcall_wire::ports::Release;
use warpcall_wire::ports::opcodes::{
    CLOSE_FILE, FSEEK, OPEN_FILE, READ_FROM_STREAM, WRITE_TO_STDERR, WRITE_TO_STREAM, tag,
};
use warpcall_world::{LaneMask, Output};

use super::output::put;
use super::{FILE, beyond_c, case, on};
use crate::cases::ALL;
use crate::cases::data::{noise, text};
use crate::{Case, Talk, Value};

pub(super) fn fopen(path: &str, mode: &str, handle: impl Into<Value>) -> Talk {
    Talk::new()
        .send("path", format!("{path}\0"))
        .send("mode", format!("{mode}\0"))
        .expect("handle", handle)
}

pub(super) fn fread(handle: impl Into<Value>, size: u64, bytes: impl AsRef<[u8]>) -> Talk {
    let bytes = bytes.as_ref();
    Talk::new()
        .send("size", size)
        .send("handle", handle)
        .expect("bytes", bytes)
        .expect("count", bytes.len())
}

pub(super) fn fwrite_failing(handle: impl Into<Value>) -> Talk {
    Talk::new().send("handle", handle).send("bytes", "lost").expect("written", 0)
}

pub(super) fn fclose(handle: impl Into<Value>, result: i32) -> Talk {
    on(handle, result.into())
}

fn opens() -> Vec<Case> {
    vec![
        // Each mode opens a file that holds "content", reads 3 bytes and writes "NEW".
        case("open_file/modes", |case| {
            let modes = [
                ("r", "con", false, "content"),
                ("w", "", true, "NEW"),
                ("a", "", true, "contentNEW"),
                ("rb+", "con", true, "conNEWt"),
                ("w+", "", true, "NEW"),
                ("a+b", "con", true, "contentNEW"),
            ];
            for (mode, read, writes, content) in modes {
                case.file(mode, "content");
                case.warp(|warp| {
                    warp.call_one(&OPEN_FILE, fopen(mode, mode, FILE));
                    warp.call_one(&READ_FROM_STREAM, fread(FILE, 3, read));
                    warp.call_one(
                        &WRITE_TO_STREAM,
                        if writes { put("NEW").send("handle", FILE) } else { fwrite_failing(FILE) },
                    );
                    warp.call_one(&CLOSE_FILE, fclose(FILE, 0));
                });
                case.expect_file(mode, content);
            }
        }),
        case("open_file/missing_file", |case| {
            case.warp(|warp| {
                for mode in ["r", "r+"] {
                    warp.call_one(&OPEN_FILE, fopen("missing", mode, 0));
                }
                warp.call_one(&OPEN_FILE, fopen("missing/file", "w", 0));
                warp.call_one(&OPEN_FILE, fopen("", "w", 0));
                warp.call_one(&OPEN_FILE, fopen("missing", "a", FILE));
            });
            case.expect_file("missing", "");
        }),
        case("open_file/exclusive", |case| {
            case.warp(|warp| {
                warp.call(&OPEN_FILE, LaneMask::first(2))
                    .each(|lane| fopen("new", "wx", if lane == 0 { FILE } else { 0.into() }));
            });
            case.expect_file("new", "");
        }),
        case("open_file/handle_limit", |case| {
            case.file("data", "kept");
            case.warp(|warp| {
                warp.call_one(&OPEN_FILE, fopen("data", "r", FILE));
                warp.call_one(&OPEN_FILE, fopen("data", "w", 0));
                warp.call_one(&CLOSE_FILE, fclose(FILE, 0));
                warp.call_one(&OPEN_FILE, fopen("data", "r", FILE));
            });
        })
        .with_limits(|limits| limits.handles_max = 1),
        case("open_file/bad_mode", |case| {
            case.file("data", "kept");
            case.warp(|warp| {
                warp.call(&OPEN_FILE, LaneMask::first(3))
                    .each(|lane| fopen("data", ["", "+w", "W"][lane as usize], 0))
            });
        }),
        case("open_file/a_file_for_each_lane", |case| {
            case.layout(Release::Llvm19, 2, 32);
            // The paths and their NULs lie on both sides of a packet's end.
            let (lanes, path) = (LaneMask::first(6), |lane: u32| "n".repeat(53 + lane as usize));
            case.warp(|warp| {
                warp.call(&OPEN_FILE, lanes).converged().each(|lane| fopen(&path(lane), "w", FILE));
                warp.call(&WRITE_TO_STREAM, lanes)
                    .converged()
                    .each(|lane| put(format!("lane {lane}")).send("handle", FILE));
                warp.call(&CLOSE_FILE, lanes).converged().each(|_| fclose(FILE, 0));
            });
            case.expect_writes_to_last();
            lanes.lanes().for_each(|lane| case.expect_file(&path(lane), format!("lane {lane}")));
        }),
    ]
}

fn transfers() -> Vec<Case> {
    vec![
        case("read_from_stream/boundaries", |case| {
            let content = text(1, 400);
            case.file("data", &content);
            case.warp(|warp| {
                warp.call_one(&OPEN_FILE, fopen("data", "r", FILE));
                let mut rest = content.as_slice();
                for size in [0, 56, 57, 120, 121] {
                    let piece;
                    (piece, rest) = rest.split_at(size);
                    warp.call_one(&READ_FROM_STREAM, fread(FILE, size as u64, piece));
                }
            });
        }),
        case("read_from_stream/short_then_eof", |case| {
            case.file("data", "short");
            case.warp(|warp| {
                warp.call_one(&OPEN_FILE, fopen("data", "r", FILE));
                warp.call_one(&READ_FROM_STREAM, fread(FILE, 200, "short"));
                warp.call_one(&READ_FROM_STREAM, fread(FILE, 200, ""));
            });
        }),
        case("read_from_stream/lanes_share_a_position", |case| {
            let content = noise(2, 29 * 70 + 9);
            case.file("data", &content);
            case.warp(|warp| {
                warp.call_one(&OPEN_FILE, fopen("data", "r", FILE));
                warp.share("file", ALL);
                let mut pieces = content.chunks(70);
                warp.call(&READ_FROM_STREAM, ALL)
                    .each(|_| fread(FILE, 70, pieces.next().unwrap_or_default()));
            });
        }),
        case("read_from_stream/stdin", |case| {
            case.stdin("abcde");
            case.warp(|warp| {
                let pieces = ["ab", "cd", "e", ""];
                warp.call(&READ_FROM_STREAM, LaneMask::first(4))
                    .each(|lane| fread(0x1000 | tag::STDIN, 2, pieces[lane as usize]));
                warp.call_one(&READ_FROM_STREAM, fread(tag::STDOUT, 2, ""));
            });
        }),
        case("write_to_stream/lanes_share_a_position", |case| {
            case.warp(|warp| {
                warp.call_one(&OPEN_FILE, fopen("new", "w", FILE));
                warp.share("file", ALL);
                warp.call(&WRITE_TO_STREAM, ALL)
                    .each(|lane| put(lane.to_string()).send("handle", FILE));
                warp.call_one(&CLOSE_FILE, fclose(FILE, 0));
            });
            case.expect_file("new", ALL.lanes().map(|lane| lane.to_string()).collect::<String>());
        }),
        case("write_to_stream/groups_share_a_handle", |case| {
            let lanes = LaneMask::first(16);
            case.warp(|warp| {
                warp.call_one(&OPEN_FILE, fopen("new", "w", FILE));
                warp.share("file", lanes);
                for group in [0x000F, 0x00F0, 0x0F00, 0xF000] {
                    warp.call(&WRITE_TO_STREAM, LaneMask(group))
                        .each(|lane| put(format!("{lane}\n")).send("handle", FILE));
                }
                warp.sync(lanes);
                warp.call_one(&CLOSE_FILE, fclose(FILE, 0));
            });
            case.expect_writes_to_last();
            case.expect_file_lines(
                "new",
                lanes.lanes().map(|lane| format!("{lane}\n")).collect::<String>(),
            );
        }),
        case("write_to_stream/warps_append_to_one_file", |case| {
            case.warps(4, |index, warp| {
                warp.call_one(&OPEN_FILE, fopen("log", "a", FILE));
                warp.call_one(
                    &WRITE_TO_STREAM,
                    put(format!("warp {index}\n")).send("handle", FILE),
                );
                warp.call_one(&CLOSE_FILE, fclose(FILE, 0));
            });
            case.expect_writes_to_last();
            case.expect_file_lines("log", "warp 0\nwarp 1\nwarp 2\nwarp 3\n");
        }),
        case("write_to_stream/large_calls_take_turns", |case| {
            // Each call needs 1,664 bytes beyond its own 64 KiB.
            let piece = |lane: u32| noise(lane.into(), 2100);
            case.warps(3, |index, warp| {
                warp.call_one(&OPEN_FILE, fopen(&index.to_string(), "w+", FILE));
                warp.share("file", ALL);
                warp.call(&WRITE_TO_STREAM, ALL).each(|lane| put(piece(lane)).send("handle", FILE));
                warp.call_one(&FSEEK, on(FILE, 0).send("offset", 0).send("whence", 0));
                warp.call(&READ_FROM_STREAM, ALL).each(|lane| fread(FILE, 2100, piece(lane)));
            });
            let whole: Vec<_> = ALL.lanes().flat_map(piece).collect();
            ["0", "1", "2"].into_iter().for_each(|path| case.expect_file(path, &whole));
        })
        .with_limits(|limits| limits.port_buffer_bytes_max = 2000),
        case("close_file/once", |case| {
            case.warp(|warp| {
                warp.call_one(&OPEN_FILE, fopen("new", "w", FILE));
                [0, -1]
                    .into_iter()
                    .for_each(|result| warp.call_one(&CLOSE_FILE, fclose(FILE, result)));
            });
            case.expect_file("new", "");
        }),
        case("close_file/standard_stream", |case| {
            case.warp(|warp| {
                warp.call_one(&CLOSE_FILE, fclose(0x2000 | tag::STDOUT, 0));
                warp.call_one(&WRITE_TO_STDERR, put("kept"));
            });
            case.expect_output(Output::Stderr, "kept");
        }),
        beyond_c("write_to_stream/to_a_closed_standard_stream", |case| {
            case.warp(|warp| {
                warp.call_one(&CLOSE_FILE, fclose(tag::STDOUT, 0));
                warp.call_one(&WRITE_TO_STREAM, fwrite_failing(tag::STDOUT));
            });
        }),
    ]
}

pub(super) fn cases() -> Vec<Case> {
    [opens(), transfers()].concat()
}
