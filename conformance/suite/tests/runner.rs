//! Seeds, jobs, reports and users' own cases.

use std::collections::BTreeSet;
use std::num::{NonZeroU64, NonZeroUsize};

use warpcall_server::{Call, Event, Failure, Quarantine};
use warpcall_suite::{
    Answer, Case, Goldens, Report, Request, RunError, Runner, Talk, Value, builtin_cases, select,
};
use warpcall_wire::Permission;
use warpcall_wire::ports::Message::{Packet as Fields, Stream};
use warpcall_wire::ports::Step::{Client, Repeat, Server};
use warpcall_wire::ports::{Field, Number, Packet, PortOpcode, Release, Role, opcodes};
use warpcall_wire::ring::{self, Data, RingOpcode, Scalar};
use warpcall_world::{LaneMask, Output};

fn runner(seed: u64, seeds: u64, jobs: usize) -> Runner {
    Runner::new()
        .seed(seed)
        .seeds(NonZeroU64::new(seeds).unwrap())
        .jobs(NonZeroUsize::new(jobs).unwrap())
}

fn small_cases() -> Vec<Case> {
    builtin_cases().into_iter().filter(|case| !case.name().ends_with("/full_gpu")).collect()
}

fn hashes(report: &Report) -> Vec<u64> {
    assert!(report.passed(), "{report:#?}");
    report.cases.iter().map(|case| case.trace_hash.unwrap()).collect()
}

#[test]
fn a_seed_gives_one_trace_at_any_number_of_jobs_and_another_seed_another() {
    let run = |seed, seeds, jobs| hashes(&runner(seed, seeds, jobs).run(&small_cases()).unwrap());
    assert_eq!(run(5, 3, 1), run(5, 3, 7));
    for (first, second) in run(0, 1, 2).into_iter().zip(run(1, 1, 2)) {
        assert_ne!(first, second);
    }
}

#[test]
fn every_opcode_has_cases_under_its_own_name() {
    let ring = warpcall_wire::ring::opcodes::ALL.iter().map(|opcode| ("ring", opcode.name));
    let ports = warpcall_wire::ports::opcodes::ALL.iter().map(|opcode| ("ports", opcode.name));
    let cases = builtin_cases();
    for (suite, opcode) in ring.chain(ports) {
        let topic = format!("{suite}/{}/", opcode.to_lowercase());
        let count = cases.iter().filter(|case| case.name().starts_with(&topic)).count();
        // It can neither fail nor reach a boundary.
        assert!(count >= if opcode == "TEST_NOOP" { 1 } else { 2 }, "{topic}");
    }
}

#[test]
fn both_protocols_have_at_least_thirty_cases() {
    for suite in ["ring/", "ports/"] {
        assert!(select(builtin_cases(), &[suite]).unwrap().len() >= 30);
    }
}

/// It expects an order of two warps' output, which only some schedules give.
fn flaky() -> Case {
    Case::ports("mine/flaky/order", "wishful thinking", |case| {
        for text in ["a", "b"] {
            let talk = Talk::new().send("bytes", text).expect("written", 1);
            case.warp(|warp| warp.call_one(&opcodes::WRITE_TO_STDOUT, talk));
        }
        case.expect_output(Output::Stdout, "ab");
    })
}

#[test]
fn the_lowest_failing_seed_is_reported_and_reproduces() {
    let run = |seed, seeds, jobs| {
        runner(seed, seeds, jobs)
            .command("warpcall conformance")
            .goldens(Goldens::None)
            .run(&[flaky()])
            .unwrap()
            .cases
            .remove(0)
    };
    let failing: BTreeSet<u64> =
        (0..40).filter(|&seed| run(seed, 1, 1).finding.is_some()).collect();
    let first = (0..40).find(|seed| !failing.contains(seed)).unwrap();
    let lowest = *failing.range(first..).next().unwrap();
    for jobs in [1, 8] {
        let report = run(first, 1000, jobs);
        let finding = report.finding.as_ref().unwrap();
        assert_eq!((finding.seed, report.schedules), (lowest, lowest - first + 1));
        assert_eq!(
            finding.replay,
            format!("warpcall conformance mine/flaky/order --device sim --seed {lowest} --seeds 1")
        );
        let again = run(lowest, 1, 1);
        assert_eq!((again.finding, again.trace_hash), (report.finding, report.trace_hash));
    }
}

static FILL: RingOpcode = RingOpcode::new("FILL", 1000)
    .with_offset(Scalar::Value)
    .with_data(Data::Result)
    .needs(Permission::HostCalls);

async fn fill(request: warpcall_server::Request) -> Result<(), Failure> {
    request.deliver(&vec![request.record().offset as u8; request.room().len()]).await
}

/// The server asks for words until it has had an empty one from every lane, and counts their bytes.
static COUNT: PortOpcode = PortOpcode::new(
    "COUNT",
    Number::Fixed(0x9000),
    &[
        Repeat {
            first: &[
                Client(Stream("word", Role::Bytes)),
                Server(Fields(&[Field::new("length", 2, Role::Int)])),
            ],
            while_set: "length",
            then: &[],
        },
        Server(Fields(&[Field::new("status", 0, Role::Status), Field::new("code", 1, Role::Int)])),
    ],
)
.needs(Permission::HostCalls);

async fn count(mut call: Call) -> Result<(), Quarantine> {
    loop {
        let words = call.recv_stream().await?;
        call.send(words.iter().map(|word| Packet::ZERO.with_word(2, word.len() as u64))).await?;
        if words.iter().all(Vec::is_empty) {
            return call.send_all(Packet::of(0)).await;
        }
    }
}

