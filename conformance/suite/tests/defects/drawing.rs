//! What a report needs in order to draw a failure: owners, arrows, and the two sides of a mismatch.

use warpcall_server::Call;
use warpcall_suite::{ArrowKind, Device, Interleaving, Region, Rule};
use warpcall_wire::ports::{Packet, Side, opcodes};
use warpcall_world::Order;

use crate::hangs::NEVER_ANSWERS;
use crate::shrinking::shrunk;
use crate::twist::{Atomic, FAITHFUL, Twist};
use crate::{builtin, finding};

fn owners<'a>(drawn: &'a Interleaving, station: &str) -> Vec<&'a str> {
    drawn.steps.iter().map(|step| &*step.owners[station]).collect()
}

fn arrows(drawn: &Interleaving) -> Vec<(ArrowKind, &str, &str)> {
    let agent = |index: usize| drawn.steps[index].agent.as_deref().unwrap();
    drawn.arrows.iter().map(|it| (it.kind, agent(it.from), agent(it.to))).collect()
}

#[test]
fn a_race_links_its_accesses_across_the_flip_that_hands_the_port_over() {
    let twist = Twist { weaken: |it| Atomic { order: Order::Relaxed, ..it }, ..FAITHFUL };
    let case = twist.plant("ports/test_increment/one_lane", Side::Client, Region::Ports);
    let drawn = shrunk(case, Rule::Ordering).interleaving;
    assert_eq!(arrows(&drawn), [(ArrowKind::Race, "warp 0", "port driver 0")]);
    let [from, to] = [drawn.arrows[0].from, drawn.arrows[0].to].map(|it| &*drawn.steps[it].text);
    assert_eq!(from, "lane 0 writes 12 bytes at the header of port 0");
    assert_eq!(to, "races, in an access to the header of port 0");
    assert_eq!(owners(&drawn, "port 0"), [["client"; 4], ["server"; 4]].concat()[..7]);
    assert!(drawn.steps[4].text.contains("stores 1 to the client's outbox"));
}

#[test]
fn a_request_that_is_never_answered_is_a_cycle_of_waits() {
    let case = NEVER_ANSWERS.plant("ring/nop/one", Side::Server, Region::Ring);
    let drawn = shrunk(case, Rule::Termination).interleaving;
    let arrows = arrows(&drawn);
    assert!(arrows.contains(&(ArrowKind::Wait, "warp 0", "ring driver")), "{arrows:?}");
    assert!(arrows.iter().any(|it| (it.1, it.2) == ("ring driver", "warp 0")), "{arrows:?}");
    let mut owners = owners(&drawn, "slot 0");
    owners.dedup();
    assert_eq!(owners, ["client", "server"]);
}

#[test]
fn a_mismatch_has_both_of_its_sides() {
    let answers_7 = async |mut call: Call| {
        call.recv().await?;
        call.send_all(Packet::of(7)).await
    };
    let case = builtin("ports/test_increment/one_lane")
        .with_server(move |server| server.port_opcode(&opcodes::TEST_INCREMENT, answers_7));
    let difference = finding(Device::Sim, &case).unwrap().difference.unwrap();
    assert_eq!((&*difference.expected, &*difference.found), ("result=42", "result=7"));
}
