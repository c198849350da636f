//! READ_FGETS, and a stream's flags and position.

use warpcall_wire::ports::PortOpcode;
use warpcall_wire::ports::opcodes::{
    CLEARERR, FEOF, FERROR, FFLUSH, FSEEK, FTELL, OPEN_FILE, READ_FGETS, READ_FROM_STREAM, UNGETC,
    WRITE_TO_STREAM, tag,
};
use warpcall_world::LaneMask;

use super::files::{fopen, fread, fwrite_failing};
use super::output::put;
use super::{FILE, STDIO, beyond_c, case, name_for, on};
use crate::{Case, PortWarp, Talk, Value};

const SET: i32 = 0;
const CURRENT: i32 = 1;
const END: i32 = 2;
const UNKNOWN_HANDLES: [u64; 2] = [4, 0x7F00_0000_1000];

/// One warp that has `content` open in `mode`, and leaves it as it is.
fn reading(
    name: &str,
    content: &'static str,
    mode: &'static str,
    describe: fn(&mut PortWarp),
) -> Case {
    Case::ports(format!("ports/{name}"), STDIO, move |case| {
        case.file("data", content);
        case.warp(|warp| {
            warp.call_one(&OPEN_FILE, fopen("data", mode, FILE));
            describe(warp);
        });
    })
}

pub(super) fn unknown_handle(
    opcode: &'static PortOpcode,
    talk: impl Fn(u64) -> Talk + Send + Sync + 'static,
) -> Case {
    Case::ports(
        name_for(opcode, "unknown_handle"),
        "the rules for handles in docs/ports.md",
        move |case| {
            case.warp(|warp| {
                warp.call(opcode, LaneMask::first(2))
                    .each(|lane| talk(UNKNOWN_HANDLES[lane as usize]))
            });
        },
    )
}

fn fgets(handle: impl Into<Value>, capacity: i64, line: Option<&str>) -> Talk {
    let line = line.map(|line| format!("{line}\0")).unwrap_or_default();
    Talk::new().send("capacity", capacity).send("handle", handle).expect("line", line)
}

fn fseek(handle: impl Into<Value>, offset: i64, whence: i32, result: i64) -> Talk {
    on(handle, result).send("offset", offset).send("whence", whence)
}

fn ungetc(handle: impl Into<Value>, character: i32, result: i64) -> Talk {
    on(handle, result).send("character", character)
}

fn clearerr(handle: impl Into<Value>) -> Talk {
    Talk::new().send("handle", handle)
}

fn read(warp: &mut PortWarp, size: u64, bytes: &str) {
    warp.call_one(&READ_FROM_STREAM, fread(FILE, size, bytes));
}

fn lines() -> Vec<Case> {
    vec![
        reading("read_fgets/eof", "one\n\nlast", "r", |warp| {
            for (line, ended) in [(Some("one\n"), 0), (Some("\n"), 0), (Some("last"), 1), (None, 1)]
            {
                warp.call_one(&READ_FGETS, fgets(FILE, 100, line));
                warp.call_one(&FEOF, on(FILE, ended));
            }
        }),
        reading("read_fgets/capacities", "abcdef\nghi\n", "r", |warp| {
            for (capacity, line) in [(1, ""), (2, "a"), (6, "bcdef"), (2, "\n"), (5, "ghi\n")] {
                warp.call_one(&READ_FGETS, fgets(FILE, capacity, Some(line)));
            }
        }),
        beyond_c("read_fgets/capacities_of_none_and_of_gigabytes", |case| {
            // Only the low 32 bits of an `int` count.
            let tries = [
                (0, None),
                (-1, None),
                ((1 << 32) + 3, Some("ab")),
                (i32::MAX.into(), Some("c\n")),
            ];
            case.stdin("abc\n");
            case.warp(|warp| {
                for (capacity, line) in tries {
                    warp.call_one(&READ_FGETS, fgets(tag::STDIN, capacity, line));
                }
            });
        }),
        reading("read_fgets/a_line_with_a_nul", "a\0b\nrest", "r", |warp| {
            warp.call_one(&READ_FGETS, fgets(FILE, 9, Some("a\0b\n")));
            read(warp, 9, "rest");
        }),
        case("read_fgets/a_line_for_each_lane", |case| {
            // With their NULs, the lines lie on both sides of a packet's end. The last is long.
            let line = |lane: u32| "x".repeat([53, 54, 55, 118, 119, 5000][lane as usize]) + "\n";
            case.stdin((0..6).map(line).collect::<String>() + "rest");
            case.warp(|warp| {
                warp.call(&READ_FGETS, LaneMask::first(6))
                    .each(|lane| fgets(tag::STDIN, 6000, Some(&line(lane))));
                warp.call_one(&READ_FROM_STREAM, fread(tag::STDIN, 9, "rest"));
            });
        }),
        reading("read_fgets/against_the_mode", "text\n", "a", |warp| {
            warp.call_one(&READ_FGETS, fgets(FILE, 9, None));
            warp.call_one(&FERROR, on(FILE, 1));
        }),
        unknown_handle(&READ_FGETS, |handle| fgets(handle, 9, None)),
    ]
}

