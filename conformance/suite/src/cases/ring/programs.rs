//! RUN_CMD, POPEN, PCLOSE, DLOPEN, DLCALL and DLCLOSE.

use warpcall_wire::Permission;
use warpcall_wire::ring::opcodes::{
    CD, CLOSE, DLCALL, DLCLOSE, DLOPEN, OPEN, PCLOSE, POPEN, READ, READLINE, RUN_CMD, WRITE,
};
use warpcall_wire::ring::{Codec, Compression};
use warpcall_world::LaneMask;

use super::read::read_of;
use super::{case_of, code, done, error, named, open, result, write};
use crate::cases::data::text;
use crate::{Answer, Case, Request, Ring, Scenario};

/// glibc's resolver has a base64 encoder of just the type that DLCALL calls.
const LIBRARY: &str = "libresolv.so.2";
const ENCODE: &str = "__b64_ntop";
const READING: i64 = 0;
const WRITING: i64 = 1;

fn command_case(name: &str, describe: fn(&mut Scenario<Ring>)) -> Case {
    case_of("POSIX sh, and wait(2)'s statuses", name, describe).allowing(Permission::Commands)
}

fn library_case(name: &str, describe: fn(&mut Scenario<Ring>)) -> Case {
    case_of("dlopen(3), and RFC 4648's base64", name, describe).allowing(Permission::Libraries)
}

fn pipe(command: &str, mode: i64) -> Request {
    named("pipe").text(command).offset(mode)
}

fn commands() -> Vec<Case> {
    vec![
        command_case("run_cmd/runs_in_the_servers_working_folder", |case| {
            case.folder("folder");
            case.warp(|warp| {
                warp.request_one(&CD, code(0).path("folder"));
                warp.request_one(&RUN_CMD, code(0).text("echo made > new"));
                warp.request_one(&READ, read_of(b"made\n", 0, 9).path("new"));
            });
            case.expect_file("folder/new", "made\n");
        }),
        command_case("run_cmd/wait_statuses", |case| {
            let commands = [
                ("exit 3", 3 << 8),
                ("kill -9 $$", 9),
                ("./missing 2>/dev/null", 127 << 8),
                ("nul\0", -1),
            ];
            case.warp(|warp| {
                warp.request(&RUN_CMD, LaneMask::first(4), |lane| {
                    code(commands[lane as usize].1).text(commands[lane as usize].0)
                });
            });
        }),
        command_case("run_cmd/takes_turns_at_the_limit", |case| {
            case.warp(|warp| {
                warp.request(&RUN_CMD, LaneMask::first(3), |lane| {
                    code((lane << 8) as i32).text(format!("exit {lane}"))
                })
            });
        })
        .with_limits(|limits| limits.commands_max = 1),
        command_case("run_cmd/empty_and_too_long", |case| {
            case.warp(|warp| {
                warp.request_one(&RUN_CMD, code(0).text("exit   0"));
                for request in [error().text("exit    0"), error().text(""), error().name([1, 0])] {
                    warp.request_one(&RUN_CMD, request);
                }
            });
        })
        .with_limits(|limits| limits.text_bytes_max = 8),
        command_case("popen/reading", |case| {
            case.warp(|warp| {
                warp.request_one(&POPEN, pipe("echo one; echo two", READING));
                warp.request_one(&READLINE, result("one", 20).handle("pipe"));
                warp.request_one(&WRITE, error().payload("lost").handle("pipe"));
                warp.request_one(&READ, read_of(b"two\n", 0, 20).handle("pipe").offset(50));
                warp.request_one(&READ, read_of(b"", 0, 20).handle("pipe"));
                warp.request_one(&PCLOSE, code(0).handle("pipe"));
            });
        }),
        command_case("popen/reading_more_than_a_pipe_holds_compressed", |case| {
            let content = text(1, 150_000);
            case.file("data", &content);
            case.warp(|warp| {
                warp.request_one(&POPEN, pipe("cat data", READING));
                let request =
                    Request::expecting(Answer::Result(Codec::Lz4Frame, content.as_slice().into()));
                warp.request_one(
                    &READ,
                    request.handle("pipe").count(160_000).compression(Compression::LZ4_FRAME),
                );
                warp.request_one(&PCLOSE, code(0).handle("pipe"));
            });
        }),
        command_case("popen/writing_more_than_a_pipe_holds", |case| {
            let content = text(2, 150_000);
            case.warp(|warp| {
                warp.request_one(&POPEN, pipe("cat > new", WRITING));
                warp.request_one(&WRITE, write(&content).handle("pipe"));
                warp.request_one(&READ, error().handle("pipe").count(4));
                warp.request_one(&PCLOSE, code(0).handle("pipe"));
            });
            case.expect_file("new", content);
        }),
        command_case("popen/failures", |case| {
            case.warp(|warp| {
                [2, -1].into_iter().for_each(|mode| {
                    warp.request_one(&POPEN, error().text("echo > new").offset(mode))
                });
                warp.request_one(&POPEN, error().text("nul\0"));
                warp.request_one(&POPEN, pipe("true", READING));
                warp.request_one(&POPEN, error().text("echo > new"));
                // No command may outlive the case's folder.
                warp.request_one(&READ, read_of(b"", 0, 1).handle("pipe"));
                warp.request_one(&CLOSE, done().handle("pipe"));
                warp.request_one(&POPEN, pipe("true", READING));
                warp.request_one(&PCLOSE, code(0).handle("pipe"));
            });
        })
        .with_limits(|limits| limits.commands_max = 1),
        command_case("pclose/waits_for_the_status", |case| {
            case.warp(|warp| {
                warp.request_one(&POPEN, pipe("read word; echo $word > new; exit 5", WRITING));
                warp.request_one(&WRITE, write("late").handle("pipe"));
                warp.request_one(&PCLOSE, code(5 << 8).handle("pipe"));
                warp.request_one(&READ, read_of(b"late\n", 0, 9).path("new"));
                warp.request_one(&PCLOSE, error().handle("pipe"));
            });
            case.expect_file("new", "late\n");
        }),
        command_case("pclose/closes_nothing_but_pipes", |case| {
            case.file("data", "content");
            case.warp(|warp| {
                warp.request_one(&OPEN, open("data", 0));
                for request in [error().handle("file"), error().name([1, 0]), error().path("data")]
                {
                    warp.request_one(&PCLOSE, request);
                }
                warp.request_one(&READ, read_of(b"content", 0, 9).handle("file"));
            });
        }),
    ]
}

