//! Reset, rerun and the exit code.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use warpcall_server::Awaiting;
use warpcall_wire::Permission;
use warpcall_wire::ports::opcodes::{ABORT, HOST_CALL, OPEN_FILE, READ_FROM_STREAM, tag};
use warpcall_wire::ports::{Packet, stream};
use warpcall_wire::ring::opcodes::{
    CD, EXIT, NOP, OPEN, READ, READLINE, RUN_CMD, SECCOMP, TIMEOUT, WRITE,
};
use warpcall_wire::ring::{Status, header};
use warpcall_world::{Order, Scope};

use crate::fixture::{self, Fixture, limits, port_layout, post, run_dry, server_outbox, until};
use crate::port_call::{call, first_word};

fn word(fixture: &Fixture, at: usize) -> u32 {
    fixture.ring.ring.load(at, Order::Acquire, Scope::System)
}

fn set(fixture: &Fixture, at: usize, value: u32) {
    fixture.ring.ring.store(at, value, Order::Release, Scope::System);
}

#[test]
fn a_reset_drains_and_keeps_handles_and_the_working_folder() {
    let (fixture, builder) = Fixture::new();
    let server = builder.start().unwrap();
    std::fs::create_dir(fixture.folder.path().join("inner")).unwrap();
    fixture.wait(fixture.submit(&CD, "inner", 0, b""));
    fixture.wait(fixture.submit(&OPEN, "opened", 2, b""));
    for round in 0..3 {
        let unused_ticket = fixture.take_slot();
        let slots = [
            fixture.submit(&WRITE, "4", round, b"h"),
            fixture.submit(&WRITE, "named", round, b"p"),
            fixture.submit(&READ, "0", 0, &[0; 4]),
            fixture.submit(&TIMEOUT, "0", i64::MAX, b""),
        ];
        server.reset();
        assert_eq!(unused_ticket, if round == 0 { 2 } else { 0 });
        assert_eq!(
            slots.map(|slot| fixture.record(slot).status),
            [Status::COMPLETE, Status::COMPLETE, Status::ERROR, Status::ERROR]
        );
        assert_eq!((word(&fixture, header::TICKETS), server.status().occupants), (0, Vec::new()));
    }
    assert_eq!(
        fixture.wait(fixture.submit(&TIMEOUT, "0", 1000, b"")).status,
        Status::COMPLETE,
        "waits work again"
    );
    let read = |name| std::fs::read(fixture.folder.path().join("inner").join(name)).unwrap();
    assert_eq!([read("opened"), read("named")], [b"hhh", b"ppp"]);
}

#[test]
fn a_reset_does_not_wait_for_ever_behind_a_port_that_waits_for_input() {
    let (fixture, builder) = Fixture::new();
    let server = builder
        .limits(limits(|limits| limits.drain_time_max = Duration::from_millis(10)))
        .start()
        .unwrap();
    fixture.ports.write(port_layout().slot(0, 0), &Packet::of(1).with_word(1, tag::STDIN).0);
    post(&fixture, 0, fixture::header(&READ_FROM_STREAM, 1), 1);
    until(|| server.status().occupants.iter().any(|it| it.awaiting == Some(Awaiting::Input)));
    let behind = fixture.submit(&READ, "0", 0, &[0; 4]);
    server.reset();
    assert_eq!(fixture.answer(behind), (Status::ERROR, 0));
    fixture.mood.type_in(b"x");
    until(|| server_outbox(&fixture, 0) == 1);
}

#[test]
fn a_reset_loses_no_part_of_a_line() {
    let (fixture, builder) = Fixture::new();
    let server = builder.start().unwrap();
    fixture.mood.type_in(b"abc");
    fixture.submit(&READLINE, "0", 0, &[0; 20]);
    server.reset();
    fixture.mood.type_in(b"def\n");
    let slot = fixture.submit(&READLINE, "0", 0, &[0; 20]);
    fixture.wait(slot);
    assert_eq!(fixture.result(slot), b"abcdef");
}

/// Reruns a program that gets each launch's number, and returns how many there were.
fn launches(program: impl Fn(&Fixture, u32)) -> u32 {
    let (fixture, builder) = Fixture::new();
    let server = builder.start().unwrap();
    let Ok(()) = server.rerun(|| {
        program(&fixture, word(&fixture, header::RUNS));
        Ok::<_, Infallible>(())
    });
    word(&fixture, header::RUNS)
}

#[test]
fn a_program_runs_for_as_long_as_it_asks_to_and_has_not_exited() {
    assert_eq!(launches(|_, _| ()), 1);
    assert_eq!(launches(|fixture, run| set(fixture, header::RERUN, (run < 4).into())), 5);
    let exits_in_its_third: [fn(&Fixture); 2] = [
        |fixture| set(fixture, header::EXITED, 1),
        |fixture| _ = fixture.submit(&EXIT, "0", 0, b""),
    ];
    for exit in exits_in_its_third {
        let program = |fixture: &Fixture, run| {
            set(fixture, header::RERUN, 1);
            if run == 2 {
                exit(fixture);
            }
        };
        assert_eq!(launches(program), 3);
    }
}

