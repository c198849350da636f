//! How much the server allocates. It has a binary of its own, since it counts for the whole process.

// These tests play the world, so the ban on reaching it directly is not for them.
#![allow(clippy::disallowed_types, clippy::disallowed_methods)]

// The other tests' helpers, of which these need only some.
#[allow(dead_code)]
#[path = "serving"]
mod serving {
    pub mod fixture;
    pub mod mood;
    pub mod port_call;
}

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::Mutex;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use serving::{fixture, mood, port_call};
use warpcall_server::{Event, ManualServer, Quarantine};
use warpcall_wire::Permission;
use warpcall_wire::ports::{Packet, opcodes as ports};
use warpcall_wire::ring::{Compression, Record, Status, opcodes as ring};

use crate::fixture::{Fixture, SHARE, header, port_layout, post, run_dry, server_outbox, until};
use crate::port_call::{call, first_word, words};

/// The bytes that the process holds, and the most that it has held. Relaxed: they publish nothing.
static HELD: AtomicIsize = AtomicIsize::new(0);
static MOST: AtomicIsize = AtomicIsize::new(0);
static ONE_TEST_AT_A_TIME: Mutex<()> = Mutex::new(());

struct Counting;

fn count(change: isize) {
    MOST.fetch_max(HELD.fetch_add(change, Relaxed) + change, Relaxed);
}

// SAFETY: every call is passed on to the system's allocator as it is.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: as in `alloc`.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// How much more was held after `work`, and at most during it.
fn growth(work: impl FnOnce()) -> (isize, isize) {
    let before = HELD.load(Relaxed);
    MOST.store(before, Relaxed);
    work();
    (HELD.load(Relaxed) - before, MOST.load(Relaxed) - before)
}

#[test]
fn huge_claims_are_refused_without_allocating() {
    let _alone = ONE_TEST_AT_A_TIME.lock();
    let (fixture, builder) = Fixture::new();
    let mut server =
        builder.allow(Permission::HostMemory).device_heap(4096, 4096).manual().unwrap();
    let (_, most) = growth(|| {
        for (format, arguments) in [
            ("%2147483648d", [1, 0]),
            ("%2147483647d", [1, 0]),
            ("%*d", [i32::MIN, 1]),
            ("%.*d", [i32::MAX, 1]),
        ] {
            let arguments = arguments.map(i32::to_le_bytes);
            let replies = call(
                &fixture,
                &mut server,
                &ports::PRINTF_TO_STDOUT,
                &[format.as_bytes(), arguments.as_flattened()],
            );
            assert_eq!(first_word(&replies[1]), -1, "{format}");
        }
        assert_eq!(
            first_word(&call(&fixture, &mut server, &ports::MALLOC, &[&words(&[i64::MIN])])[0]),
            0
        );
        fixture.ports.write(port_layout().slot(3, 0), &Packet::of(1 << 63).0);
        post(&fixture, 3, header(&ports::WRITE_TO_STDOUT, 1), 1);
        for opcode in [
            &ring::READ,
            &ring::WRITE,
            &ring::PINGPONG,
            &ring::LS,
            &ring::READLINE,
            &ring::MEMREAD,
            &ring::MEMWRITE,
        ] {
            for count in [i64::MIN, i64::MAX] {
                let slot = fixture.submit_large(opcode, [1, 0], 0, count);
                run_dry(&mut server);
                assert_eq!(fixture.answer(slot), (Status::ERROR, 0));
            }
        }
    });
    assert!(most < 32 << 10, "{most} bytes");
    let reason = Quarantine::StreamTooLong { claimed: 1 << 63, limit: 256 << 20 };
    assert_eq!(*fixture.events.lock().unwrap(), [Event::Quarantined { port: 3, reason }]);
}

/// Calls that really wait, or that are costly in other ways.
fn slow_calls(fixture: &Fixture, server: &mut ManualServer, (listener, port): (i32, i64)) {
    let mut answer = |slot| {
        until(|| {
            run_dry(server);
            fixture.record(slot).status.is_final()
        });
        fixture.record(slot)
    };
    let on = |handle, count, progress| Record {
        name: [handle, Record::SOCKET],
        count,
        progress,
        ..Record::default()
    };
    let accepting = fixture.submit_record(&ring::ACCEPT, on(listener, 0, 0), b"");
    let client = answer(fixture.submit(&ring::CONNECT, "127.0.0.1", port, b"")).data[0];
    let accepted = answer(accepting).data[0];
    let receiving = fixture.submit_record(&ring::RECV, on(accepted, 4, 0), b"");
    answer(fixture.submit(&ring::TIMEOUT, "0", 100, b""));
    answer(fixture.submit_record(&ring::SEND, on(client, 4, 1), b"ping"));
    assert_eq!(answer(receiving).data_length(), 4);
    answer(fixture.submit_record(&ring::CLOSE, on(accepted, 0, 0), b""));
    assert_eq!(answer(fixture.submit(&ring::RUN_CMD, "exit 1", 0, b"")).data, [256, 0]);
    assert_eq!(answer(fixture.submit(&ring::READ, "../refused", 0, b"")).status, Status::ERROR);
    fixture.events.lock().unwrap().clear();
    let name = SHARE as i32 * receiving as i32;
    fixture.ring.up.write(name as usize, b"file");
    for compression in [Compression::LZ4_FRAME.0, Compression::ZSTD.0] {
        let read = Record { name: [name, name + 4], count: 200, compression, ..Record::default() };
        assert_eq!(answer(fixture.submit_record(&ring::READ, read, b"")).compression, compression);
    }
}

