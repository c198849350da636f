//! printf in one round trip. Records are laid out by hand, and expected texts are glibc's.

use warpcall_wire::ports::opcodes::{OPEN_FILE, PRINTF_INLINE, tag};
use warpcall_world::{LaneMask, Output};

use super::files::fopen;
use super::{FILE, case};
use crate::{Case, Talk};

const NOT_NULL: [u8; 8] = 1_u64.to_le_bytes();

/// `texts` is the format and the strings, each with its NUL.
fn record(handle: u64, arguments: &[&[u8]], texts: &str) -> Vec<u8> {
    let arguments = arguments.concat();
    let head = [handle as u32, arguments.len() as u32].map(u32::to_le_bytes);
    [head.as_flattened(), &arguments, texts.as_bytes()].concat()
}

fn print(record: Vec<u8>, written: i64) -> Talk {
    Talk::new().send("record", record).expect("written", written)
}

pub(super) fn cases() -> Vec<Case> {
    vec![
        case("printf_inline/lanes_with_strings_of_their_own", |case| {
            let (long, half) = ("long ".repeat(30), 0.5_f64.to_le_bytes());
            let prints = [
                (record(tag::STDOUT, &[&7_i32.to_le_bytes(), &half], "%d %.1f\n\0"), "7 0.5\n"),
                (record(tag::STDOUT, &[&NOT_NULL, &NOT_NULL], "%s|%3s\n\0one\0\0"), "one|   \n"),
                (record(tag::STDOUT, &[&[0; 8], &NOT_NULL], "%s %s\n\0two\0"), "(null) two\n"),
                (record(tag::STDOUT, &[&NOT_NULL], &format!("%s\0{long}\0")), &long),
            ];
            case.warp(|warp| {
                warp.call(&PRINTF_INLINE, LaneMask::first(4)).each(|lane| {
                    let (record, text) = &prints[lane as usize];
                    print(record.clone(), text.len() as i64)
                });
            });
            case.expect_output(Output::Stdout, prints.map(|print| print.1).concat());
        }),
        case("printf_inline/each_lane_to_its_own_stream", |case| {
            // The first file that a server opens has the handle 4.
            let handles = [tag::STDOUT, 4, 4, tag::STDERR, 8, 0, tag::STDOUT];
            case.warp(|warp| {
                warp.call_one(&OPEN_FILE, fopen("new", "w", FILE));
                warp.call(&PRINTF_INLINE, LaneMask::first(7)).each(|lane| {
                    let record = record(handles[lane as usize], &[&lane.to_le_bytes()], "<%d>\0");
                    print(record, if [4, 5].contains(&lane) { -1 } else { 3 })
                });
            });
            case.expect_output(Output::Stdout, "<0><6>");
            case.expect_output(Output::Stderr, "<3>");
            case.expect_file("new", "<1><2>");
        }),
        case("printf_inline/records_that_are_cut_short", |case| {
            let whole = record(tag::STDOUT, &[&NOT_NULL], "[%s]\0ab\0");
            // The format's NUL is byte 20. A string may lack its own, or be missing.
            let cuts = [(0, -1), (7, -1), (15, -1), (20, -1), (21, 2), (22, 3)];
            case.warp(|warp| {
                warp.call(&PRINTF_INLINE, LaneMask::first(6)).each(|lane| {
                    let (length, written) = cuts[lane as usize];
                    print(whole[..length].to_vec(), written)
                });
            });
            case.expect_output(Output::Stdout, "[][a]");
        }),
        case("printf_inline/at_its_limits", |case| {
            case.warp(|warp| {
                for (format, written) in [("%8d", 8), ("%9d", -1), ("1234", 4), ("12345", -1)] {
                    let record = record(tag::STDOUT, &[&[1, 0, 0, 0]], &format!("{format}\0"));
                    warp.call_one(&PRINTF_INLINE, print(record, written));
                }
            });
            case.expect_output(Output::Stdout, "       11234");
        })
        .with_limits(|limits| (limits.printf_bytes_max, limits.text_bytes_max) = (8, 4)),
        case("printf_inline/warps_share_a_write", |case| {
            let line = |thread: u32| format!("thread {thread}\n");
            case.warps(6, |index, warp| {
                warp.call(&PRINTF_INLINE, LaneMask::first(3)).each(|lane| {
                    let thread = 3 * index + lane;
                    let record = record(tag::STDOUT, &[&thread.to_le_bytes()], "thread %u\n\0");
                    print(record, line(thread).len() as i64)
                });
            });
            case.expect_output_lines(Output::Stdout, (0..18).map(line).collect::<String>());
        }),
    ]
}
