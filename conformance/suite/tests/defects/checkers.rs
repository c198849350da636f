//! Each checker is tripped by a side that breaks its rule.

use warpcall_suite::{Case, Device, Region, Rule};
use warpcall_wire::ports::Side::{Client, Server};
use warpcall_wire::ports::{Place, PortLayout, Release};
use warpcall_wire::ring::{Record, Status};
use warpcall_world::Memory;

use crate::twist::{Atomic, FAITHFUL, Twist, Write};
use crate::{assert_breaks, on_every_device};

const NOP: &str = "ring/nop/one";
const PINGPONG: &str = "ring/pingpong/misaligned";
const READ: &str = "ring/read/progress";
const BLOCKS: &str = "ring/read/block_stream_progress";
const INCREMENT: &str = "ports/test_increment/one_lane";

fn server_stores(case: &str, region: Region, store: fn(&dyn Memory, Atomic, u32)) -> Case {
    Twist { store, ..FAITHFUL }.plant(case, Server, region)
}

fn server_writes(case: &str, region: Region, write: Write) -> Case {
    Twist { write: Some(write), ..FAITHFUL }.plant(case, Server, region)
}

/// The layout of a port case that does not choose one.
fn layout() -> PortLayout {
    PortLayout::new(Release::Llvm23, 4, 32).unwrap()
}

on_every_device!(status, progress, block_table, framing, results, ownership, ranges, answered_once);

fn status(device: Device) {
    let frees_the_slot = server_stores(NOP, Region::Ring, |memory, atomic, value| {
        atomic.store(memory, if Status(value).is_final() { Status::HANDLED.0 } else { value });
    });
    assert_breaks(
        device,
        &frees_the_slot,
        Rule::Status,
        "moved slot 0 from IN_PROGRESS to HANDLED",
    );
    let stores_received = server_stores(NOP, Region::Ring, |memory, atomic, value| {
        atomic.store(memory, if value == Status::IN_PROGRESS.0 { 2 } else { value });
    });
    assert_breaks(
        device,
        &stores_received,
        Rule::Status,
        "from START to status 2, which nobody may do",
    );
}

#[test]
fn a_client_that_takes_the_servers_transition() {
    let store = |memory: &dyn Memory, atomic: Atomic, value| {
        atomic.store(memory, value);
        atomic.store(memory, Status::IN_PROGRESS.0);
    };
    let case = Twist { store, ..FAITHFUL }.plant(NOP, Client, Region::Ring);
    let phrase = "the client (warp 0 lane 0) moved slot 0 from START to IN_PROGRESS, which only the server may do";
    assert_breaks(Device::Sim, &case, Rule::Status, phrase);
}

fn progress(device: Device) {
    let falls = server_stores(READ, Region::Ring, |memory, atomic, value| {
        atomic.store(memory, if value == 2 << 16 { 100 } else { value });
    });
    assert_breaks(device, &falls, Rule::Progress, "from 65536 to 100, which is backwards");
    let runs_ahead = server_stores(READ, Region::Ring, |memory, atomic, value| {
        atomic.store(memory, if value == 400_000 { value + 1 } else { value });
    });
    assert_breaks(device, &runs_ahead, Rule::Progress, "from 400001 to 400000");
    let rewrites = server_writes(READ, Region::Down, |memory, at, bytes| {
        memory.write(at, bytes);
        if at > 1 << 16 {
            memory.write(at - 1, &[0]);
        }
    });
    assert_breaks(
        device,
        &rewrites,
        Rule::Progress,
        "wrote byte 65535 of slot 0's result, after telling",
    );
    let turns_raw_late =
        server_stores("ring/read/zstd_progress", Region::Ring, |memory, atomic, value| {
            atomic.store(memory, value);
            if atomic.is_on(Record::PROGRESS) {
                memory.write(atomic.at - Record::PROGRESS + Record::COMPRESSION, &[0; 4]);
            }
        });
    assert_breaks(device, &turns_raw_late, Rule::Progress, "changed slot 0's compression");

    let silent = |case| {
        server_stores(case, Region::Ring, |memory, atomic, value| {
            if !atomic.is_on(Record::PROGRESS) {
                atomic.store(memory, value);
            }
        })
    };
    assert_breaks(device, &silent(READ), Rule::Progress, "more than 64 KiB or one block");
    // This reply is shorter than 64 KiB, so only the count of published values can tell.
    let sparse = server_stores("ring/read/zstd_progress", Region::Ring, |memory, atomic, value| {
        if !atomic.is_on(Record::PROGRESS) || value > 30_000 {
            atomic.store(memory, value);
        }
    });
    assert_breaks(
        device,
        &sparse,
        Rule::Progress,
        "progress values short of the end, and the case needs 6",
    );
}

fn block_table(device: Device) {
    let omits_entries = server_stores(BLOCKS, Region::Down, |_, _, _| ());
    assert_breaks(
        device,
        &omits_entries,
        Rule::Progress,
        "whose table entry its client still sees as zero",
    );
    let revises_entries = server_stores(BLOCKS, Region::Down, |memory, atomic, value| {
        atomic.store(memory, value - 1);
        atomic.store(memory, value);
    });
    assert_breaks(device, &revises_entries, Rule::Progress, "wrote byte 0 of slot 0's result");
}

fn framing(device: Device) {
    for codec in ["lz4_frame", "lz4_block", "block_stream", "zstd"] {
        let garbles = server_writes(
            &format!("ring/read/{codec}_progress"),
            Region::Down,
            |memory, at, bytes| {
                let mut bytes = bytes.to_vec();
                bytes.iter_mut().skip(1000).take(4).for_each(|byte| *byte ^= 0x10);
                memory.write(at, &bytes);
            },
        );
        assert_breaks(device, &garbles, Rule::Framing, "the server's reply");
    }
}

