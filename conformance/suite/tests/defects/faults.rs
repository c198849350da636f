//! Handlers that are right until the host or a client fails them.

use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use warpcall_server::{At, Call, Request};
use warpcall_suite::{Answer, Case, Device, Faults, Finding, Goldens, Rule, Runner, Talk};
use warpcall_wire::ports::opcodes::TEST_INTERFACE;
use warpcall_wire::ports::{Packet, Release, Side};
use warpcall_wire::ring::Piece;
use warpcall_wire::ring::opcodes::{NOP, OPEN, READ, WRITE};
use warpcall_world::{OpenMode, Order};

use crate::{assert_breaks, builtin, on_every_device};

fn find(case: &Case, faults: Faults) -> Option<Finding> {
    let runner = Runner::new().goldens(Goldens::None).faults(faults);
    runner.run(std::slice::from_ref(case)).unwrap().cases.remove(0).finding
}

#[track_caller]
fn only_found_with(faults: Faults, case: Case, rule: Rule, phrase: &str) {
    assert_eq!(find(&case, Faults::None), None);
    let finding = find(&case, faults).expect("the faults show it");
    assert!(finding.rule == rule && finding.message.contains(phrase), "{finding:#?}");
    assert!(finding.replay.ends_with(&format!(".faults(Faults::{faults:?})")));
    assert!(find(&case, Faults::BySeed).is_some());
}

#[test]
fn a_short_write_that_is_not_continued() {
    let write = async |mut request: Request| {
        let (stream, payload) = (request.stream(OpenMode::WRITE).await?, request.payload().await);
        let written =
            request.context().blocking(move |_| stream.file().unwrap().write_at(&payload, 0));
        request.set_payload_used(written.await?)
    };
    let case =
        builtin("ring/write/large").with_server(move |server| server.ring_opcode(&WRITE, write));
    only_found_with(Faults::Hidden, case, Rule::Expectation, "the host had");
}

#[test]
fn a_failed_write_that_is_reported_as_complete() {
    let write = async |mut request: Request| {
        let (stream, payload) = (request.stream(OpenMode::WRITE).await?, request.payload().await);
        stream.write(request.context(), At::Offset(request.record().offset as u64), payload).await;
        request.set_payload_used(request.payload_bytes())
    };
    let case = builtin("ring/write/by_path_and_by_handle_at_once")
        .with_server(move |server| server.ring_opcode(&WRITE, write));
    only_found_with(Faults::Visible, case, Rule::Durability, "they are not in the file");
}

#[test]
fn a_failed_read_that_passes_for_the_end_of_the_file() {
    let read = async |request: Request| {
        let stream = request.stream(OpenMode::READ).await?;
        let bytes = stream.read(
            request.context(),
            At::Offset(request.record().offset as u64),
            request.room().len(),
        );
        request.publish(&Piece::Bytes(bytes.await.done))
    };
    let case = builtin("ring/read/from_an_offset")
        .with_server(move |server| server.ring_opcode(&READ, read));
    only_found_with(Faults::Visible, case, Rule::Expectation, "status=COMPLETE");
}

#[test]
fn a_handler_that_panics_at_an_error() {
    let open = async |request: Request| {
        let stream = request.stream(OpenMode::READ).await.unwrap();
        request.deliver(&request.context().register(stream)?.to_le_bytes()).await
    };
    let case =
        builtin("ring/open/read_only").with_server(move |server| server.ring_opcode(&OPEN, open));
    only_found_with(Faults::Visible, case, Rule::NoFaults, "the handler of OPEN panicked");
}

#[test]
fn a_handler_that_others_wait_for_while_it_waits_for_its_client() {
    let case = Case::ports("mine/exclusive/two_warps", "the test opcode's exchange", |case| {
        let talk = [1, 3, 5, 6, 9]
            .into_iter()
            .fold(Talk::new().send("client_ends", 1), |talk, n| talk.send("client", n));
        let talk = (0..4).fold(talk, |talk, _| talk.expect("server", 0));
        case.layout(Release::Llvm23, 2, 1);
        case.warps(2, |_, warp| warp.call_one(&TEST_INTERFACE, talk.clone()));
    })
    .with_server(|server| {
        let waiter = Arc::new(Mutex::new(None));
        let busy = Arc::new(AtomicBool::new(false));
        server.port_opcode(&TEST_INTERFACE, move |mut call: Call| {
            let (busy, waiter) = (busy.clone(), waiter.clone());
            async move {
                poll_fn(|context| {
                    *waiter.lock().unwrap() = Some(context.waker().clone());
                    if busy.swap(true, SeqCst) { Poll::Pending } else { ().into() }
                })
                .await;
                while let Some((side, _)) = call.next_message() {
                    match side {
                        Side::Client => _ = call.recv().await?,
                        Side::Server => call.send_all(Packet::ZERO).await?,
                    }
                }
                busy.store(false, SeqCst);
                let waiter = waiter.lock().unwrap().take();
                waiter.into_iter().for_each(Waker::wake);
                Ok(())
            }
        })
    });
    assert_eq!(find(&case, Faults::Visible), None);
    let finding = find(&case, Faults::Stop).expect("a warp that stops shows it");
    assert!(
        finding.rule == Rule::Termination && finding.message.contains("left requests unserved"),
        "{finding:#?}"
    );
}

fn a_handle_that_no_client_is_told_of(device: Device) {
    let open = async |request: Request| {
        let stream = request.stream(OpenMode::READ).await?;
        request.context().register(stream.clone())?;
        request.deliver(&request.context().register(stream)?.to_le_bytes()).await
    };
    let case =
        builtin("ring/open/read_only").with_server(move |server| server.ring_opcode(&OPEN, open));
    assert_breaks(device, &case, Rule::NoLeaks, "has 1 handles open, and its clients hold 0");
}

on_every_device!(a_handle_that_no_client_is_told_of);

#[test]
fn upstreams_client_is_a_race_under_weak_memory() {
    let case = |order| {
        Case::ring("upstream/nop/start_first", "GLSLScript's client", move |case| {
            case.warp(|warp| {
                warp.store_start_first(order);
                warp.request_one(&NOP, warpcall_suite::Request::expecting(Answer::Complete));
            });
        })
    };
    let rule = |order| find(&case(order), Faults::BySeed).map(|finding| finding.rule);
    assert_eq!([Order::Release, Order::Relaxed].map(rule), [None, Some(Rule::Ordering)]);
}
