//! Handlers that give wrong results, or break their own declarations.

use warpcall_server::{Call, Quarantine, Request};
use warpcall_suite::{Case, Device, Rule};
use warpcall_wire::ports::{Packet, opcodes};
use warpcall_wire::ring;
use warpcall_world::OpenMode;

use crate::{assert_breaks, builtin};

fn with_increment<F>(handler: impl Fn(Call) -> F + Copy + Send + Sync + 'static) -> Case
where
    F: Future<Output = Result<(), Quarantine>> + 'static,
{
    builtin("ports/test_increment/one_lane")
        .with_server(move |server| server.port_opcode(&opcodes::TEST_INCREMENT, handler))
}

#[test]
fn a_wrong_result() {
    let case = with_increment(async |mut call: Call| {
        let packets = call.recv().await?;
        call.send(packets).await
    });
    assert_breaks(
        Device::Sim,
        &case,
        Rule::Expectation,
        "answered result=41\nbut the case expects result=42",
    );
}

#[test]
fn a_wrong_effect_on_the_host() {
    let case = builtin("ring/delete/file_folder_and_link")
        .with_server(|server| server.ring_opcode(&ring::opcodes::DELETE, async |_| Ok(())));
    assert_breaks(
        Device::Sim,
        &case,
        Rule::Expectation,
        "left file \"file\": \"gone\"\nbut the case expects none",
    );
}

#[test]
fn a_port_handler_that_leaves_its_exchange_is_quarantined() {
    let faults = [
        (
            with_increment(async |mut call: Call| call.recv().await.map(drop)),
            "ends where its declaration has a packet from the server",
        ),
        (
            with_increment(async |mut call: Call| call.recv_stream().await.map(drop)),
            "receives a stream where",
        ),
        (
            with_increment(async |mut call: Call| call.recv().await.and(call.send([]).await)),
            "answers 0 of 1 lanes",
        ),
        (
            with_increment(async |mut call: Call| {
                let first = call.recv().await?[0];
                call.send(std::iter::repeat(first)).await
            }),
            "answers more than its 1 lanes",
        ),
        (with_increment(async |_| panic!("oops")), "panicked: oops"),
        (
            with_increment(async |call: Call| {
                call.context().blocking(|_| panic!("in a job")).await
            }),
            "panicked: in a job",
        ),
        (
            with_increment(async |mut call: Call| {
                _ = call.send_all(Packet::ZERO).await;
                call.recv().await.and(call.send_all(Packet::of(42)).await)
            }),
            "sends a packet where its declaration has a packet from the client",
        ),
    ];
    for (case, fault) in faults {
        let said = format!(
            "the server said: port 0 is quarantined: the handler of TEST_INCREMENT {fault}"
        );
        assert_breaks(Device::Sim, &case, Rule::Termination, &said);
    }
}

#[test]
fn a_ring_handler_cannot_leave_its_room() {
    let case = builtin("ring/pingpong/misaligned").with_server(|server| {
        server.ring_opcode(&ring::opcodes::PINGPONG, async |request: Request| {
            request.deliver(&[0; 20]).await
        })
    });
    assert_breaks(Device::Sim, &case, Rule::Expectation, "the server answered status=ERROR");
}

#[test]
fn a_wrong_time() {
    for microseconds in [0, i64::MAX] {
        let handler = move |request: Request| async move {
            request.set_offset(microseconds)?;
            request.deliver(&microseconds.to_le_bytes()[..request.room().len()]).await
        };
        let case = builtin("ring/timenow/as_a_result_too")
            .with_server(move |server| server.ring_opcode(&ring::opcodes::TIMENOW, handler));
        assert_breaks(Device::Sim, &case, Rule::Expectation, &format!("offset={microseconds}"));
    }
}

#[test]
fn a_file_that_outlives_the_shutdown() {
    let handler = async |request: Request| {
        let stream = request.stream(OpenMode::READ).await?;
        std::mem::forget(stream.clone());
        request.deliver(&request.context().register(stream)?.to_le_bytes()).await
    };
    let case = builtin("ring/open/read_only")
        .with_server(move |server| server.ring_opcode(&ring::opcodes::OPEN, handler));
    assert_breaks(Device::Sim, &case, Rule::NoLeaks, "are open after the shutdown");
}