fn flags() -> Vec<Case> {
    vec![
        reading("feof/only_after_a_read_past_the_end", "abc", "r", |warp| {
            for (size, bytes, ended) in [(3, "abc", 0), (0, "", 0), (1, "", 1)] {
                read(warp, size, bytes);
                warp.call_one(&FEOF, on(FILE, ended));
            }
            warp.call_one(&FERROR, on(FILE, 0));
        }),
        case("feof/of_stdin", |case| {
            case.warp(|warp| {
                warp.call_one(&FEOF, on(0x1000 | tag::STDIN, 0));
                warp.call_one(&READ_FROM_STREAM, fread(tag::STDIN, 1, ""));
                warp.call(&FEOF, LaneMask::first(2))
                    .each(|lane| on(tag::STDIN + u64::from(lane), (lane == 0).into()));
            });
        }),
        unknown_handle(&FEOF, |handle| on(handle, -1)),
        reading("ferror/sticks_through_reads_and_seeks", "abc", "r", |warp| {
            warp.call_one(&FERROR, on(FILE, 0));
            warp.call_one(&WRITE_TO_STREAM, fwrite_failing(FILE));
            read(warp, 2, "ab");
            warp.call_one(&FSEEK, fseek(FILE, 0, SET, 0));
            warp.call_one(&FERROR, on(FILE, 1));
        }),
        reading("ferror/reading_a_stream_for_writing", "abc", "a", |warp| {
            read(warp, 1, "");
            warp.call_one(&FERROR, on(FILE, 1));
            warp.call_one(&FEOF, on(FILE, 0));
        }),
        unknown_handle(&FERROR, |handle| on(handle, -1)),
        case("clearerr/lets_a_file_that_grew_be_read", |case| {
            const LOG: Value = Value::Handle("log");
            case.warp(|warp| {
                warp.call_one(&OPEN_FILE, fopen("new", "w", LOG));
                warp.call_one(&OPEN_FILE, fopen("new", "r", FILE));
                read(warp, 1, "");
                warp.call_one(&WRITE_TO_STREAM, put("more\n").send("handle", LOG));
                warp.call_one(&FFLUSH, on(LOG, 0));
                warp.call_one(&READ_FGETS, fgets(FILE, 9, None));
                warp.call_one(&CLEARERR, clearerr(FILE));
                warp.call_one(&READ_FGETS, fgets(FILE, 9, Some("more\n")));
            });
            case.expect_file("new", "more\n");
        }),
        reading("clearerr/clears_both_flags", "", "r", |warp| {
            read(warp, 1, "");
            warp.call_one(&WRITE_TO_STREAM, fwrite_failing(FILE));
            warp.call_one(&CLEARERR, clearerr(FILE));
            [&FEOF, &FERROR].into_iter().for_each(|opcode| warp.call_one(opcode, on(FILE, 0)));
        }),
        unknown_handle(&CLEARERR, clearerr),
    ]
}

