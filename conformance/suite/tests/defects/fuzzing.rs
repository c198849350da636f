//! The fuzzer finds wrong handlers of opcodes that it has never heard of, and passes right ones.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use warpcall_server::{Call, Quarantine, Request};
use warpcall_suite::{
    Counterexample, Effort, Fuzzer, Replay, Replayed, Rule, Suite, Talk, Target, Value,
};
use warpcall_wire::Permission;
use warpcall_wire::ports::{Field, Message, Number, Packet, PortOpcode, Role, Side, Step};
use warpcall_wire::ring::{self, Data, Reply, RingOpcode, Scalar, TargetKind};
use warpcall_world::OpenMode;

/// The client adds terms for as long as it likes, and the server says whether a second answer follows.
static SUM: PortOpcode = PortOpcode::new(
    "SUM",
    Number::Fixed(0x9000),
    &[
        Step::Repeat {
            first: &[Step::Client(Message::Packet(&[Field::new("term", 0, Role::Value)]))],
            while_set: "term",
            then: &[],
        },
        Step::Server(Message::Packet(&[
            Field::new("sum", 0, Role::Value),
            Field::new("odd", 1, Role::Int),
        ])),
        Step::Choice {
            on: "odd",
            set: &[Step::Server(Message::Stream("remark", Role::String))],
            clear: &[],
        },
    ],
);
static ECHO: PortOpcode = PortOpcode::new(
    "ECHO",
    Number::Fixed(0x9001),
    &[
        Step::Client(Message::Stream("bytes", Role::Bytes)),
        Step::Server(Message::Stream("echo", Role::Bytes)),
    ],
);
static FILL: RingOpcode =
    RingOpcode::new("FILL", 1000).with_offset(Scalar::Value).with_data(Data::Result);
static ANY_TEXT: RingOpcode =
    RingOpcode::new("ANY_TEXT", 1001).with_target(TargetKind::Text).needs(Permission::Commands);

/// `remark` is what lanes get once any sum is odd, if they get anything.
fn summing(remark: Option<&'static [u8]>) -> Suite {
    let handler = move |mut call: Call| async move {
        let mut sums = vec![0_u64; call.lanes().count() as usize];
        while let Some((Side::Client, _)) = call.next_message() {
            let terms = call.recv().await?;
            sums.iter_mut()
                .zip(terms)
                .for_each(|(sum, term)| *sum = sum.wrapping_add(term.word(0)));
        }
        call.send(sums.iter().map(|&sum| Packet::of(sum).with_word(1, sum % 2))).await?;
        match remark.filter(|_| call.next_message().is_some()) {
            Some(remark) => call.send_stream(&vec![remark; sums.len()]).await,
            None => Ok(()),
        }
    };
    Suite::new().port_opcode(&SUM, handler).property(&SUM, |call| {
        let term = |(_, value): &(_, _)| {
            if let Value::Int(term) = value { *term } else { 0 }
        };
        call.expect("sum", call.sent().iter().map(term).fold(0, i64::wrapping_add))
    })
}

/// An ECHO that keeps no more than `kept` bytes.
pub fn echoing(kept: usize) -> Suite {
    let handler = move |mut call: Call| async move {
        let mut streams = call.recv_stream().await?;
        streams.iter_mut().for_each(|bytes| bytes.truncate(kept));
        call.send_stream(&streams).await
    };
    Suite::new()
        .port_opcode(&ECHO, handler)
        .property(&ECHO, |call| call.expect("echo", call.bytes("bytes")?))
}

pub fn search(suite: &Suite, target: Target, runs: u64) -> Option<Counterexample> {
    let folder = tempfile::tempdir().unwrap();
    let fuzzer = Fuzzer::new(suite.clone(), target).replay_folder(folder.path());
    let failure = fuzzer.search(0, Effort::Runs(runs)).unwrap().failure?;
    let replayed = suite.replay(&Replay::load(failure.file.as_ref().unwrap()).unwrap()).unwrap();
    assert!(
        matches!(&replayed, Replayed::Reproduced(again) if (&again.message, &again.story) == (&failure.message, &failure.story)),
        "{replayed:#?}"
    );
    Some(failure)
}

