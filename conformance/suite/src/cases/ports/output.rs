//! Writes to the standard streams.

use warpcall_wire::ports::Release;
use warpcall_wire::ports::opcodes::{
    CLOSE_FILE, WRITE_TO_STDERR, WRITE_TO_STDOUT, WRITE_TO_STDOUT_NEWLINE, WRITE_TO_STREAM, tag,
};
use warpcall_world::{LaneMask, Output};

use super::files::fclose;
use super::{STDIO, beyond_c};
use crate::cases::ALL;
use crate::cases::data::{noise, text};
use crate::{Case, Talk};

pub(super) fn put(bytes: impl AsRef<[u8]>) -> Talk {
    Talk::new().send("bytes", bytes.as_ref()).expect("written", bytes.as_ref().len())
}

fn puts(line: &str) -> Talk {
    Talk::new().send("bytes", line).expect("written", line.len() + 1)
}

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::ports("ports/write_to_stdout/lanes_in_ascending_order", STDIO, |case| {
            let lanes = LaneMask(0x8000_8421);
            case.warp(|warp| {
                warp.call(&WRITE_TO_STDOUT, lanes).each(|lane| put(format!("<{lane}>")))
            });
            case.expect_output(Output::Stdout, "<0><5><10><15><31>");
        }),
        Case::ports("ports/write_to_stdout/boundaries", STDIO, |case| {
            let pieces = [0, 56, 57, 120, 121].map(|length| text(length as u64, length));
            case.warp(|warp| {
                pieces.iter().for_each(|piece| warp.call_one(&WRITE_TO_STDOUT, put(piece)))
            });
            case.expect_output(Output::Stdout, pieces.concat());
        }),
        Case::ports("ports/write_to_stdout/any_bytes", STDIO, |case| {
            let bytes = [b"\0\x1b[2J\xff".to_vec(), noise(1, 1000)];
            case.warp(|warp| {
                warp.call(&WRITE_TO_STDOUT, LaneMask::first(2))
                    .each(|lane| put(&bytes[lane as usize]))
            });
            case.expect_output(Output::Stdout, bytes.concat());
        }),
        Case::ports("ports/write_to_stderr/apart_from_stdout", STDIO, |case| {
            case.layout(Release::Llvm19, 2, 32);
            case.warp(|warp| {
                warp.call(&WRITE_TO_STDERR, LaneMask(0b01)).each(|_| put("trouble\n"));
                warp.call(&WRITE_TO_STDOUT, LaneMask(0b10)).each(|_| put("news\n"));
            });
            case.expect_output(Output::Stderr, "trouble\n");
            case.expect_output(Output::Stdout, "news\n");
        }),
        beyond_c("write_to_stderr/once_it_is_closed", |case| {
            case.warp(|warp| {
                warp.call_one(&CLOSE_FILE, fclose(tag::STDERR, 0));
                warp.call_one(
                    &WRITE_TO_STDERR,
                    Talk::new().send("bytes", "lost").expect("written", 0),
                );
            });
        }),
        beyond_c("write_to_stdout_newline/once_it_is_closed", |case| {
            case.warp(|warp| {
                warp.call_one(&CLOSE_FILE, fclose(tag::STDOUT, 0));
                for opcode in [&WRITE_TO_STDOUT_NEWLINE, &WRITE_TO_STDOUT] {
                    warp.call_one(opcode, Talk::new().send("bytes", "lost").expect("written", 0));
                }
            });
        }),
        Case::ports("ports/write_to_stdout_newline/counts_its_newline", STDIO, |case| {
            let lines = ["one", "", "three"];
            case.warp(|warp| {
                warp.call(&WRITE_TO_STDOUT_NEWLINE, LaneMask::first(3))
                    .each(|lane| puts(lines[lane as usize]))
            });
            case.expect_output(Output::Stdout, "one\n\nthree\n");
        }),
        Case::ports("ports/write_to_stdout_newline/lines_stay_whole", STDIO, |case| {
            let line = |thread: u32| format!("{thread}:{}", "=".repeat(thread as usize));
            case.warps(3, |index, warp| {
                warp.call(&WRITE_TO_STDOUT_NEWLINE, ALL)
                    .converged()
                    .each(|lane| puts(&line(32 * index + lane)));
            });
            case.expect_output_lines(
                Output::Stdout,
                (0..96).map(|thread| line(thread) + "\n").collect::<String>(),
            );
        }),
        Case::ports("ports/write_to_stream/standard_streams_by_tag", STDIO, |case| {
            // Above the tag is the address of a placeholder on the device.
            let handle = |tag: u64| 0x7F12_3456_7890 | tag;
            case.warp(|warp| {
                warp.call(&WRITE_TO_STREAM, LaneMask::first(4)).each(|lane| match lane {
                    0 => put("out ").send("handle", handle(tag::STDOUT)),
                    1 => put("err").send("handle", handle(tag::STDERR)),
                    2 => Talk::new()
                        .send("handle", handle(tag::STDIN))
                        .send("bytes", "in")
                        .expect("written", 0),
                    _ => put("again").send("handle", tag::STDOUT),
                });
            });
            case.expect_output(Output::Stdout, "out again");
            case.expect_output(Output::Stderr, "err");
        }),
    ]
}