fn results(device: Device) {
    let shouts = server_writes(PINGPONG, Region::Down, |memory, at, bytes| {
        memory.write(at, &bytes.to_ascii_uppercase())
    });
    let phrase = "bytes=\"NINETEEN ODD BYTES.\"\nbut the case expects status=COMPLETE bytes=\"nineteen odd bytes.\"\n\
                  client: warp 0 lane 0, step 1: PINGPONG";
    assert_breaks(device, &shouts, Rule::Expectation, phrase);
}

fn ownership(device: Device) {
    let rereads_the_record = server_stores(NOP, Region::Ring, |memory, atomic, value| {
        atomic.store(memory, value);
        memory.read(atomic.at - Record::STATUS, &mut [0; 4]);
    });
    assert_breaks(
        device,
        &rereads_the_record,
        Rule::Ownership,
        "read slot 0 while the client owned it",
    );
    let loads_a_slot_late = server_stores(INCREMENT, Region::Ports, |memory, atomic, value| {
        atomic.store(memory, value);
        memory.load(layout().slot(0, 0), atomic.order, atomic.scope);
    });
    assert_breaks(
        device,
        &loads_a_slot_late,
        Rule::Ownership,
        "read lane 0's slot of port 0 while",
    );
    let flips_twice = server_stores(INCREMENT, Region::Ports, |memory, atomic, value| {
        atomic.store(memory, value);
        atomic.store(memory, value);
    });
    let phrase = "wrote the server's outbox of port 0 while the client owned the port";
    assert_breaks(device, &flips_twice, Rule::Ownership, phrase);
    let reads_the_header_late = server_stores(INCREMENT, Region::Ports, |memory, atomic, value| {
        atomic.store(memory, value);
        memory.read(layout().header(0), &mut [0; 8]);
    });
    assert_breaks(
        device,
        &reads_the_header_late,
        Rule::Ownership,
        "read the header of port 0 while the client",
    );
}

#[test]
fn a_client_that_writes_after_its_flip() {
    let store = |memory: &dyn Memory, atomic: Atomic, value| {
        atomic.store(memory, value);
        memory.write(layout().slot(0, 0), &[0]);
    };
    let case = Twist { store, ..FAITHFUL }.plant(INCREMENT, Client, Region::Ports);
    let phrase =
        "the client (warp 0 lane 0) wrote lane 0's slot of port 0 while the server owned the port";
    assert_breaks(Device::Sim, &case, Rule::Ownership, phrase);
}

/// Overwrites one field of the record just before the final status.
fn scribbles<const FIELD: usize>(memory: &dyn Memory, atomic: Atomic, value: u32) {
    if Status(value).is_final() {
        memory.write(atomic.at - Record::STATUS + FIELD, &[0xEE]);
    }
    atomic.store(memory, value);
}

fn ranges(device: Device) {
    for store in [
        scribbles::<{ Record::NAME }>,
        scribbles::<{ Record::COMPRESSION }>,
        scribbles::<{ Record::PROGRESS }>,
    ] {
        assert_breaks(
            device,
            &server_stores(PINGPONG, Region::Ring, store),
            Rule::Range,
            "it is the client's input",
        );
    }
    let one_too_many =
        |memory: &dyn Memory, at, bytes: &[u8]| memory.write(at, &[bytes, &[0]].concat());
    let past_the_room = server_writes(PINGPONG, Region::Down, one_too_many);
    assert_breaks(
        device,
        &past_the_room,
        Rule::Range,
        "outside the room of every request in progress",
    );
    let past_a_short_result =
        server_writes("ring/read/from_an_offset", Region::Down, |memory, at, bytes| {
            memory.write(at, &[bytes, &[0][..usize::from(bytes.len() == 1)]].concat());
        });
    assert_breaks(device, &past_a_short_result, Rule::Range, "which is in no client's result");
    let keeps_state_in_the_header = server_stores(NOP, Region::Ring, |memory, atomic, value| {
        memory.write(24, &[1]);
        atomic.store(memory, value);
    });
    assert_breaks(
        device,
        &keeps_state_in_the_header,
        Rule::Range,
        "wrote bytes 24..25 of the ring's header",
    );
    let serves_an_idle_lane = server_writes(INCREMENT, Region::Ports, |memory, at, bytes| {
        let is_slot = matches!(layout().place(at), Place::Slot { .. });
        memory.write(at, &bytes.repeat(1 + usize::from(is_slot)));
    });
    assert_breaks(
        device,
        &serves_an_idle_lane,
        Rule::Range,
        "wrote lane 1's slot of port 0, but the client's call is for lane 0",
    );
}

fn answered_once(device: Device) {
    let answers_twice = server_stores(NOP, Region::Ring, |memory, atomic, value| {
        (0..1 + u32::from(Status(value).is_final())).for_each(|_| atomic.store(memory, value));
    });
    assert_breaks(
        device,
        &answers_twice,
        Rule::AnsweredOnce,
        "answered in slot 0, where it had no request in progress",
    );
    let leaves_no_result = server_writes(PINGPONG, Region::Ring, |memory, at, bytes| {
        if at % Record::BYTES != Record::DATA {
            memory.write(at, bytes);
        }
    });
    assert_breaks(device, &leaves_no_result, Rule::AnsweredOnce, "left data.y at -1");
    let drops_posted_calls =
        server_stores("ports/noop/posted_as_the_kernel_ends", Region::Ports, |_, _, _| ());
    assert_breaks(
        device,
        &drops_posted_calls,
        Rule::AnsweredOnce,
        "without answering the client's last flip of port 0",
    );
}