/// Asserts that the defect is found, cut down to one request, and told with each of `phrases`.
#[track_caller]
pub fn assert_found(suite: &Suite, rule: Rule, phrases: &[&str]) -> Counterexample {
    let failure = search(suite, Target::Requests, 2000).expect("the defect is found");
    let report = failure.report();
    assert_eq!((failure.rule, failure.warps, failure.requests), (rule, 1, 1), "{report}");
    assert!(
        failure.steps <= 30 && phrases.iter().all(|phrase| report.contains(phrase)),
        "{report}"
    );
    failure
}

#[test]
fn right_handlers_pass() {
    for suite in [Suite::new(), summing(Some(b"odd\0")), echoing(usize::MAX)] {
        for target in [Target::Requests, Target::Hostile] {
            assert_eq!(search(&suite, target, 300), None);
        }
    }
}

#[test]
fn every_standard_opcode_is_generated_and_can_succeed() {
    let heard = Arc::new(Mutex::new(BTreeSet::new()));
    let mut suite = Suite::new();
    for opcode in suite.opcodes() {
        let heard = heard.clone();
        suite = suite.property(opcode, move |exchanged| {
            heard.lock().unwrap().extend((!exchanged.failed()).then(|| format!("{opcode:?}")));
            Ok(())
        });
    }
    // It has no handler but a refusal.
    for opcode in suite.opcodes().into_iter().filter(|opcode| opcode.name() != "RUNSPV") {
        let fuzzer =
            Fuzzer::new(suite.clone(), Target::Requests).only_opcodes(&[opcode.name()]).unwrap();
        let mut seeds = 0..1000;
        while !heard.lock().unwrap().contains(&format!("{opcode:?}")) {
            let seed = seeds.next().unwrap_or_else(|| panic!("{} never succeeds", opcode.name()));
            assert_eq!(fuzzer.search(seed, Effort::Runs(1)).unwrap().failure, None);
        }
    }
}

#[test]
fn a_wrong_result_shrinks_to_its_boundary() {
    let sent = format!("starts ECHO bytes=\"{}\"\n", "a".repeat(57));
    let failure = assert_found(&echoing(56), Rule::Property, &[&sent, "fuzzing.rs:"]);
    assert_eq!((failure.faults, failure.switches), (0, Some(0)));
}

#[test]
fn a_long_stream_is_told_as_a_loop() {
    let failure = search(&echoing(1000), Target::Requests, 2000).expect("the defect is found");
    let loops: Vec<_> =
        failure.story.iter().filter(|step| step.starts_with("(rounds like the last")).collect();
    // 16 packets go each way, and each takes six steps.
    assert!(loops.len() == 2 && failure.steps < 50, "{}", failure.report());
}

#[test]
fn a_branch_that_the_handler_forgets() {
    let said = "SUM ends where its declaration has a stream from the server";
    assert_found(&summing(None), Rule::NoFaults, &["starts SUM term=1\n", said]);
}

#[test]
fn a_result_that_does_not_suit_its_role() {
    assert_found(&summing(Some(b"odd")), Rule::Property, &["a string ends in a NUL"]);
}

#[test]
fn a_panic_is_told_with_its_line() {
    let handler = async |mut call: Call| -> Result<(), Quarantine> {
        let streams = call.recv_stream().await?;
        call.send_stream(&streams.iter().map(|bytes| [bytes[0]]).collect::<Vec<_>>()).await
    };
    let phrases = ["panics (conformance/suite/tests/defects/fuzzing.rs:", "index out of bounds"];
    assert_found(&Suite::new().port_opcode(&ECHO, handler), Rule::NoFaults, &phrases);
}

#[test]
fn a_ring_handler_that_is_one_byte_short() {
    let handler = async |request: Request| {
        request.deliver(&vec![request.record().offset as u8; request.room().len().min(4095)]).await
    };
    let suite = Suite::new().ring_opcode(&FILL, handler).property(&FILL, |request| {
        match request.failed() {
            true => Ok(()),
            false => request.expect(
                "bytes",
                vec![request.number("offset")? as u8; request.number("count")? as usize],
            ),
        }
    });
    assert_found(&suite, Rule::Property, &["starts FILL offset=0 count=4096\n"]);
}

