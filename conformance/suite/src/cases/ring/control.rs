//! TIMENOW, TIMEOUT, EXIT, RUNSPV, and upstream's way of publishing.

use warpcall_server::Event;
use warpcall_wire::ring::opcodes::{
    EXIT, NOP, PINGPONG, RUNSPV, TIMENOW, TIMEOUT, TRUNCATE, WRITE,
};
use warpcall_world::{LaneMask, Order, Output};

use super::tickets::ping;
use super::{SPECIFICATION, case_of, code, done, error, write};
use crate::cases::ALL;
use crate::cases::embedder::equipped;
use crate::{Answer, Case, Request, Ring, Scenario};

fn case(name: &str, describe: fn(&mut Scenario<Ring>)) -> Case {
    case_of(SPECIFICATION, name, describe)
}

fn time(later_by: u32) -> Request {
    Request::expecting(Answer::Time(later_by))
}

pub(super) fn cases() -> Vec<Case> {
    vec![
        case("timenow/in_the_offset_alone", |case| {
            case.warp(|warp| {
                [0, 7, -1]
                    .into_iter()
                    .for_each(|count| warp.request_one(&TIMENOW, time(0).count(count)))
            });
        }),
        case("timenow/as_a_result_too", |case| {
            case.warp(|warp| {
                warp.request_one(&TIMENOW, time(0).count(8));
                warp.request_one(&TIMENOW, time(0).count(i64::MAX).misaligned_by(3));
            });
        }),
        case("timenow/result_outside_the_heap", |case| {
            case.heap_bytes(64);
            case.warp(|warp| warp.request_one(&TIMENOW, error().count(8).data_at(57)));
        }),
        case("timeout/lets_the_time_pass", |case| {
            case.warp(|warp| {
                let lanes = LaneMask::first(4);
                warp.request(&TIMENOW, lanes, |_| time(0));
                warp.request(&TIMEOUT, lanes, |lane| done().offset((700 * lane).into()));
                warp.request(&TIMENOW, lanes, |lane| time(700 * lane));
            });
        }),
        case("timeout/negative", |case| {
            case.warp(|warp| warp.request_one(&TIMEOUT, error().offset(-1)))
        }),
        case("timeout/holds_no_thread_and_ends_with_the_server", |case| {
            case.warp(|warp| {
                let timers = warp.submit(&TIMEOUT, ALL, |_| error().offset(i64::MAX));
                warp.sync(ALL);
                warp.request_one(&TIMEOUT, done().offset(10));
                warp.request_one(&WRITE, write("served").path("new"));
                warp.leave(timers);
            });
            case.expect_file("new", "served");
        }),
        case("exit/completes_and_the_first_code_counts", |case| {
            case.warp(|warp| {
                warp.request_one(&WRITE, write("last words").name([1, 0]));
                warp.request_one(&EXIT, done().offset(-3));
                warp.request_one(&EXIT, done().offset((1 << 32) + 4));
                warp.set_exit_code(5);
            });
            [-3, 4].into_iter().for_each(|status| case.expect_event(Event::Exit { status }));
            case.expect_output(Output::Stdout, "last words");
            case.expect_exit_code(-3);
        }),
        case("exit/left_to_the_shutdown", |case| {
            case.warp(|warp| {
                let exit = warp.submit(&EXIT, LaneMask::only(0), |_| done().offset(7));
                warp.leave(exit);
            });
            case.expect_event(Event::Exit { status: 7 });
            case.expect_exit_code(7);
        }),
        case("exit/code_in_the_header_alone", |case| {
            case.warp(|warp| {
                warp.request_one(&NOP, done());
                warp.set_exit_code(0);
            });
            case.expect_exit_code(0);
        }),
        case("exit/seen_while_the_kernel_runs", |case| {
            case.end_at_the_exit_flag();
            case.warp(|warp| {
                warp.request_one(&NOP, done());
                warp.set_exit_code(9);
            });
            case.expect_exit_code(9);
        }),
        case("runspv/without_a_handler", |case| {
            case.warp(|warp| {
                warp.request_one(&RUNSPV, error().text("kernel").payload("arguments"))
            });
        }),
        equipped(case("runspv/with_the_embedders_handler", |case| {
            case.warp(|warp| {
                warp.request_one(&RUNSPV, code(609).text("kernel").payload("arguments"));
                warp.request_one(&RUNSPV, error().text(""));
            });
        })),
        case("tickets/start_stored_first", |case| {
            case.slots(2);
            case.file("data", "0123456789");
            case.warps(2, |index, warp| {
                warp.store_start_first(Order::Release);
                for round in 0..3 {
                    warp.request(&PINGPONG, LaneMask::first(2), |lane| {
                        ping(format!("{index}.{round}.{lane}"))
                    });
                }
                // With the count of the slot's last request, this would cut the file to 5 bytes.
                warp.request_one(&TRUNCATE, done().path("data").count(7));
            });
            case.expect_file("data", "0123456");
        }),
    ]
}
