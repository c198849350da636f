//! A server that could not work refuses to start, and says why.

use std::sync::Arc;

use warpcall_server::Builder;
use warpcall_wire::ports::{Message, Number, PortLayout, PortOpcode, Release, Step};
use warpcall_wire::ring::RingOpcode;
use warpcall_world::SharedMemory;

use crate::fixture::{Fixture, port_layout};

fn refusal(configure: impl FnOnce(Builder) -> Builder) -> String {
    let (_fixture, builder) = Fixture::new();
    configure(builder).start().err().expect("the server is refused").to_string()
}

#[test]
fn wrong_configurations_are_refused() {
    static CLASH: RingOpcode = RingOpcode::new("CLASH", 1);
    static SILENT: PortOpcode = PortOpcode::new("SILENT", Number::Fixed(0x9000), &[]);
    static WIDE: PortOpcode =
        PortOpcode::new("WIDE", Number::Fixed(0x1_0000), &[Step::Client(Message::Packet(&[]))]);
    let old = PortLayout::new(Release::Llvm19, 1, 1).unwrap();
    let memory = |size| Arc::new(SharedMemory::zeroed(size));

    assert_eq!(
        refusal(|server| server.ring_opcode(&CLASH, async |_| Ok(()))),
        "READ and CLASH both have the number 0x1"
    );
    assert!(
        refusal(|server| server.port_opcode(&SILENT, async |_| Ok(())))
            .starts_with("the declaration of SILENT is wrong")
    );
    assert_eq!(
        refusal(|server| server.ports(old, memory(88)).port_opcode(&WIDE, async |_| Ok(()))),
        "the number of WIDE does not fit the 16 bits that LLVM 19 has for it"
    );
    assert_eq!(
        refusal(|server| server.ports(port_layout(), memory(88))),
        "the region of ports needs 8288 bytes, but its memory has 88"
    );
}