fn library() -> Request {
    named("library").text(LIBRARY)
}

fn encodes(input: &str, output: impl AsRef<[u8]>) -> Request {
    let room = output.as_ref().len() as i32;
    done().base("library").text(ENCODE).payload(input).room2(room).expect_second(output)
}

fn libraries() -> Vec<Case> {
    vec![
        library_case("dlopen/each_time_a_handle_of_its_own", |case| {
            case.warp(|warp| {
                warp.request_one(&DLOPEN, named("first").text(LIBRARY).misaligned_by(1));
                warp.request_one(&DLOPEN, library());
                warp.request_one(&DLCLOSE, done().base("first"));
                warp.request_one(&DLCALL, encodes("foo", "Zm9v\0"));
            });
        }),
        library_case("dlopen/failures_are_zero", |case| {
            case.file("text.so", "no library");
            case.warp(|warp| {
                for name in ["libmissing.so.77", "./text.so", "nul\0.so"] {
                    warp.request_one(&DLOPEN, Request::expecting(Answer::raw([0; 8])).text(name));
                }
                warp.request_one(&DLOPEN, error().text(""));
            });
        }),
        library_case("dlcall/fills_the_whole_range", |case| {
            case.warp(|warp| {
                warp.request_one(&DLOPEN, library());
                warp.share("library", LaneMask::first(3));
                let calls = [("foobar", "Zm9vYmFy\0\0\0"), ("", "\0"), ("too long", "")];
                warp.request(&DLCALL, LaneMask::first(3), |lane| {
                    encodes(calls[lane as usize].0, calls[lane as usize].1)
                });
            });
        }),
        library_case("dlcall/failures", |case| {
            case.warp(|warp| {
                warp.request_one(&DLOPEN, library());
                let call = || error().base("library").text(ENCODE).room2(8);
                for request in [
                    call().text("missing"),
                    call().offset(4),
                    call().offset(1 << 32),
                    call().room2(-1),
                    call().room2(i32::MAX / 2),
                    error().offset(1).text(ENCODE),
                ] {
                    warp.request_one(&DLCALL, request);
                }
            });
        }),
        library_case("dlclose/once", |case| {
            case.warp(|warp| {
                warp.request_one(&DLOPEN, library());
                warp.request_one(&CLOSE, error().handle("library"));
                warp.request_one(&DLCLOSE, done().base("library"));
                warp.request_one(&DLCLOSE, error().base("library"));
                warp.request_one(&DLCALL, error().base("library").text(ENCODE));
            });
        }),
        library_case("dlclose/closes_nothing_but_libraries", |case| {
            case.file("data", "content");
            case.warp(|warp| {
                warp.request_one(&OPEN, open("data", 0));
                for request in [error().base("file"), error(), error().offset(-1)] {
                    warp.request_one(&DLCLOSE, request);
                }
                warp.request_one(&READ, read_of(b"content", 0, 9).handle("file"));
            });
        }),
    ]
}

pub(super) fn cases() -> Vec<Case> {
    [commands(), libraries()].concat()
}
