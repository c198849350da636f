//! One lane that makes whole port calls, through the real client.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::sync::Arc;

use warpcall_server::ManualServer;
use warpcall_wire::ports::{Exchange, Message, Packet, PortClient, PortOpcode, Side};
use warpcall_world::{LaneMask, SharedMemory, WarpLane, run_warp};

use crate::fixture::{Fixture, port_layout, run_dry};

const STREAM_BYTES_MAX: usize = 4096;

pub fn words(words: &[i64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

pub fn first_word(packet: &[u8]) -> i64 {
    i64::from_le_bytes(*packet.first_chunk().unwrap())
}

/// Sends `messages` as the exchange asks for them, and returns the server's.
pub fn call(
    fixture: &Fixture,
    server: &mut ManualServer,
    opcode: &PortOpcode,
    messages: &[&[u8]],
) -> Vec<Vec<u8>> {
    let locks = Arc::new(SharedMemory::zeroed(port_layout().lock_bytes()));
    let client = PortClient::new(port_layout(), fixture.ports.clone(), locks).unwrap();
    let (number, replies) =
        (opcode.number.in_release(port_layout().release()).unwrap(), RefCell::new(Vec::new()));
    let program = async |lane: WarpLane| {
        let (mut port, mut exchange) = (client.open(&lane, number).await, Exchange::new(opcode));
        let mut messages = messages.iter();
        while let Some(next) = exchange.next_message() {
            let mut packet = Packet::ZERO;
            match next {
                (Side::Client, Message::Packet(_)) => {
                    let bytes = messages.next().unwrap();
                    packet.0[..bytes.len()].copy_from_slice(bytes);
                    port.send(&packet).await;
                }
                (Side::Client, Message::Stream(..)) => {
                    port.send_stream(messages.next().unwrap()).await
                }
                (Side::Server, Message::Packet(_)) => {
                    packet = port.recv().await;
                    replies.borrow_mut().push(packet.0.to_vec());
                }
                (Side::Server, Message::Stream(..)) => {
                    let mut bytes = vec![0; STREAM_BYTES_MAX];
                    let length = port.recv_stream(&mut bytes).await;
                    replies.borrow_mut().push(bytes[..length as usize].to_vec());
                }
            }
            exchange.advance(&[packet]);
        }
        port.close().await;
    };
    let serve = |_| {
        run_dry(server);
        ControlFlow::Continue(())
    };
    run_warp(0, LaneMask::first(1), program, serve).unwrap();
    run_dry(server);
    replies.into_inner()
}