fn positions() -> Vec<Case> {
    vec![
        reading("fseek/each_whence", "0123456789", "r", |warp| {
            for (offset, whence, byte) in
                [(3, SET, "3"), (2, CURRENT, "6"), (-7, CURRENT, "0"), (-1, END, "9"), (0, END, "")]
            {
                warp.call_one(&FSEEK, fseek(FILE, offset, whence, 0));
                read(warp, 1, byte);
            }
            warp.call_one(&FSEEK, fseek(FILE, 0, CURRENT, 0));
            warp.call_one(&FEOF, on(FILE, 0));
        }),
        case("fseek/past_the_end_leaves_a_hole", |case| {
            case.warp(|warp| {
                warp.call_one(&OPEN_FILE, fopen("new", "w+", FILE));
                warp.call_one(&FSEEK, fseek(FILE, 2, END, 0));
                warp.call_one(&WRITE_TO_STREAM, put("x").send("handle", FILE));
                warp.call_one(&FSEEK, fseek(FILE, 0, SET, 0));
                read(warp, 9, "\0\0x");
            });
            case.expect_file("new", "\0\0x");
        }),
        reading("fseek/failures_move_nothing", "0123456789", "r", |warp| {
            read(warp, 2, "01");
            for (offset, whence) in
                [(-1, SET), (-3, CURRENT), (-11, END), (i64::MAX, END), (i64::MIN, CURRENT), (0, 7)]
            {
                warp.call_one(&FSEEK, fseek(FILE, offset, whence, -1));
            }
            warp.call_one(&FSEEK, fseek(tag::STDIN, 0, SET, -1));
            read(warp, 1, "2");
        }),
        reading("fseek/as_llvms_ftell_sends_it", "0123456789", "r", |warp| {
            read(warp, 4, "0123");
            // These are stale words, and no server can know that.
            warp.call_one(&FSEEK, fseek(FILE, 2, SET, 0));
            warp.call_one(&FTELL, on(FILE, 2));
        }),
        unknown_handle(&FSEEK, |handle| fseek(handle, 0, SET, -1)),
        reading("ftell/follows_reads_and_seeks", "one\ntwo\n", "r", |warp| {
            warp.call_one(&FTELL, on(FILE, 0));
            warp.call_one(&READ_FGETS, fgets(FILE, 100, Some("one\n")));
            warp.call_one(&FTELL, on(FILE, 4));
            warp.call_one(&FSEEK, fseek(FILE, 1 << 33, SET, 0));
            warp.call_one(&FTELL, on(FILE, 1 << 33));
            warp.call_one(&FTELL, on(tag::STDOUT, -1));
        }),
        case("ftell/when_appending", |case| {
            for (mode, start) in [("a", 3), ("a+", 0)] {
                case.file(mode, "abc");
                case.warp(|warp| {
                    warp.call_one(&OPEN_FILE, fopen(mode, mode, FILE));
                    warp.call_one(&FTELL, on(FILE, start));
                    warp.call_one(&FSEEK, fseek(FILE, 1, SET, 0));
                    warp.call_one(&WRITE_TO_STREAM, put("de").send("handle", FILE));
                    warp.call_one(&FTELL, on(FILE, 5));
                });
                case.expect_file(mode, "abcde");
            }
        }),
        unknown_handle(&FTELL, |handle| on(handle, -1)),
        reading("fflush/every_stream_and_each_kind", "", "r+", |warp| {
            let handles = [0.into(), FILE, tag::STDOUT.into(), tag::STDIN.into()];
            handles.into_iter().for_each(|handle| warp.call_one(&FFLUSH, on(handle, 0)));
        }),
        // POSIX asks for this, and glibc 2.36 reads "cc".
        beyond_c("fflush/drops_what_was_pushed_back", |case| {
            case.file("data", "abc");
            case.warp(|warp| {
                warp.call_one(&OPEN_FILE, fopen("data", "r", FILE));
                read(warp, 2, "ab");
                warp.call_one(&UNGETC, ungetc(FILE, 88, 88));
                warp.call_one(&FFLUSH, on(FILE, 0));
                read(warp, 9, "bc");
            });
        }),
        unknown_handle(&FFLUSH, |handle| on(handle, -1)),
        reading("ungetc/last_in_first_out", "abc", "r", |warp| {
            read(warp, 9, "abc");
            warp.share("file", LaneMask::first(2));
            warp.call(&UNGETC, LaneMask::first(2))
                .each(|lane| ungetc(FILE, 88 + lane as i32, (88 + lane).into()));
            warp.call_one(&FEOF, on(FILE, 0));
            warp.call_one(&FTELL, on(FILE, 1));
            read(warp, 9, "YX");
        }),
        reading("ungetc/takes_a_byte_and_not_eof", "a", "r", |warp| {
            read(warp, 1, "a");
            warp.call_one(&UNGETC, ungetc(FILE, -1, -1));
            warp.call_one(&UNGETC, ungetc(FILE, 0x141, 0x41));
            read(warp, 1, "A");
            warp.call_one(&UNGETC, ungetc(FILE, -2, 254));
            warp.call_one(&FSEEK, fseek(FILE, 0, CURRENT, 0));
            read(warp, 1, "a");
        }),
        beyond_c("ungetc/into_an_output", |case| {
            case.warp(|warp| warp.call_one(&UNGETC, ungetc(tag::STDOUT, 88, -1)));
        }),
        case("ungetc/4096_into_stdin", |case| {
            case.stdin("\nrest");
            case.warp(|warp| {
                warp.call(&UNGETC, LaneMask::first(32))
                    .rounds(|_| 128)
                    .each(|_| ungetc(tag::STDIN, 88, 88));
                warp.call_one(
                    &READ_FGETS,
                    fgets(tag::STDIN, 5000, Some(&("X".repeat(4096) + "\n"))),
                );
            });
        })
        .large(),
        unknown_handle(&UNGETC, |handle| ungetc(handle, 88, -1)),
    ]
}

pub(super) fn cases() -> Vec<Case> {
    [lines(), flags(), positions()].concat()
}
