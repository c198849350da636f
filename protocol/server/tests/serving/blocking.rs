//! Whatever blocks delays only its own request.

use std::fs;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Barrier};

use warpcall_server::{Limits, Request};
use warpcall_wire::ring::opcodes::{NOP, OPEN, READ, WRITE};
use warpcall_wire::ring::{RingOpcode, Status};

use warpcall_world::Fault;

use crate::fixture::{Fixture, SLOTS, settle};

#[test]
fn blocked_standard_streams_leave_even_one_worker_free() {
    let (fixture, builder) = Fixture::new();
    let mut server = builder.manual().unwrap();

    let input: Vec<_> = (0..50).map(|_| fixture.submit(&READ, "0", 0, &[0; 4])).collect();
    let output = [b"one ", b"two "].map(|text| fixture.submit(&WRITE, "1", 0, text));
    let file = fixture.submit(&WRITE, "file", 0, b"served");
    settle(&mut server);
    assert_eq!(fixture.answer(file), (Status::COMPLETE, 6));
    assert!(input.iter().chain(&output).all(|&slot| fixture.answer(slot).0 == Status::IN_PROGRESS));

    for _ in 0..8 {
        fixture.mood.make_room(1);
        settle(&mut server);
    }
    assert_eq!(*fixture.mood.output.lock().unwrap(), b"one two ", "each write stays whole");
    server.shutdown();
    assert!(input.iter().all(|&slot| fixture.answer(slot) == (Status::ERROR, 0)));
}

#[test]
fn a_slow_job_delays_only_its_own_request() {
    static SLOW: RingOpcode = RingOpcode::new("SLOW", 1000);
    let (fixture, builder) = Fixture::new();
    let gate = Arc::new(Barrier::new(2));
    let for_job = gate.clone();
    let slow = move |request: Request| {
        let gate = for_job.clone();
        async move {
            request.context().blocking(move |_| gate.wait()).await;
            Ok(())
        }
    };
    let server = builder.workers(2).ring_opcode(&SLOW, slow).start().unwrap();
    let (slow, write) =
        (fixture.submit(&SLOW, "0", 0, b""), fixture.submit(&WRITE, "file", 0, b"served"));
    while fixture.answer(write).0 != Status::COMPLETE {
        std::thread::yield_now();
    }
    assert_eq!(fixture.answer(slow).0, Status::IN_PROGRESS);
    gate.wait();
    server.shutdown();
    assert_eq!(fixture.answer(slow).0, Status::COMPLETE);
}

#[test]
fn shutdown_serves_what_was_published_and_cancels_what_cannot_end() {
    static NEVER: RingOpcode = RingOpcode::new("NEVER", 1000);
    for workers in [0, 1, 3] {
        let (fixture, builder) = Fixture::new();
        let server = builder
            .workers(workers)
            .ring_opcode(&NEVER, |_| std::future::pending())
            .start()
            .unwrap();
        let slots = [(&NEVER, "0"), (&NOP, "0"), (&OPEN, "file")]
            .map(|(opcode, target)| fixture.submit(opcode, target, 2, b""));
        drop(server);
        assert_eq!(
            slots.map(|slot| fixture.answer(slot).0),
            [Status::ERROR, Status::COMPLETE, Status::COMPLETE]
        );
        assert_eq!(fixture.mood.open_files.load(SeqCst), 0);
    }
}

#[test]
fn short_and_interrupted_transfers_are_completed() {
    let (fixture, builder) = Fixture::new();
    let mut server = builder.manual().unwrap();
    fixture.mood.grudging.store(true, SeqCst);
    for (offset, text) in [(0, "abc"), (-1, "de"), (-2, "fg")] {
        let slot = fixture.submit(&WRITE, "file", offset, text.as_bytes());
        settle(&mut server);
        assert_eq!(fixture.answer(slot), (Status::COMPLETE, text.len() as i64));
    }
    let read = fixture.submit(&READ, "file", 1, &[0; 20]);
    settle(&mut server);
    assert_eq!(fixture.result(read), b"bcde\0fg");
}

#[test]
fn a_failing_disk_gives_a_short_write_or_an_error_and_never_a_false_eof() {
    let (fixture, builder) = Fixture::new();
    let mut server = builder.manual().unwrap();
    fs::write(fixture.folder.path().join("file"), "0123456789").unwrap();
    for (opcode, offset, faults, answer) in [
        (&WRITE, 2, &[Fault::Short, Fault::NoSpace][..], (Status::COMPLETE, 1)),
        (&WRITE, 4, &[Fault::NoSpace], (Status::ERROR, 0)),
        (&WRITE, -1, &[Fault::TornAppend], (Status::COMPLETE, 1)),
        (&READ, 0, &[Fault::Short, Fault::Io], (Status::ERROR, 0)),
    ] {
        fixture.mood.faults.lock().unwrap().extend(faults);
        let slot = fixture.submit(opcode, "file", offset, b"abcdef");
        settle(&mut server);
        assert_eq!(fixture.answer(slot), answer, "{faults:?}");
    }
    assert_eq!(fs::read(fixture.folder.path().join("file")).unwrap(), b"01a3456789a");
}

#[test]
fn a_full_ring_of_reads_by_path_holds_few_descriptors() {
    let (fixture, builder) = Fixture::new();
    fs::write(fixture.folder.path().join("file"), "text").unwrap();
    let server = builder.manual().unwrap();
    (0..SLOTS).for_each(|_| _ = fixture.submit(&READ, "file", 0, &[0; 4]));
    server.shutdown();
    assert!((0..SLOTS).all(|slot| fixture.result(slot) == b"text"));
    assert_eq!(
        fixture.mood.open_files_peak.load(SeqCst),
        Limits::default().ring_paths_max as isize
    );
}
