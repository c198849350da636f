//! Release 23's doorbell. The server sleeps whenever no call is open, so a lost wake-up is a hang.

use warpcall_server::{Event, Quarantine};
use warpcall_wire::ports::opcodes::{
    NOOP, TEST_INCREMENT, TEST_INTERFACE, TEST_STREAM, WRITE_TO_STDOUT,
};
use warpcall_wire::ports::{Packet, Release};
use warpcall_world::{LaneMask, Output};

use super::streams::echo;
use super::{SPECIFICATION, increment};
use crate::case::feature;
use crate::{Case, Ports, Scenario, Talk, Wakeup};

const PAIR: LaneMask = LaneMask::first(2);

fn case(name: &str, ports: u32, describe: fn(&mut Scenario<Ports>)) -> Case {
    Case::ports(format!("ports/doorbell/{name}"), SPECIFICATION, move |case| {
        case.layout(Release::Llvm23, ports, 32);
        case.doorbell(Wakeup::Interrupt);
        describe(case);
    })
    .needing(feature::DOORBELL)
}

fn mixed_calls(case: &mut Scenario<Ports>) {
    case.warps(3, |index, warp| {
        warp.call(&NOOP, PAIR).each(|_| Talk::new());
        warp.call(&TEST_STREAM, PAIR).each(|lane| echo(index, 60 * lane as usize));
        warp.call(&TEST_INCREMENT, PAIR).converged().rounds(|_| 2).each(increment);
    });
}

pub(super) fn cases() -> Vec<Case> {
    vec![
        case("one_call_after_another", 2, |case| {
            case.warp(|warp| warp.call(&TEST_INCREMENT, PAIR).rounds(|_| 6).each(increment));
        }),
        // Each call needs the port back from the last, and cannot ring until it has it.
        case("asynchronous_calls_on_one_port", 1, |case| {
            case.warp(|warp| {
                warp.call(&NOOP, LaneMask::only(0)).rounds(|_| 8).each(|_| Talk::new())
            });
        }),
        case("warps_on_two_drivers", 4, mixed_calls),
        case("counter_without_a_mailbox", 2, |case| {
            case.doorbell(Wakeup::Polling);
            mixed_calls(case);
        }),
        case("posted_as_the_kernel_ends", 4, |case| {
            case.warps(4, |_, warp| warp.call_one(&NOOP, Talk::new()));
        }),
        case("call_that_waits_for_a_job", 2, |case| {
            let line = || Talk::new().send("bytes", "ring\n").expect("written", 5);
            case.warps(2, |_, warp| warp.call_one(&WRITE_TO_STDOUT, line()));
            case.expect_output_lines(Output::Stdout, "ring\nring\n");
        }),
        case("quarantined_call", 2, |case| {
            case.warp(|warp| {
                warp.send_raw(2, PAIR, Packet::ZERO);
                warp.call(&TEST_INCREMENT, PAIR).rounds(|_| 3).each(increment);
            });
            case.expect_event(Event::Quarantined { port: 0, reason: Quarantine::UnknownOpcode(2) });
        }),
        case("abandoned_call", 2, |case| {
            case.warp(|warp| {
                let talk = Talk::new().send("client_ends", 0).send("client", 1);
                warp.call(&TEST_INTERFACE, PAIR).abandoned_after(2).each(|_| talk.clone());
                warp.call(&TEST_INCREMENT, PAIR).each(increment);
            });
            case.expect_event(Event::Abandoned { port: 0, opcode: TEST_INTERFACE.name });
        }),
    ]
}