#[test]
fn memory_stays_flat_over_ten_million_calls() {
    const CALLS_A_ROUND: usize = 500;
    let _alone = ONE_TEST_AT_A_TIME.lock();
    let (fixture, builder) = Fixture::new();
    let builder = builder
        .allow(Permission::HostMemory)
        .allow(Permission::Sockets)
        .allow(Permission::Commands);
    let mut server = builder.device_heap(4096, 4096).manual().unwrap();
    let listening = fixture.submit(&ring::LISTEN, "0", 0, b"");
    run_dry(&mut server);
    let listener = (fixture.record(listening).data[0], fixture.record(listening).offset);
    fixture.mood.make_room(usize::MAX);
    // Twenty calls that take something and give it back, and then quick ones on both protocols.
    let mut round = |number: usize| {
        let mut request = |slot| {
            run_dry(&mut server);
            assert_eq!(fixture.record(slot).status, Status::COMPLETE);
            slot
        };
        let opened = request(fixture.submit(&ring::OPEN, "file", 2, b""));
        let file = u32::from_le_bytes(fixture.result(opened).try_into().unwrap()).to_string();
        for (opcode, target, payload) in [
            (&ring::WRITE, &*file, &b"line\n"[..]),
            (&ring::READ, "file", &[0; 9]),
            (&ring::LS, ".", &[0; 99]),
            (&ring::STAT, "file", &[0; 104]),
            (&ring::CLOSE, &file, b""),
            (&ring::TIMENOW, "0", b""),
        ] {
            request(fixture.submit(opcode, target, 0, payload));
        }
        let offset =
            first_word(&fixture.result(request(fixture.submit(&ring::MALLOC, "0", 0, &[0; 9]))));
        request(fixture.submit_record(
            &ring::MEMWRITE,
            Record { offset, count: 1, ..Record::default() },
            b"x",
        ));
        request(fixture.submit(&ring::MEMFREE, "0", offset, b""));

        let mut call = |opcode, messages: &[&[u8]]| call(&fixture, &mut server, opcode, messages);
        let file = first_word(&call(&ports::OPEN_FILE, &[b"file\0", b"r+"])[0]);
        call(&ports::READ_FGETS, &[&words(&[9, file])]);
        call(&ports::UNGETC, &[&words(&[9, file])]);
        call(&ports::PRINTF_TO_STREAM, &[&words(&[file]), b"%s\0", &words(&[4096]), b"text\0"]);
        call(&ports::CLOSE_FILE, &[&words(&[file])]);
        let address = call(&ports::MALLOC, &[&words(&[4096])]).remove(0);
        assert_eq!(first_word(&address), 4096);
        call(&ports::FREE, &[&address]);
        call(&ports::WRITE_TO_STDOUT, &[b"text"]);
        call(&ports::TEST_STREAM, &[&[1; 200]]);
        call(&ports::FFLUSH, &[b""]);
        fixture.mood.output.lock().unwrap().clear();
        if number.is_multiple_of(10) {
            slow_calls(&fixture, &mut server, listener);
        }

        for _ in 0..(CALLS_A_ROUND - 20) / 8 {
            let slots = [(); 4].map(|()| fixture.submit(&ring::PINGPONG, "0", 0, b"ping"));
            let flips = [0, 1, 2, 3].map(|port| server_outbox(&fixture, port) ^ 1);
            (0..)
                .zip(flips)
                .for_each(|(port, flip)| post(&fixture, port, header(&ports::NOOP, 1), flip));
            server.poll();
            assert_eq!(slots.map(|slot| fixture.answer(slot)), [(Status::COMPLETE, 4); 4]);
            assert_eq!([0, 1, 2, 3].map(|port| server_outbox(&fixture, port)), flips);
        }
    };
    (0..500).for_each(&mut round);
    let (_, most_in_a_few) = growth(|| (0..20).for_each(&mut round));
    let (kept, most) = growth(|| (0..10_000_000 / CALLS_A_ROUND).for_each(round));
    println!("{kept} bytes more at the end, and {most} at most");
    // A leak of 16 bytes in the rarest call would be twice this.
    assert!(
        kept < 16 << 10 && most < most_in_a_few + (16 << 10),
        "{kept} bytes more at the end, and {most} at most"
    );
}

#[test]
fn memory_grows_no_faster_than_the_requests_in_flight_or_their_length() {
    let _alone = ONE_TEST_AT_A_TIME.lock();
    let most_for = |requests: usize, bytes: usize| {
        let (fixture, builder) = Fixture::new();
        std::fs::write(fixture.folder.path().join("file"), vec![7; bytes]).unwrap();
        let mut server = builder.manual().unwrap();
        fixture.ring.up.write(0, b"file");
        let submit = |_| fixture.submit_large(&ring::READ, [0, 4], 0, bytes as i64);
        let slots = Vec::from_iter((0..requests).map(submit));
        let (_, most) = growth(|| run_dry(&mut server));
        assert!(slots.iter().all(|&slot| fixture.answer(slot) == (Status::COMPLETE, bytes as i64)));
        most
    };
    let usual = most_for(100, 100_000);
    assert!(most_for(1000, 100_000) <= 10 * usual && most_for(100, 1_000_000) <= 10 * usual);
}
