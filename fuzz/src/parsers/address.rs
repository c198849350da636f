//! CONNECT asks the network for the address that `inet_pton` reads, or for none.

#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int, c_void};
use std::net::{IpAddr, SocketAddr};

use warpcall_wire::ring::{Record, RingLayout, Status, header, opcodes};
use warpcall_world::{Order, Scope};

use super::fixture::{Fixture, HEAP_BYTES, run_dry};

unsafe extern "C" {
    fn inet_pton(family: c_int, text: *const c_char, address: *mut c_void) -> c_int;
}

fn by_libc(text: &[u8]) -> Option<IpAddr> {
    let text = CString::new(text).ok()?;
    let (mut v4, mut v6) = ([0_u8; 4], [0_u8; 16]);
    // SAFETY: `text` is a C string, and each buffer is as long as its family's address.
    unsafe {
        (inet_pton(libc::AF_INET, text.as_ptr(), v4.as_mut_ptr().cast()) == 1)
            .then(|| v4.into())
            .or_else(|| {
                (inet_pton(libc::AF_INET6, text.as_ptr(), v6.as_mut_ptr().cast()) == 1)
                    .then(|| v6.into())
            })
    }
}

pub fn check(input: &[u8]) {
    let (port, text): (i32, &[u8]) = crate::structured(input);
    let text = &text[..text.len().min(HEAP_BYTES)];
    let (fixture, mut server) = Fixture::start().expect("the server starts");
    let request = Record {
        opcode: opcodes::CONNECT.number,
        offset: port.into(),
        name: [0, text.len() as i32],
        ..Record::default()
    };
    let (ring, slot) = (&fixture.ring.ring, RingLayout::slot_offset(0));
    fixture.ring.up.write(0, text);
    ring.store(header::TICKETS, 1, Order::Relaxed, Scope::System);
    ring.write(slot, &request.encode());
    ring.store(slot + Record::STATUS, Status::START.0, Order::Release, Scope::System);
    run_dry(&mut server);

    let status = Status(ring.load(slot + Record::STATUS, Order::Acquire, Scope::System));
    assert_eq!(status, Status::ERROR);
    let expected = by_libc(text).zip(u16::try_from(port).ok()).map(SocketAddr::from);
    let asked_for = *fixture.network.0.lock().expect("nothing panics with it");
    assert_eq!(asked_for, expected, "{}", text.escape_ascii());
}
