//! WRITE, CREATE, DELETE, TRUNCATE, OPEN, CLOSE and FSYNC.

use warpcall_wire::ring::opcodes::{CLOSE, CREATE, DELETE, FSYNC, OPEN, READ, TRUNCATE, WRITE};
use warpcall_world::{LaneMask, Output};

use super::read::read_of;
use super::{FILE_SEMANTICS, case_of, done, error, open, write};
use crate::cases::ALL;
use crate::cases::data::noise;
use crate::{Case, Ring, Scenario};

const APPEND: i64 = -1;

fn case(name: &str, describe: fn(&mut Scenario<Ring>)) -> Case {
    case_of(FILE_SEMANTICS, name, describe)
}

fn writes() -> Vec<Case> {
    vec![
        case("write/creates_and_never_truncates", |case| {
            case.warp(|warp| {
                warp.request_one(&WRITE, write("twenty bytes of text").path("new"));
                warp.request_one(&WRITE, write("WORDS").path("new").offset(7));
                warp.request_one(&READ, read_of(b"twenty WORDS of text", 0, 100).path("new"));
            });
            case.expect_file("new", "twenty WORDS of text");
        }),
        case("write/past_the_end", |case| {
            case.file("data", "ab");
            case.warp(|warp| {
                for (text, offset) in [("c", APPEND), ("d", -3), ("e", 7)] {
                    warp.request_one(&WRITE, write(text).path("data").offset(offset));
                }
            });
            case.expect_file("data", "abc\0\0d\0e");
        }),
        case("write/nothing", |case| {
            case.warp(|warp| warp.request_one(&WRITE, write("").path("new").offset(10)));
            case.expect_file("new", "");
        }),
        case("write/large", |case| {
            let content = noise(1, 200_000);
            case.warp(|warp| {
                warp.request_one(&WRITE, write(&content).path("new").misaligned_by(1))
            });
            case.expect_file("new", content);
            case.expect_writes_to_last();
        }),
        case("write/concurrently_to_a_new_file", |case| {
            case.warp(|warp| {
                warp.request(&WRITE, ALL, |lane| {
                    write([b'A' + lane as u8]).path("new").offset(lane.into())
                })
            });
            case.expect_writes_to_last();
            case.expect_file("new", (b'A'..).take(32).collect::<Vec<_>>());
        }),
        case("write/concurrent_appends", |case| {
            let line = |warp: u32, lane: u32| format!("{warp}.{lane}\n");
            case.warp(|warp| {
                warp.request(&WRITE, LaneMask::first(8), |lane| {
                    write(line(0, lane)).path("log").offset(APPEND)
                })
            });
            case.warp(|warp| {
                warp.request_one(&OPEN, open("log", 1));
                warp.share("file", LaneMask::first(8));
                warp.request(&WRITE, LaneMask::first(8), |lane| {
                    write(line(1, lane)).handle("file").offset(APPEND)
                });
            });
            case.file("log", "");
            case.expect_writes_to_last();
            case.expect_file_lines(
                "log",
                (0..16).map(|index| line(index / 8, index % 8)).collect::<String>(),
            );
        }),
        case("write/by_path_and_by_handle_at_once", |case| {
            let piece = |warp: u32, lane: u32| noise((8 * warp + lane).into(), 40);
            case.warps(2, |index, warp| {
                let (lanes, at) = (LaneMask::first(4), |lane| i64::from(40 * (4 * index + lane)));
                warp.request(&WRITE, lanes, |lane| {
                    write(piece(index, lane)).path("by_path").offset(at(lane))
                });
                warp.request(&OPEN, lanes, |_| open("by_handle", 1));
                warp.request(&WRITE, lanes, |lane| {
                    write(piece(index, lane)).handle("file").offset(at(lane))
                });
                warp.request(&CLOSE, lanes, |_| done().handle("file"));
            });
            let whole: Vec<_> = (0..8).flat_map(|index| piece(index / 4, index % 4)).collect();
            case.file("by_handle", "");
            ["by_path", "by_handle"].into_iter().for_each(|path| case.expect_file(path, &whole));
            case.expect_writes_to_last();
        }),
        case("write/left_to_the_shutdown", |case| {
            case.warp(|warp| {
                let pending = warp.submit(&WRITE, LaneMask::first(4), |lane| {
                    write(lane.to_string()).path("new").offset(lane.into())
                });
                warp.leave(pending);
            });
            case.expect_file("new", "0123");
            case.expect_writes_to_last();
        }),
        case("write/standard_stream_over_64_kib", |case| {
            let content = noise(3, 150_000);
            case.warp(|warp| warp.request_one(&WRITE, write(&content).name([1, 0])));
            case.expect_output(Output::Stdout, content);
        }),
        case("write/standard_streams", |case| {
            let line = |lane: u32| format!("lane {lane}\n");
            case.warp(|warp| {
                warp.request(&WRITE, LaneMask::first(8), |lane| {
                    write(line(lane)).name([1, 0]).offset(APPEND)
                });
                warp.request_one(&WRITE, write("trouble\n").name([2, 0]).offset(100));
                warp.request_one(&WRITE, error().payload("input").name([0, 0]));
                warp.request_one(&READ, error().name([1, 0]).count(4));
            });
            case.expect_output_lines(Output::Stdout, (0..8).map(line).collect::<String>());
            case.expect_output(Output::Stderr, "trouble\n");
        }),
        case("write/unopenable_path", |case| {
            case.folder("folder");
            case.warp(|warp| {
                for path in ["missing/file", "folder"] {
                    warp.request_one(&WRITE, error().payload("text").path(path));
                    warp.request_one(&CREATE, error().path(path));
                }
            });
        }),
        case("create/new_and_existing", |case| {
            case.file("emptied", "old content");
            case.file("replaced", "old content");
            case.warp(|warp| {
                for (path, content) in [("new", ""), ("emptied", ""), ("replaced", "short")] {
                    warp.request_one(&CREATE, write(content).path(path));
                }
            });
            for (path, content) in [("new", ""), ("emptied", ""), ("replaced", "short")] {
                case.expect_file(path, content);
            }
        }),
        case("create/on_a_handle_truncates_nothing", |case| {
            case.file("data", "0123456789");
            case.warp(|warp| {
                warp.request_one(&OPEN, open("data", 1));
                warp.request_one(&CREATE, write("ab").handle("file"));
                warp.request_one(&CREATE, write("cd").handle("file"));
            });
            case.expect_file("data", "abcd456789");
        }),
    ]
}

