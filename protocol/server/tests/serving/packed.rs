//! Calls share buffers, and on packed lanes fill only part of them.

use std::sync::{Arc, Mutex};

use proptest::prelude::*;
use warpcall_server::{Call, Server};
use warpcall_wire::ports::{
    Field, Message, Number, Packet, PortLayout, PortOpcode, Release, Role, Side, Step,
};
use warpcall_world::{Host, LaneMask, Memory, Order, OsThreads, Scope, SharedMemory};

use crate::fixture::header;

/// An opcode whose two packets end at these words.
macro_rules! opcode {
    ($index:literal, $sent:literal, $answered:literal) => {
        PortOpcode::new(
            concat!("OPCODE_", $index),
            Number::Fixed(0x9000 + $index),
            &[
                Step::Client(Message::Packet(&[Field::new("sent", $sent, Role::Value)])),
                Step::Server(Message::Packet(&[Field::new("answer", $answered, Role::Value)])),
            ],
        )
    };
}

static OPCODES: [PortOpcode; 4] =
    [opcode!(0, 0, 0), opcode!(1, 0, 7), opcode!(2, 2, 0), opcode!(3, 7, 2)];

proptest! {
    #[test]
    fn nobody_sees_a_word_of_an_earlier_call(
        calls in prop::collection::vec((0..OPCODES.len(), 1..=u32::MAX, any::<bool>()), 1..12),
    ) {
        let layout = PortLayout::new(Release::Llvm23, 1, 32).unwrap().packed();
        let region = Arc::new(SharedMemory::zeroed(layout.region_bytes()));
        let (seen, scribbles) = (Arc::new(Mutex::new(Vec::new())), Arc::new(Mutex::new(false)));
        let mut builder = Server::builder(Host::os(".").unwrap(), Arc::new(OsThreads));
        for opcode in &OPCODES {
            let shared = (seen.clone(), scribbles.clone());
            builder = builder.port_opcode(opcode, move |mut call: Call| {
                let (seen, scribbles) = shared.clone();
                async move {
                    let mut packets = call.recv().await?;
                    *seen.lock().unwrap() = packets.to_vec();
                    let answer = Packet([!packets[0].0[0]; Packet::BYTES]);
                    if *scribbles.lock().unwrap() {
                        packets.fill(answer);
                    }
                    call.send_all(answer).await
                }
            });
        }
        let mut server = builder.ports(layout, region.clone()).manual().unwrap();

        for (byte, (index, lanes, scribble)) in (1_u8..).zip(calls) {
            let (opcode, lanes) = (&OPCODES[index], LaneMask(lanes.into()));
            let [sent, answered] = [0, 1].map(|step| match opcode.exchange[step] {
                Step::Client(message) | Step::Server(message) => message.words(),
                _ => unreachable!(),
            });
            *scribbles.lock().unwrap() = scribble;
            region.write(layout.slot(0, 0), &[byte; 32 * Packet::BYTES]);
            region.write(layout.header(0), &header(opcode, lanes.0).encode(layout.release()));
            let mailbox = layout.outbox(Side::Client, 0);
            region.store(mailbox, (byte % 2).into(), Order::Release, Scope::System);
            server.poll();

            let mut expected = Packet::ZERO;
            expected.0[..8 * sent].fill(byte);
            prop_assert_eq!(&*seen.lock().unwrap(), &vec![expected; lanes.count() as usize]);
            for (lane, word) in (0..32).flat_map(|lane| (0..8).map(move |word| (lane, word))) {
                let mut bytes = [0; 8];
                region.read(layout.word(0, lane, word), &mut bytes);
                let is_answer = lanes.contains(lane) && word < answered;
                prop_assert_eq!(bytes, [if is_answer { !byte } else { byte }; 8]);
            }
        }
    }
}
