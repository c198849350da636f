//! Right handlers of unusual declarations get no false alarm from the fuzzer.

use std::future::pending;

use warpcall_server::{At, Awaiting, Call, Request};
use warpcall_suite::{Rule, Suite, Talk, Target};
use warpcall_wire::ports::Message::{Packet as Fields, Stream};
use warpcall_wire::ports::Step::{Choice, Client, Repeat, Server};
use warpcall_wire::ports::dispatch::{Function, Pointer, Text};
use warpcall_wire::ports::{Field, Message, Number, Packet, PortOpcode, Role};
use warpcall_wire::ring::{Data, Reply, RingOpcode, Scalar};
use warpcall_world::OpenMode;

use crate::fuzzing::{assert_found, search};

#[track_caller]
fn assert_passes(suite: &Suite) {
    assert_eq!(search(suite, Target::Requests, 60).map(|failure| failure.report()), None);
}

#[test]
fn a_stream_that_is_longer_than_the_fuzzer_keeps() {
    static LONG: PortOpcode = PortOpcode::new(
        "LONG",
        Number::Fixed(0x9000),
        &[Client(Fields(&[])), Server(Stream("text", Role::String))],
    );
    let suite = Suite::new().port_opcode(&LONG, async |mut call: Call| {
        call.recv().await?;
        let lanes = call.lanes().count() as usize;
        let text = [&vec![b'a'; if lanes == 1 { 1 << 17 } else { 1 }][..], b"\0"].concat();
        call.send_stream(&vec![text; lanes]).await
    });
    assert_eq!(search(&suite, Target::Requests, 4), None);
}

#[test]
fn a_number_that_only_an_old_release_has_taken_and_one_name_for_two_kinds() {
    static EITHER: PortOpcode = PortOpcode::new(
        "EITHER",
        Number::Fixed(3),
        &[
            Client(Fields(&[Field::new("which", 0, Role::Int)])),
            Choice {
                on: "which",
                set: &[Client(Stream("value", Role::Bytes))],
                clear: &[Client(Fields(&[Field::new("value", 0, Role::Value)]))],
            },
        ],
    );
    assert_passes(&Suite::new().port_opcode(&EITHER, async |mut call: Call| {
        call.recv().await?;
        match call.next_message() {
            Some((_, Message::Stream(..))) => call.recv_stream().await.map(drop),
            _ => call.recv().await.map(drop),
        }
    }));
}

#[test]
fn a_loop_that_goes_on_until_the_client_says_it_is_done() {
    static UNTIL: PortOpcode = PortOpcode::new(
        "UNTIL",
        Number::Fixed(0x9000),
        &[Repeat {
            first: &[
                Client(Fields(&[Field::new("done", 0, Role::Value)])),
                Server(Fields(&[Field::new("more", 0, Role::Value)])),
            ],
            while_set: "more",
            then: &[],
        }],
    );
    assert_passes(&Suite::new().port_opcode(&UNTIL, async |mut call: Call| {
        while call.next_message().is_some() {
            let dones = call.recv().await?;
            call.send(dones.iter().map(|done| Packet::of((done.word(0) == 0).into()))).await?;
        }
        Ok(())
    }));
}

#[test]
fn a_result_beside_a_code_and_one_that_fails_half_way() {
    static CODED: RingOpcode =
        RingOpcode::new("CODED", 1000).with_data(Data::Result).with_reply(Reply::Code);
    static HALF: RingOpcode = RingOpcode::new("HALF", 1001).with_data(Data::Result);
    let half = async |request: &Request| request.deliver(&vec![1; request.room().len() / 2]).await;
    assert_passes(
        &Suite::new()
            .ring_opcode(&CODED, move |request| async move {
                half(&request).await.and(request.set_code(1))
            })
            .ring_opcode(&HALF, move |request| async move {
                half(&request).await.and(Err(std::io::Error::other("no").into()))
            }),
    );
}

#[test]
fn a_write_that_meets_the_fuzzers_own_cap() {
    static POKE: RingOpcode = RingOpcode::new("POKE", 1000).with_offset(Scalar::Length);
    let poke = async |request: Request| {
        let (context, at) =
            (request.context(), At::Offset(request.record().offset.cast_unsigned()));
        let file = context.open("poked".as_ref(), OpenMode::WRITE).await?;
        Ok(file.write(context, at, vec![1]).await.whole().map(drop)?)
    };

    let suite = Suite::new()
        .ring_opcode(&POKE, poke)
        .generator(&POKE, |_| Talk::new().send("offset", 1 << 20));
    assert_passes(&suite.property(&POKE, |request| {
        if request.failed() { Err("it failed".to_owned()) } else { Ok(()) }
    }));
}

#[test]
fn a_request_that_may_wait_for_ever_if_its_suite_says_so() {
    static POP: RingOpcode = RingOpcode::new("POP", 1000);
    let suite = Suite::new().ring_opcode(&POP, async |request: Request| {
        Ok(request.context().wait(Awaiting::Peer, pending::<()>()).await?)
    });
    assert_found(&suite, Rule::Termination, &["starts POP"]);
    assert_passes(&suite.may_wait(&POP));
}

#[test]
fn a_typed_function_is_fuzzed_from_its_signature() {
    static FILL: Function<(Text, Pointer<u16>, [u8; 70]), u64> = Function::new("FILL", 0x9000);
    let serving = |elements_max: usize| {
        Suite::new().port_opcode(&FILL, move |call| {
            call.invoke(&FILL, move |(text, elements, bytes)| {
                assert!(elements.len() <= elements_max, "planted");
                elements.fill(bytes[69].into());
                text.map_or(0, |text| text.count_bytes() as u64)
            })
        })
    };
    assert_passes(&serving(usize::MAX));
    let failure = search(&serving(2), Target::Requests, 60).expect("the panic is found");
    assert!(failure.report().contains("planted"), "{}", failure.report());
}