#[test]
fn a_defect_that_needs_a_fault_keeps_just_that_fault() {
    let handler = async |request: Request| {
        let opened = request.stream(OpenMode::READ).await;
        assert!(!format!("{:?}", opened.as_ref().err()).contains("code: 24"), "out of descriptors");
        opened.map(drop)
    };
    let suite = Suite::new().ring_opcode(&ring::opcodes::FSYNC, handler);
    let failure = assert_found(&suite, Rule::NoFaults, &["meets a fault: EMFILE"]);
    assert_eq!(failure.faults, 1);
}

/// A handler that takes its client's word that a string ends in a NUL.
pub fn trusting() -> Suite {
    static NAME: PortOpcode = PortOpcode::new(
        "NAME",
        Number::Fixed(0x9002),
        &[Step::Client(Message::Stream("name", Role::String))],
    );
    Suite::new().port_opcode(&NAME, async |mut call: Call| {
        for name in call.recv_stream().await? {
            std::ffi::CStr::from_bytes_with_nul(&name).unwrap();
        }
        Ok(())
    })
}

#[test]
fn only_a_hostile_device_finds_a_handler_that_trusts_its_client() {
    assert_eq!(search(&trusting(), Target::Requests, 200), None);
    let report = search(&trusting(), Target::Hostile, 2000).expect("the defect is found").report();
    assert!(report.starts_with("fault in generated requests, with 1 warp"), "{report}");
    assert_eq!(report.matches("hostile device: writes").count(), 1, "{report}");
}

#[test]
fn no_command_runs_and_no_library_loads() {
    let folder = tempfile::tempdir().unwrap();
    let command = format!("touch {}/ran", folder.path().display());
    let (for_commands, for_mine) = (command.clone(), command);
    let suite = Suite::new()
        .generator(&ring::opcodes::RUN_CMD, move |_| Talk::new().send("text", for_commands.clone()))
        .ring_opcode(&ANY_TEXT, move |request: Request| {
            let programs = request.context().host().programs.clone();
            _ = programs.spawn(for_mine.as_ref(), ".".as_ref(), None);
            assert!(programs.load("libc.so.6".as_ref()).is_err());
            async { Ok(()) }
        });
    let fuzzer =
        Fuzzer::new(suite, Target::Requests).only_opcodes(&["run-cmd", " Ring/ANY_TEXT "]).unwrap();
    assert_eq!(fuzzer.search(0, Effort::Runs(50)).unwrap().failure, None);
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn a_handler_that_does_not_repeat_is_an_error_and_not_a_pass() {
    let first = Arc::new(Mutex::new(true));
    let suite = echoing(usize::MAX).property(&ECHO, move |_| {
        match std::mem::take(&mut *first.lock().unwrap()) {
            true => Err("once".to_owned()),
            false => Ok(()),
        }
    });
    let error = Fuzzer::new(suite, Target::Requests).search(0, Effort::Runs(50)).unwrap_err();
    assert!(error.to_string().contains("the very same run then did not"), "{error}");
}

#[test]
fn shrinking_does_not_take_away_what_a_property_reads() {
    static LENGTH: RingOpcode =
        RingOpcode::new("LENGTH", 1002).with_target(TargetKind::Text).with_reply(Reply::Code);
    let handler = async |request: Request| request.set_code(request.text().len().min(3) as i32);
    let suite = Suite::new().ring_opcode(&LENGTH, handler).property(&LENGTH, |request| {
        let length = request.bytes("text")?.len();
        if request.failed() { Ok(()) } else { request.expect("code", length) }
    });
    assert_found(&suite, Rule::Property, &["starts LENGTH text=\"aaaa\"\n"]);
}

#[test]
fn a_fixed_result_gets_its_room_and_must_fill_it() {
    static WORD: RingOpcode = RingOpcode::new("WORD", 1003).with_data(Data::Fixed(8));
    let suite = Suite::new().ring_opcode(&WORD, async |request: Request| {
        request.deliver(&vec![1; request.room().len().min(7)]).await
    });
    assert_found(&suite, Rule::Property, &["starts WORD count=8\n", "with 7 bytes"]);
}

#[test]
fn a_property_of_an_opcode_that_was_never_added_is_refused() {
    let fuzzer = Fuzzer::new(Suite::new().property(&FILL, |_| Ok(())), Target::Requests);
    assert!(fuzzer.try_input(&[]).unwrap_err().to_string().starts_with("FILL has a property"));
}
