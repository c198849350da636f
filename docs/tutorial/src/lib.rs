//! An opcode of your own, with everything that tests it.

use warpcall::server::{Call, Quarantine};
use warpcall::suite::{Case, Exchanged, Suite, Talk};
use warpcall::wire::ports::{Field, Message, Number, Packet, PortOpcode, Role, Step};
use warpcall::world::LaneMask;

/// Tells each lane how often a byte occurs in its text.
pub static COUNT_BYTE: PortOpcode = PortOpcode::new(
    "COUNT_BYTE",
    Number::Fixed(0x9000),
    &[
        Step::Client(Message::Stream("text", Role::Bytes)),
        Step::Client(Message::Packet(&[Field::new("byte", 0, Role::Int)])),
        Step::Server(Message::Packet(&[Field::new("count", 0, Role::Length)])),
    ],
);

/// Each vector has an element for each lane of the call.
pub async fn count_byte(mut call: Call) -> Result<(), Quarantine> {
    let texts = call.recv_stream().await?;
    let packets = call.recv().await?;
    let counts = texts.iter().zip(packets).map(|(text, packet)| {
        let places = 0..text.len();
        Packet::of(places.filter(|&at| text[at] == packet.word(0) as u8).count() as u64)
    });
    call.send(counts).await
}

/// What must hold whatever a lane sends, worked out in another way than the handler's.
fn one_less_than_the_pieces(call: &Exchanged) -> Result<(), String> {
    let byte = call.number("byte")? as u8;
    call.expect("count", call.bytes("text")?.split(|&other| other == byte).count() - 1)
}

fn every_lane() -> Case {
    Case::ports("mine/count_byte/every_lane", "arithmetic", |case| {
        case.warps(2, |_, warp| {
            warp.call(&COUNT_BYTE, LaneMask::first(32)).converged().each(|lane| {
                let text = "a, ".repeat(lane as usize);
                Talk::new().send("text", text).send("byte", ',' as u32).expect("count", lane)
            });
        });
    })
}

/// The standard server with this opcode added, and its tests.
pub fn suite() -> Suite {
    Suite::new()
        .port_opcode(&COUNT_BYTE, count_byte)
        .property(&COUNT_BYTE, one_less_than_the_pieces)
        .case(every_lane())
        .golden_folder(concat!(env!("CARGO_MANIFEST_DIR"), "/golden"))
}
