//! The six printf opcodes, and their older dialect. Expected texts are glibc's.

use warpcall_wire::ports::opcodes::{
    CLOSE_FILE, FERROR, OPEN_FILE, PRINTF_TO_STDERR, PRINTF_TO_STDERR_PACKED, PRINTF_TO_STDOUT,
    PRINTF_TO_STDOUT_PACKED, PRINTF_TO_STREAM, PRINTF_TO_STREAM_PACKED, pre_19, tag,
};
use warpcall_wire::ports::{PortOpcode, Release};
use warpcall_world::{LaneMask, Output};

use self::Argument::{Double, Int, Long, Null, Text};
use super::files::{fclose, fopen};
use super::state::unknown_handle;
use super::{FILE, RELEASES, SPECIFICATION, STDIO, beyond_c, case, name_for, on};
use crate::case::feature;
use crate::cases::ALL;
use crate::{Case, Ports, Scenario, Talk};

#[derive(Clone, Copy)]
enum Argument<'a> {
    Int(i32),
    Long(i64),
    Double(f64),
    Text(&'a str),
    Null,
}

/// What a client sends for a printf, and how many bytes of arguments that is.
fn lay_out(format: &str, arguments: &[Argument], packed: bool) -> (Talk, usize) {
    let (mut talk, mut area) = (Talk::new().send("format", format!("{format}\0")), Vec::new());
    for (address, argument) in (0x7F00_0000_1000_u64..).step_by(0x1000).zip(arguments) {
        let bytes = match *argument {
            Int(value) => value.to_le_bytes().to_vec(),
            Long(value) => value.to_le_bytes().to_vec(),
            Double(value) => value.to_le_bytes().to_vec(),
            Null => vec![0; 8],
            Text(text) => {
                talk = talk.pointee(address, format!("{text}\0"));
                address.to_le_bytes().to_vec()
            }
        };
        // A device leaves anything in the padding.
        area.resize(area.len().next_multiple_of(if packed { 1 } else { bytes.len() }), 0xEE);
        area.extend(bytes);
    }
    let length = area.len();
    (talk.send("arguments", area), length)
}

fn printf_as(packed: bool, format: &str, arguments: &[Argument], written: i64) -> Talk {
    let (talk, length) = lay_out(format, arguments, packed);
    talk.expect("argument_bytes", length).expect("written", written)
}

fn printf(format: &str, arguments: &[Argument], text: &str) -> Talk {
    printf_as(false, format, arguments, text.len() as i64)
}

/// Each lane of one call prints one of `prints`.
fn lanes_print(case: &mut Scenario<Ports>, prints: &[(&str, &[Argument], &str)]) {
    case.warp(|warp| {
        warp.call(&PRINTF_TO_STDOUT, LaneMask::first(prints.len() as u32)).each(|lane| {
            let (format, arguments, text) = prints[lane as usize];
            printf(format, arguments, text)
        });
    });
    case.expect_output(Output::Stdout, prints.iter().map(|print| print.2).collect::<String>());
}

/// One lane prints each of `prints` in turn, so that no lane's strings bear on another's.
fn a_lane_prints(case: &mut Scenario<Ports>, prints: &[(&str, &[Argument], &str)]) {
    case.warp(|warp| {
        for (format, arguments, text) in prints {
            warp.call_one(&PRINTF_TO_STDOUT, printf(format, arguments, text));
        }
    });
    case.expect_output(Output::Stdout, prints.iter().map(|print| print.2).collect::<String>());
}

