//! The cases of an opcode file pass right handlers and catch wrong ones. These handlers are Rust, so
//! that no other compiler is needed; `cargo xtask interop` does the same with C++.

use std::collections::BTreeSet;
use std::num::NonZeroU64;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use warpcall_server::{Call, Quarantine, Request};
use warpcall_suite::{
    Case, CaseReport, Client, Declaration, Device, OpcodeFile, Rule, Runner, Status, select,
};
use warpcall_wire::ports::Packet;

const DOUBLE: &str = "port DOUBLE = 0x9000  C{x} S{twice, done: status}
    expect twice = 2 * x   example x = -21 -> twice = -42, done = 0";
const ECHO: &str = r#"port ECHO = 0x9000  C{more} if more [C(extra)] C(text: string) S(echo: string)
    expect echo = text   example text = "é\n" -> echo = "\xc3\xa9\n""#;

fn served<F>(text: &str, handler: impl Fn(Call) -> F + Clone + Send + Sync + 'static) -> Vec<Case>
where
    F: Future<Output = Result<(), Quarantine>> + 'static,
{
    let file = OpcodeFile::parse(text).unwrap();
    let mut cases = file.cases();
    for opcode in file.opcodes() {
        let Declaration::Port(opcode) = opcode else { continue };
        let serve = |case: Case| {
            let handler = handler.clone();
            case.with_server(move |server| server.port_opcode(opcode, handler.clone()))
        };
        cases = cases.into_iter().map(serve).collect();
    }
    cases
}

fn run(runner: Runner, cases: Vec<Case>, query: &str) -> Vec<CaseReport> {
    let runner = runner.seeds(NonZeroU64::new(2).unwrap()).shrinking(1, "unused");
    // It bounds the shrinking too, which must end by itself even on a busy machine.
    let runner = runner.patience(Duration::from_secs(120));
    runner.run(&select(cases, &[query]).unwrap()).unwrap().cases
}

fn on_host(cases: Vec<Case>, query: &str) -> Vec<CaseReport> {
    run(Runner::new().device(Device::Host), cases, query)
}

#[track_caller]
fn assert_pass(reports: &[CaseReport]) {
    assert!(reports.iter().all(|report| report.status == Status::Pass), "{reports:#?}");
}

#[track_caller]
fn failure(reports: &[CaseReport]) -> &str {
    let finding = reports[0].finding.as_ref().expect("the defect is found");
    assert_eq!(finding.rule, Rule::Property, "{finding:#?}");
    &finding.message
}

fn doubling(answer: fn(u64) -> [u64; 2]) -> Vec<Case> {
    served(DOUBLE, move |mut call| async move {
        let answers = call.recv().await?.into_iter().map(|packet| answer(packet.word(0)));
        call.send(answers.map(|[twice, done]| Packet::of(twice).with_word(1, done))).await
    })
}

async fn echo(mut call: Call, longest: usize) -> Result<(), Quarantine> {
    if call.recv().await?.iter().any(|packet| packet.word(0) != 0) {
        call.recv_stream().await?;
    }
    let mut texts = call.recv_stream().await?;
    texts.iter_mut().filter(|text| text.len() > longest).for_each(|text| text[0] ^= 1);
    call.send_stream(&texts).await
}

#[test]
fn right_handlers_pass() {
    assert_pass(&on_host(doubling(|x| [x.wrapping_mul(2), 0]), "ports"));
    assert_pass(&on_host(served(ECHO, |call| echo(call, usize::MAX)), "ports"));
}

#[test]
fn the_gpus_kernel_runs_what_the_client_steers() {
    let cases = served(ECHO, |call| echo(call, usize::MAX));
    assert_pass(&run(Runner::new().client(Client::Ptx), cases, "ports/echo/example_1"));
}

#[test]
fn a_wrong_value_is_shrunk_to_the_smallest_request() {
    let cases = doubling(|x| [if x as i64 >= 1000 { 1 } else { x.wrapping_mul(2) }, 0]);
    let reports = on_host(cases, "ports/double/generated");
    let message = failure(&reports);
    assert!(message.contains("line 2 expects twice="), "{message}");
    assert!(message.contains("empty:\n  warp 0 lane 0, step 1: DOUBLE x=1000\nwith"), "{message}");
}

#[test]
fn a_broken_role_and_a_wrong_example_are_caught() {
    let reports = on_host(doubling(|x| [x.wrapping_mul(2), 1]), "ports/double/generated_hostile");
    assert!(failure(&reports).contains("a status is 0 or -1"));
    let reports = on_host(doubling(|x| [x.wrapping_mul(2), u64::MAX]), "*example_1");
    assert!(failure(&reports).contains("line 2 expects done=0"));
}

#[test]
fn streams_cross_the_packets_boundaries() {
    let reports = on_host(served(ECHO, |call| echo(call, 56)), "ports/echo/generated");
    let smallest = format!("ECHO text=\"{}\"\nwith", "a".repeat(56));
    assert!(failure(&reports).contains(&smallest), "{reports:#?}");
}

#[test]
fn what_the_server_steers_is_followed_on_threads_and_skipped_by_the_kernel() {
    let text = "port COUNT = 0x9000 C{} repeat [S{left}] while left [C{}]
        example -> left = 2, left = 1, left = 0";
    let cases = served(text, |mut call| async move {
        for left in [2, 1, 0] {
            call.recv().await?;
            call.send_all(Packet::of(left)).await?;
        }
        Ok(())
    });
    assert_pass(&on_host(cases.clone(), "ports"));
    let reports = run(Runner::new().client(Client::Ptx), cases, "ports/count/generated");
    assert!(reports[0].skip_reason.as_ref().unwrap().contains("no script"), "{reports:#?}");
}

#[test]
fn only_hostile_requests_reuse_or_forge_an_address() {
    let text = "port NEW = 0x9000 C{} S{it: new-address}
                port DROP = 0x9001 C{it: address} S{done: status}";
    let file = OpcodeFile::parse(text).unwrap();
    let [Declaration::Port(new), Declaration::Port(drop)] = file.opcodes()[..] else { panic!() };
    let serve = |case: Case| {
        case.with_server(move |server| {
            let made = Arc::new(Mutex::new((0, BTreeSet::new())));
            let live = made.clone();
            let server = server.port_opcode(new, move |mut call| {
                let made = made.clone();
                async move {
                    let make = |_| {
                        let (last, live) = &mut *made.lock().unwrap();
                        *last += 16;
                        live.insert(*last);
                        Packet::of(*last)
                    };
                    let made: Vec<_> = call.recv().await?.into_iter().map(make).collect();
                    call.send(made).await
                }
            });
            server.port_opcode(drop, move |mut call| {
                let live = live.clone();
                async move {
                    let is_bad = |it: Packet| !live.lock().unwrap().1.remove(&it.word(0));
                    let are_bad: Vec<_> = call.recv().await?.into_iter().map(is_bad).collect();
                    call.send(are_bad.into_iter().map(|bad| Packet::of(7 * u64::from(bad)))).await
                }
            })
        })
    };
    let cases: Vec<_> = file.cases().into_iter().map(serve).collect();
    assert_pass(&on_host(cases.clone(), "ports/drop/generated"));
    assert!(failure(&on_host(cases, "ports/drop/generated_hostile")).contains("done=7"));
}

#[test]
fn a_ring_opcode_is_held_to_its_formula() {
    let text = r#"ring COPY_OUT = 1000  offset: payload-start, data: result
        expect bytes = payload   example payload = "abc" -> bytes = "abc""#;
    let file = OpcodeFile::parse(text).unwrap();
    let [Declaration::Ring(opcode)] = file.opcodes()[..] else { panic!() };
    let keeping = |most: usize| {
        let copy = move |mut request: Request| async move {
            let payload = request.payload().await;
            request.deliver(&payload[..payload.len().min(most)]).await
        };
        let serve = |case: Case| case.with_server(move |server| server.ring_opcode(opcode, copy));
        file.cases().into_iter().map(serve).collect()
    };
    assert_pass(&on_host(keeping(usize::MAX), "ring"));
    let reports = on_host(keeping(3), "ring/copy_out/generated");
    assert!(failure(&reports).contains("COPY_OUT payload=\"aaaa\"\nwith"), "{reports:#?}");
}

#[test]
fn shrinking_sends_no_path_that_leaves_the_folder() {
    let seen = Arc::new(Mutex::new(BTreeSet::new()));
    let record = seen.clone();
    let cases = served("port RM = 0x9000 C(it: path) S{done: status}", move |mut call| {
        let record = record.clone();
        async move {
            let paths = call.recv_stream().await?;
            record.lock().unwrap().extend(paths.clone());
            call.send(paths.iter().map(|path| Packet::of(path.contains(&b'/').into()))).await
        }
    });
    assert!(failure(&on_host(cases, "ports/rm/generated")).contains("a status is 0 or -1"));
    let seen = seen.lock().unwrap();
    assert!(!seen.iter().any(|path| path.starts_with(b"/")), "{seen:?}");
}

#[test]
fn a_formula_over_a_stream_that_was_not_kept_does_not_pass() {
    let text = "port BIG = 0x9000 C{} S(data) S{count} expect count = len(data) + 5";
    let cases = served(text, |mut call| async move {
        let lanes = call.recv().await?.len();
        call.send_stream(&vec![[7; 2000]; lanes]).await?;
        call.send_all(Packet::of(2000)).await
    });
    assert!(failure(&on_host(cases, "ports/big/generated")).contains("too long to be kept"));
}