fn removals() -> Vec<Case> {
    vec![
        case("delete/file_folder_and_link", |case| {
            case.file("file", "gone");
            case.file("target", "kept");
            case.folder("folder");
            case.link("link", "target");
            case.warp(|warp| {
                warp.request(&DELETE, LaneMask::first(3), |lane| {
                    done().path(["file", "folder", "link"][lane as usize])
                });
            });
            ["file", "folder", "link"].into_iter().for_each(|path| case.expect_removed(path));
        }),
        case("delete/failures", |case| {
            case.folder("full");
            case.file("full/file", "kept");
            case.warp(|warp| {
                warp.request_one(&DELETE, error().path("missing"));
                warp.request_one(&DELETE, error().path("full"));
                warp.request_one(&DELETE, error().name([1, 0]));
            });
        }),
        case("truncate/shorter_and_longer", |case| {
            let sizes = [
                ("emptied", 0, ""),
                ("shorter", 3, "abc"),
                ("same", 6, "abcdef"),
                ("longer", 8, "abcdef\0\0"),
            ];
            for (path, size, content) in sizes {
                case.file(path, "abcdef");
                case.warp(|warp| warp.request_one(&TRUNCATE, done().path(path).count(size)));
                case.expect_file(path, content);
            }
        }),
        case("truncate/failures", |case| {
            case.file("data", "kept");
            case.warp(|warp| {
                warp.request_one(&TRUNCATE, error().path("missing").count(1));
                warp.request_one(&TRUNCATE, error().path("data").count(-1));
            });
        }),
    ]
}