fn formats() -> Vec<Case> {
    vec![
        case("printf_to_stdout/integers", |case| {
            lanes_print(
                case,
                &[
                    ("%d %i %u\n", &[Int(i32::MIN), Int(7), Int(-1)], "-2147483648 7 4294967295\n"),
                    (
                        "%hhd %hu %lld %zx\n",
                        &[Int(-56), Int(-1), Long(i64::MIN), Long(-1)],
                        "-56 65535 -9223372036854775808 ffffffffffffffff\n",
                    ),
                    (
                        "%#o %#X %#b %+d % d\n",
                        &[Int(8), Int(255), Int(5), Int(0), Int(1)],
                        "010 0XFF 0b101 +0  1\n",
                    ),
                    (
                        "[%-5d|%05d|%5.3d|%.0d]\n",
                        &[Int(1), Int(-2), Int(3), Int(0)],
                        "[1    |-0002|  003|]\n",
                    ),
                    ("[%*d|%.*d]\n", &[Int(-4), Int(1), Int(-1), Int(2)], "[1   |2]\n"),
                    ("%c%%%c%p\n", &[Int(65), Int(0), Long(0x1000)], "A%\x000x1000\n"),
                ],
            );
        }),
        beyond_c("printf_to_stdout/a_null_pointer", |case| {
            a_lane_prints(case, &[("%p\n", &[Null], "(nil)\n")]);
        })
        .only_in_its_layout(),
        Case::ports("ports/printf_to_stdout/a_null_pointer_in_llvm19", SPECIFICATION, |case| {
            case.layout(Release::Llvm19, 4, 32);
            a_lane_prints(case, &[("%p\n", &[Null], "(nullptr)\n")]);
        })
        .only_in_its_layout(),
        case("printf_to_stdout/widths_and_precisions_from_arguments", |case| {
            a_lane_prints(
                case,
                &[
                    ("[%*.*d]\n", &[Int(5), Int(3), Int(7)], "[  007]\n"),
                    ("[%-*.*s]\n", &[Int(4), Int(2), Text("cut")], "[cu  ]\n"),
                    (
                        "[%*.2f|%6.*e]\n",
                        &[Int(6), Double(2.5), Int(0), Double(20.0)],
                        "[  2.50| 2e+01]\n",
                    ),
                ],
            );
        }),
        case("printf_to_stdout/h_and_hh_narrow_a_signed_value", |case| {
            a_lane_prints(case, &[("%hhd %hd\n", &[Int(200), Int(65535)], "-56 -1\n")]);
        }),
        case("printf_to_stdout/flags_together", |case| {
            a_lane_prints(
                case,
                &[
                    (
                        "[%#o|%#.0o|%#x|%#.3x]\n",
                        &[Int(0), Int(0), Int(0), Int(10)],
                        "[0|0|0|0x00a]\n",
                    ),
                    (
                        "[%08.3d|% 05d|%-+4d|%+.0d]\n",
                        &[Int(7), Int(7), Int(7), Int(0)],
                        "[     007| 0007|+7  |+]\n",
                    ),
                    (
                        "[%#06x|%#5o|%+u|%3c]\n",
                        &[Int(10), Int(8), Int(1), Int(65)],
                        "[0x000a|  010|1|  A]\n",
                    ),
                    ("%jd %td %zd\n", &[Long(-1), Long(-2), Long(-3)], "-1 -2 -3\n"),
                ],
            );
        }),
        case("printf_to_stdout/floats_at_their_edges", |case| {
            a_lane_prints(
                case,
                &[
                    (
                        "%#g %#.0e %.0g\n",
                        &[Double(1.0), Double(5.0), Double(25.0)],
                        "1.00000 5.e+00 2e+01\n",
                    ),
                    (
                        "%g %g %g\n",
                        &[Double(999_999.5), Double(0.0001), Double(0.0)],
                        "1e+06 0.0001 0\n",
                    ),
                    ("%.2e %.1f\n", &[Double(9.999), Double(9.96)], "1.00e+01 10.0\n"),
                    (
                        "%e %g\n",
                        &[Double(f64::MAX), Double(5e-324)],
                        "1.797693e+308 4.94066e-324\n",
                    ),
                    ("[%+06f|% .1f]\n", &[Double(f64::INFINITY), Double(0.25)], "[  +inf| 0.2]\n"),
                ],
            );
        }),
        case("printf_to_stdout/percent_lf_is_a_double", |case| {
            a_lane_prints(case, &[("%lf %le\n", &[Double(1.5); 2], "1.500000 1.500000e+00\n")]);
        }),
        case("printf_to_stdout/a_long_double_has_8_bytes", |case| {
            a_lane_prints(case, &[("%Lf\n", &[Double(1.5)], "1.500000\n")]);
        }),
        case("printf_to_stdout/floats", |case| {
            lanes_print(
                case,
                &[
                    ("%f %f\n", &[Double(1.5), Double(-0.0)], "1.500000 -0.000000\n"),
                    (
                        "%.0f %.0f %#.0f %.20f\n",
                        &[Double(0.5), Double(1.5), Double(2.0), Double(0.1)],
                        "0 2 2. 0.10000000000000000555\n",
                    ),
                    (
                        "%e %g %G %g\n",
                        &[Double(12345.678), Double(1e-5), Double(1e20), Double(100000.0)],
                        "1.234568e+04 1e-05 1E+20 100000\n",
                    ),
                    (
                        "%a %08.2f %F %5f\n",
                        &[Double(1.0), Double(-1.0), Double(f64::INFINITY), Double(f64::NAN)],
                        "0x1p+0 -0001.00 INF   nan\n",
                    ),
                ],
            );
        }),
        case("printf_to_stdout/lanes_have_different_numbers_of_strings", |case| {
            lanes_print(
                case,
                &[
                    ("none\n", &[], "none\n"),
                    ("%s %s %s\n", &[Text("one"), Text(""), Text("three")], "one  three\n"),
                    ("%d %s\n", &[Int(1), Text("only")], "1 only\n"),
                    ("", &[], ""),
                ],
            );
        }),
        case("printf_to_stdout/a_null_string_takes_no_others_place", |case| {
            a_lane_prints(
                case,
                &[("%s,%s\n", &[Null, Text("x")], "(null),x\n"), ("%s\n", &[Null], "(null)\n")],
            );
        }),
        case("printf_to_stdout/strings_padded_cut_and_long", |case| {
            let long = "long ".repeat(100);
            a_lane_prints(
                case,
                &[
                    (
                        "[%12s|%-4s|%.3s]\n",
                        &[Text("pad"), Text("a"), Text("cut here")],
                        "[         pad|a   |cut]\n",
                    ),
                    ("%s", &[Text(&long)], &long),
                    ("%s\n", &[Text("%n%s stays text")], "%n%s stays text\n"),
                ],
            );
        }),
        case("printf_to_stdout/percent_n_stores_nothing", |case| {
            lanes_print(case, &[("a%nb%d\n", &[Long(0x1000), Int(7)], "ab7\n")]);
        }),
        case("printf_to_stdout/a_long_text_between_short_ones", |case| {
            let wide = " ".repeat(69_999) + "1";
            lanes_print(case, &[("<", &[], "<"), ("%70000d", &[Int(1)], &wide), (">", &[], ">")]);
        }),
        case("printf_to_stdout/huge_widths_are_refused", |case| {
            let tries: [(_, &[_]); 4] = [
                ("%2147483648d", &[Int(1)]),
                ("%2147483647d", &[Int(1)]),
                ("%*d", &[Int(i32::MIN), Int(1)]),
                ("%.*f", &[Int(i32::MAX), Double(1.0)]),
            ];
            case.warp(|warp| {
                warp.call(&PRINTF_TO_STDOUT, LaneMask::first(5)).each(|lane| {
                    match tries.get(lane as usize) {
                        Some((format, arguments)) => printf_as(false, format, arguments, -1),
                        None => printf("served", &[], "served"),
                    }
                });
            });
            case.expect_output(Output::Stdout, "served");
        })
        .needing(feature::LIMITS),
        case("printf_to_stdout/at_its_limits", |case| {
            case.warp(|warp| {
                for (format, written) in [("%8d", 8), ("%9d", -1), ("1234", 4), ("12345", -1)] {
                    let arguments = if format.starts_with('%') { &[Int(1)][..] } else { &[] };
                    warp.call_one(&PRINTF_TO_STDOUT, printf_as(false, format, arguments, written));
                }
            });
            case.expect_output(Output::Stdout, "       11234");
        })
        .with_limits(|limits| (limits.printf_bytes_max, limits.text_bytes_max) = (8, 4)),
        case("printf_to_stdout/calls_that_hold_buffers_and_need_more", |case| {
            // Two calls fit with their first strings, and then neither has room for its second.
            let (first, second) = ("a".repeat(2100), "b".repeat(100));
            case.warps(3, |_, warp| {
                warp.call(&PRINTF_TO_STDOUT, ALL)
                    .each(|_| printf("%.1s%.1s", &[Text(&first), Text(&second)], "ab"));
            });
            case.expect_output(Output::Stdout, "ab".repeat(96));
        })
        .with_limits(|limits| limits.port_buffer_bytes_max = 6000),
        case("printf_to_stdout/lines_stay_whole", |case| {
            let line = |thread: u32| format!("thread {thread} says hello\n");
            case.warps(2, |index, warp| {
                warp.call(&PRINTF_TO_STDOUT, ALL).converged().each(|lane| {
                    let thread = 32 * index + lane;
                    printf(
                        "thread %d says %s\n",
                        &[Int(thread as i32), Text("hello")],
                        &line(thread),
                    )
                });
            });
            case.expect_output_lines(Output::Stdout, (0..64).map(line).collect::<String>());
        }),
    ]
}