#[test]
fn a_program_that_waits_for_a_request_is_not_launched_before_it_has_moved() {
    let program = |fixture: &Fixture, run| match run {
        0 => {
            fixture.submit(&TIMEOUT, "0", 30_000, b"");
            set(fixture, header::RERUN, 2);
        }
        1 => {
            assert_eq!(fixture.record(0).status, Status::COMPLETE);
            // Nothing is pending now, so this must not wait.
            set(fixture, header::RERUN, 2);
        }
        _ => {}
    };
    assert_eq!(launches(program), 3);
}

#[test]
fn one_drivers_move_is_enough_for_a_rerun_and_a_reset_reaches_them_all() {
    let (fixture, builder) = Fixture::new();
    let server = builder.ring_drivers(2).start().unwrap();
    let mut slots = [0; 2];
    let Ok(()) = server.rerun(|| {
        if word(&fixture, header::RUNS) == 0 {
            slots[0] = fixture.submit(&TIMEOUT, "0", i64::MAX, b"");
            // The next stripe of slots is the other driver's.
            (1..32).for_each(|_| _ = fixture.take_slot());
            slots[1] = fixture.submit(&TIMEOUT, "0", 30_000, b"");
            set(&fixture, header::RERUN, 2);
        }
        Ok::<_, Infallible>(())
    });
    assert_eq!(
        slots.map(|slot| fixture.record(slot).status),
        [Status::IN_PROGRESS, Status::COMPLETE]
    );
    server.reset();
    assert_eq!(
        (fixture.record(slots[0]).status, word(&fixture, header::TICKETS)),
        (Status::ERROR, 0)
    );
    for _ in 0..64 {
        assert_eq!(fixture.wait(fixture.submit(&NOP, "0", 0, b"")).status, Status::COMPLETE);
    }
}

#[test]
fn a_launch_that_fails_ends_the_reruns() {
    let (fixture, builder) = Fixture::new();
    let launch = || {
        set(&fixture, header::RERUN, 1);
        Err("no GPU")
    };
    assert_eq!(builder.start().unwrap().rerun(launch), Err("no GPU"));
}

#[test]
fn a_watcher_hears_of_exits_and_only_the_rest_is_printed() {
    let (fixture, builder) = Fixture::without_event_handler();
    let codes = Arc::new(Mutex::new(Vec::new()));
    let heard = codes.clone();
    let mut server =
        builder.watch_exit(move |code| heard.lock().unwrap().push(code)).manual().unwrap();
    fixture.mood.make_room(1000);
    fixture.submit(&EXIT, "0", 3, b"");
    run_dry(&mut server);
    call(&fixture, &mut server, &ABORT, &[b"", b""]);
    assert_eq!(server.shutdown().exit_code, Some(3));
    assert_eq!(*codes.lock().unwrap(), [3, 134]);
    assert_eq!(fixture.mood.printed(), "warpcall: the device aborted\n");
}

#[test]
fn a_program_that_never_says_has_no_exit_code() {
    let (fixture, builder) = Fixture::new();
    let server = builder.manual().unwrap();
    fixture.submit(&NOP, "0", 0, b"");
    assert_eq!(server.shutdown().exit_code, None);
}

#[test]
fn what_the_ring_gives_up_the_ports_lose_too() {
    let (fixture, builder) = Fixture::new();
    let mut server = builder.manual().unwrap();
    let opens =
        |server: &mut _| first_word(&call(&fixture, server, &OPEN_FILE, &[b"new\0", b"w"])[0]) != 0;
    assert!(opens(&mut server));
    fixture.submit(&SECCOMP, "0", 0, b"");
    run_dry(&mut server);
    assert!(!opens(&mut server));
}

#[test]
fn a_permission_is_gone_for_requests_that_had_begun() {
    let (fixture, builder) = Fixture::new();
    let builder =
        builder.allow(Permission::Commands).allow(Permission::HostCalls).host_function(0, |_| 7);
    let _server = builder.limits(limits(|limits| limits.commands_max = 1)).start().unwrap();
    let path = |name| fixture.folder.path().join(name);
    let first =
        fixture.submit(&RUN_CMD, "echo > began; until [ -e go ]; do sleep 0.01; done", 0, b"");
    let queued = fixture.submit(&RUN_CMD, "echo > ran", 0, b"");
    let flip = |packet: Packet, mailbox| {
        fixture.ports.write(port_layout().slot(0, 0), &packet.0);
        post(&fixture, 0, fixture::header(&HOST_CALL, 1), mailbox);
        until(|| server_outbox(&fixture, 0) == mailbox);
    };
    flip(stream::packet(b"", 0).unwrap(), 1);
    until(|| path("began").exists());
    fixture.wait(fixture.submit(&SECCOMP, "0", 0, b""));
    std::fs::write(path("go"), "").unwrap();
    assert_eq!(
        [first, queued].map(|slot| fixture.wait(slot).status),
        [Status::COMPLETE, Status::ERROR]
    );
    flip(Packet::ZERO, 0);
    let mut result = [0; 8];
    fixture.ports.read(port_layout().slot(0, 0), &mut result);
    assert_eq!((first_word(&result), path("ran").exists()), (-1, false));
}