fn handles() -> Vec<Case> {
    vec![
        case("open/read_only", |case| {
            case.file("data", "content");
            case.warp(|warp| {
                warp.request_one(&OPEN, open("data", 0).misaligned_by(1));
                warp.request_one(&READ, read_of(b"content", 3, 10).handle("file"));
                warp.request_one(&WRITE, error().payload("x").handle("file"));
                warp.request_one(&CLOSE, done().handle("file"));
            });
        }),
        case("open/writing_modes", |case| {
            for (path, mode, content) in
                [("update", 1, "newtent"), ("replace", 2, "new"), ("append", 3, "contentnew")]
            {
                case.file(path, "content");
                case.warp(|warp| {
                    warp.request_one(&OPEN, open(path, mode));
                    warp.request_one(&WRITE, write("new").handle("file"));
                    // By path, and before the close: a write is visible once it is complete.
                    warp.request_one(&READ, read_of(content.as_bytes(), 0, 20).path(path));
                });
                case.expect_file(path, content);
            }
        }),
        case("open/failures", |case| {
            case.file("data", "kept");
            case.warp(|warp| {
                for (path, mode) in
                    [("missing", 0), ("missing", 1), ("missing/file", 2), ("data", -1)]
                {
                    warp.request_one(&OPEN, error().path(path).offset(mode));
                }
            });
        }),
        case("open/one_handle_for_every_lane", |case| {
            let content = noise(2, 32 * 50);
            case.file("data", &content);
            case.warp(|warp| {
                warp.request_one(&OPEN, open("data", 0));
                warp.share("file", ALL);
                warp.request(&READ, ALL, |lane| {
                    read_of(&content, 50 * lane as usize, 50).handle("file")
                });
                warp.sync(ALL);
                warp.request_one(&CLOSE, done().handle("file"));
            });
        }),
        case("open/a_handle_for_each_lane", |case| {
            let (lanes, name) = (LaneMask::first(6), |lane: u32| format!("file{lane}"));
            lanes.lanes().for_each(|lane| case.file(&name(lane), name(lane)));
            case.warp(|warp| {
                warp.request(&OPEN, lanes, |lane| open(&name(lane), 0));
                warp.request(&READ, lanes, |lane| {
                    read_of(name(lane).as_bytes(), 0, 9).handle("file")
                });
                warp.request(&CLOSE, lanes, |_| done().handle("file"));
            });
        }),
        case("open/result_at_the_start_of_the_heap", |case| {
            case.heap_bytes(4096);
            case.file("data", "content");
            case.warp(|warp| {
                // Upstream's client sends a count of 0, and so leaves `data.x` at 0.
                warp.request_one(&OPEN, open("data", 0).data_at(0));
                warp.request_one(&READ, read_of(b"content", 0, 10).handle("file"));
            });
        }),
        case("open/handle_limit", |case| {
            case.file("data", "kept");
            case.warp(|warp| {
                warp.request_one(&OPEN, open("data", 0));
                warp.request_one(&OPEN, error().path("data").offset(2));
                warp.request_one(&CLOSE, done().handle("file"));
                warp.request_one(&OPEN, open("data", 0));
            });
        })
        .with_limits(|limits| limits.handles_max = 1),
        case("fsync/by_path_and_by_handle", |case| {
            case.warp(|warp| {
                warp.request_one(&OPEN, open("new", 2));
                warp.request_one(&WRITE, write("safe").handle("file"));
                warp.request_one(&FSYNC, done().handle("file"));
                warp.request_one(&FSYNC, done().path("new"));
                warp.request_one(&FSYNC, done().name([1, 0]));
            });
            case.expect_file("new", "safe");
        }),
        case("fsync/failures", |case| {
            case.folder("folder");
            case.warp(|warp| {
                for request in
                    [error().path("missing"), error().path("folder"), error().name([4, 0])]
                {
                    warp.request_one(&FSYNC, request);
                }
            });
        }),
        case("close/stale_handle", |case| {
            case.file("data", "content");
            case.warp(|warp| {
                warp.request_one(&OPEN, open("data", 0));
                warp.request_one(&CLOSE, done().handle("file"));
                warp.request_one(&CLOSE, error().handle("file"));
                warp.request_one(&READ, error().handle("file").count(4));
            });
        }),
        case("close/a_path_closes_nothing", |case| {
            case.file("data", "content");
            case.warp(|warp| {
                warp.request_one(&OPEN, open("data", 0));
                warp.request_one(&CLOSE, error().path("data"));
                // Paths whose heap offsets are the first handle numbers.
                warp.request(&CLOSE, LaneMask::first(8), |lane| error().name([lane as i32, 12]));
                warp.sync(LaneMask::first(8));
                warp.request_one(&READ, read_of(b"content", 0, 10).handle("file"));
            });
        }),
        case("close/standard_stream", |case| {
            case.warp(|warp| {
                warp.request_one(&CLOSE, done().name([1, 0]));
                warp.request_one(&WRITE, error().payload("lost").name([1, 0]));
                warp.request_one(&WRITE, write("kept").name([2, 0]));
            });
            case.expect_output(Output::Stderr, "kept");
        }),
    ]
}

pub(super) fn cases() -> Vec<Case> {
    [writes(), removals(), handles()].concat()
}