const MIXED: (&str, &[Argument], &str) = (
    "%d %ld %d %s %c %.1f\n",
    &[Int(1), Long(-2), Int(3), Text("four"), Int(53), Double(6.0)],
    "1 -2 3 four 5 6.0\n",
);

/// `output` is `None` for an opcode that takes a stream.
fn for_each_opcode(opcode: &'static PortOpcode, output: Option<Output>, packed: bool) -> Vec<Case> {
    let mixed = move |written| printf_as(packed, MIXED.0, MIXED.1, written);
    let in_release = |release: Release| {
        Case::ports(
            name_for(opcode, &format!("mixed_sizes_in_llvm{}", release.version())),
            STDIO,
            move |case| {
                let print = mixed(MIXED.2.len() as i64);
                case.layout(release, 2, 32);
                case.warp(|warp| match output {
                    Some(_) => warp.call_one(opcode, print),
                    None => {
                        warp.call_one(&OPEN_FILE, fopen("new", "w", FILE));
                        warp.share("file", LaneMask::first(2));
                        warp.call(opcode, LaneMask::first(2))
                            .each(|_| print.clone().send("handle", FILE));
                    }
                });
                match output {
                    Some(output) => case.expect_output(output, MIXED.2),
                    None => case.expect_file("new", MIXED.2.repeat(2)),
                }
            },
        )
        .only_in_its_layout()
    };
    let (mut cases, unwritable) =
        (Vec::from(RELEASES.map(in_release)), name_for(opcode, "to_a_stream_that_takes_nothing"));
    if let Some(output) = output {
        cases.push(beyond_c(unwritable.trim_start_matches("ports/"), move |case| {
            case.warp(|warp| {
                warp.call_one(&CLOSE_FILE, fclose(tag::STDOUT + output as u64, 0));
                warp.call_one(opcode, mixed(-1));
            });
        }));
        return cases;
    }
    cases.extend([
        Case::ports(unwritable, STDIO, move |case| {
            case.file("data", "kept");
            case.warp(|warp| {
                warp.call_one(&OPEN_FILE, fopen("data", "r", FILE));
                warp.call_one(opcode, mixed(-1).send("handle", FILE));
                warp.call_one(&FERROR, on(FILE, 1));
            });
        }),
        Case::ports(name_for(opcode, "standard_stream_by_tag"), STDIO, move |case| {
            let print = mixed(MIXED.2.len() as i64).send("handle", 0x1000 | tag::STDERR);
            case.warp(|warp| warp.call_one(opcode, print));
            case.expect_output(Output::Stderr, MIXED.2);
        }),
        unknown_handle(opcode, move |handle| mixed(-1).send("handle", handle)),
    ]);
    cases
}