#[test]
fn a_users_opcodes_are_served_once_their_permission_is_granted() {
    let cases = |granted: bool| {
        let refusal = move |opcode| {
            (!granted).then_some(Event::OpcodeRefused { opcode, permission: Permission::HostCalls })
        };
        let ring = Case::ring("mine/fill/three", "its declaration", move |case| {
            let answer = if granted { Answer::raw([7; 3]) } else { Answer::Error };
            case.warp(|warp| {
                warp.request_one(&FILL, Request::expecting(answer).offset(7).count(3))
            });
            refusal("FILL").into_iter().for_each(|event| case.expect_event(event));
        });
        let ports = Case::ports("mine/count/uneven", "its declaration", move |case| {
            let talk = |lane: u32| match granted {
                true => (0..3)
                    .map(|round| if round <= lane && round < 2 { "four" } else { "" })
                    .fold(Talk::new(), |talk, word| {
                        talk.send("word", word).expect("length", word.len())
                    })
                    .expect("status", 0)
                    .expect("code", 0),
                false => Talk::new()
                    .send("word", "four")
                    .expect("length", 0)
                    .expect("status", -1)
                    .expect("code", -1),
            };
            case.warp(|warp| warp.call(&COUNT, LaneMask::first(2)).each(talk));
            refusal("COUNT").into_iter().for_each(|event| case.expect_event(event));
        });
        let permission = if granted { Permission::HostCalls } else { Permission::Basic };
        [ring, ports].map(|case| {
            case.with_server(move |server| {
                server.ring_opcode(&FILL, fill).port_opcode(&COUNT, count).allow(permission)
            })
        })
    };
    for granted in [true, false] {
        let report = Runner::new().goldens(Goldens::None).run(&cases(granted)).unwrap();
        assert!(report.passed(), "{report:#?}");
    }
}

#[test]
fn a_case_that_is_badly_described_says_how() {
    let ports = |describe: fn(&mut warpcall_suite::PortWarp)| {
        Case::ports("mine/bad/case", "", move |case| case.warp(describe))
    };
    let mistakes = [
        (
            ports(|warp| warp.call_one(&opcodes::TEST_INCREMENT, Talk::new().send("value", 1))),
            "the server's `result` has no value",
        ),
        (ports(|warp| warp.call_one(&opcodes::NOOP, Talk::new().send("x", 1))), "no use for `x`"),
        (ports(|warp| warp.call_one(&opcodes::TEST_NOOP, Talk::new())), "LLVM 23 has no TEST_NOOP"),
        (
            ports(|warp| warp.call(&opcodes::NOOP, LaneMask::only(32)).each(|_| Talk::new())),
            "uses lane 32",
        ),
        (
            ports(|warp| warp.call(&opcodes::NOOP, LaneMask::EMPTY).each(|_| Talk::new())),
            "NOOP has no lanes",
        ),
        (
            ports(|warp| {
                warp.call_one(
                    &opcodes::CLOSE_FILE,
                    Talk::new().send("handle", Value::Handle("f")).expect("result", 0),
                )
            }),
            "`f` is used before",
        ),
        (
            Case::ports("mine/bad/case", "", |case| case.layout(Release::Llvm19, 0, 1)),
            "it has no warp",
        ),
        (
            Case::ring("mine/bad/case", "", |case| case.file("/etc/motd", "")),
            "leaves the case's own folders",
        ),
        (Case::ring("mine/bad/$(case)", "", |_| ()), "a name is letters"),
        (
            Case::ring("mine/bad/case", "", |case| {
                case.warp(|warp| {
                    _ = warp.submit(&ring::opcodes::NOP, LaneMask::only(0), |_| {
                        Request::expecting(Answer::Complete)
                    })
                });
            }),
            "never collected",
        ),
    ];
    for (case, mistake) in mistakes {
        let error = Runner::new().run(&[case]).unwrap_err();
        assert!(
            matches!(error, RunError::BadCase { .. }) && error.to_string().contains(mistake),
            "{error}"
        );
    }
}

#[test]
fn a_read_may_fail_after_it_has_published_progress() {
    let case = Case::ring("mine/read/fails_half_way", "the failure rule", |case| {
        let read = Request::expecting(Answer::Error).path("any").count(10);
        case.warp(|warp| warp.request_one(&ring::opcodes::READ, read));
    });
    let fails = async |request: warpcall_server::Request| {
        request.publish(&ring::Piece::Bytes(b"abc".to_vec()))?;
        Err(Failure::Invalid("the disk broke"))
    };
    let case = case.with_server(move |server| server.ring_opcode(&ring::opcodes::READ, fails));
    let report = Runner::new().goldens(Goldens::None).run(&[case]).unwrap();
    assert!(report.passed(), "{report:#?}");
}

#[test]
fn a_handler_that_fails_after_its_exchange_costs_no_port() {
    let case = Case::ports("mine/increment/fails_late", "arithmetic", |case| {
        case.layout(Release::Llvm23, 1, 1);
        for value in 0..2 {
            let talk = Talk::new().send("value", value).expect("result", 9);
            case.warp(|warp| warp.call_one(&opcodes::TEST_INCREMENT, talk));
            let problem = "sends a packet where its declaration has the end".to_owned();
            case.expect_event(Event::HandlerFault { opcode: "TEST_INCREMENT", problem });
        }
    });
    let lingers = async |mut call: Call| {
        call.recv().await?;
        call.send_all(Packet::of(9)).await?;
        call.context().blocking(|_| ()).await;
        call.send_all(Packet::ZERO).await
    };
    let case =
        case.with_server(move |server| server.port_opcode(&opcodes::TEST_INCREMENT, lingers));
    let report = Runner::new().goldens(Goldens::None).run(&[case]).unwrap();
    assert!(report.passed(), "{report:#?}");
}