/// Such a client chooses how many bytes of arguments it sends, and is not told.
fn older_clients() -> Vec<Case> {
    fn older(format: &str, arguments: &[Argument], text: &str) -> Talk {
        lay_out(format, arguments, false).0.expect("written", text.len())
    }
    vec![
        case("printf_to_stdout/pre_19_with_too_many_arguments", |case| {
            case.layout(Release::Llvm19, 2, 32);
            case.warp(|warp| {
                warp.call_one(&pre_19::PRINTF_TO_STDOUT, older(MIXED.0, MIXED.1, MIXED.2));
                warp.call_one(&pre_19::PRINTF_TO_STDOUT, older("%d\n", &[Int(1), Long(2)], "1\n"));
            });
            case.expect_output(Output::Stdout, [MIXED.2, "1\n"].concat());
        }),
        beyond_c("printf_to_stdout/pre_19_with_too_few_arguments", |case| {
            let print = older("%d %d %s\n", &[Int(1)], "1 -1 (null)\n");
            case.layout(Release::Llvm19, 2, 32);
            case.warp(|warp| warp.call_one(&pre_19::PRINTF_TO_STDOUT, print));
            case.expect_output(Output::Stdout, "1 -1 (null)\n");
        }),
        case("printf_to_stderr/pre_19", |case| {
            case.layout(Release::Llvm19, 2, 32);
            case.warp(|warp| {
                warp.call_one(&pre_19::PRINTF_TO_STDERR, older(MIXED.0, MIXED.1, MIXED.2))
            });
            case.expect_output(Output::Stderr, MIXED.2);
        }),
        case("printf_to_stream/pre_19", |case| {
            case.layout(Release::Llvm19, 2, 32);
            case.warp(|warp| {
                warp.call_one(&OPEN_FILE, fopen("new", "w", FILE));
                warp.call_one(
                    &pre_19::PRINTF_TO_STREAM,
                    older(MIXED.0, MIXED.1, MIXED.2).send("handle", FILE),
                );
            });
            case.expect_file("new", MIXED.2);
        }),
    ]
}

pub(super) fn cases() -> Vec<Case> {
    [
        formats(),
        older_clients(),
        for_each_opcode(&PRINTF_TO_STDOUT, Some(Output::Stdout), false),
        for_each_opcode(&PRINTF_TO_STDERR, Some(Output::Stderr), false),
        for_each_opcode(&PRINTF_TO_STREAM, None, false),
        for_each_opcode(&PRINTF_TO_STDOUT_PACKED, Some(Output::Stdout), true),
        for_each_opcode(&PRINTF_TO_STDERR_PACKED, Some(Output::Stderr), true),
        for_each_opcode(&PRINTF_TO_STREAM_PACKED, None, true),
    ]
    .concat()
}
