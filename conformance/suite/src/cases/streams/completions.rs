//! Waiting for completions, and polling them.

use warpcall_streams::{Condition, Descriptor, Error, Status};
use warpcall_world::MemoryKind;

use super::rig::{E2BIG, EINVAL, EIO, ENOMEM, Link, bytes_of, depth, note};
use super::tap::FAILURE;
use super::{Case, DEFECT, LIBGDSYNC, MANUAL, Rig, Via, case, on_both};

/// The NIC completes a receive before its send, so afterwards the receive's completion is there.
fn deliver(rig: &Rig, link: &Link, id: u8) {
    rig.send(Via::Cpu, &link.near, &[note(id)]);
    rig.completion(link.near.send_completions());
}

fn holds_the_completion(rig: &Rig, via: Via) {
    let link = rig.ready_link(depth(2), 2);
    let queue = link.far.receive_completions();
    let wait = rig.prepare_wait(queue);
    deliver(rig, &link, 1);
    deliver(rig, &link, 2);
    rig.expect("polling before the wait has run", queue.poll(), None);
    rig.post(via, &[Descriptor::wait(&wait)]);
    rig.expect_done("polling afterwards", queue, &[100, 101]);
    let again = rig.executor(via).post(&[Descriptor::wait(&wait)]);
    rig.refuses_entry("posting it again", again, (0, Error::Spent, EINVAL));
    rig.synchronize();
}

/// Three laps of a ring of two, each wait being posted before its message is sent.
fn owner_bit_wraps(rig: &Rig, has_nor: bool, conditions: &str) {
    let (link, mut polls) = (rig.ready_link(depth(2), 0), Vec::new());
    let (queue, passed) = (link.far.receive_completions(), link.outbox.clone());
    rig.stream.mask(|can| can.nor = has_nor);
    for index in 0..6 {
        rig.receive(&link, index.into());
        rig.must("waiting", rig.gpu.wait(queue));
        polls.extend(
            rig.stream
                .take_ops()
                .split(' ')
                .filter_map(|op| Some(op.strip_suffix('*')?.to_owned())),
        );
        rig.post(Via::Stream, &[rig.store(&passed, u32::from(index) + 1)]);
        rig.linger();
        let is_early = rig.peek(&passed) > index.into();
        rig.expect(format_args!("wait {index} ends before its message"), is_early, false);
        deliver(rig, &link, index);
        rig.expect_done("its completion", queue, &[100 + u64::from(index)]);
    }
    rig.synchronize();
    rig.expect("conditions", polls.join(" ").as_str(), conditions);
}

fn appended_stores(rig: &Rig, via: Via) {
    let (link, words) = (rig.ready_link(depth(2), 1), rig.pinned(16));
    let mut wait = rig.prepare_wait(link.far.receive_completions());
    rig.must("appending", wait.append(words.plus(12), 7).and(wait.append(words.plus(4), 8)));
    rig.refuses("a misaligned word", wait.append(words.plus(2), 9), (Error::Misaligned, EINVAL));
    if via == Via::Stream {
        rig.post(via, &[Descriptor::wait(&wait)]);
        rig.linger();
    }
    rig.expect("before the completion", [4, 12].map(|at| rig.peek(&words.plus(at))), [0, 0]);
    rig.send(Via::Cpu, &link.near, &[note(1)]);
    if via == Via::Cpu {
        rig.post(via, &[Descriptor::wait(&wait)]);
    }
    rig.synchronize();
    rig.expect_memory("afterwards", &words, &bytes_of([0, 8, 0, 7]));
    rig.expect_memory("the message", &link.inbox, &[1; 8]);
    rig.refuses("appending once it is posted", wait.append(words, 9), (Error::Spent, EINVAL));
}

pub(super) fn cases() -> Vec<Case> {
    let twins = [
        on_both("wait/holds_the_completion", LIBGDSYNC, holds_the_completion),
        on_both("wait/appended_stores", DEFECT, appended_stores),
    ];
    let mut cases = twins.concat();
    cases.extend([
        case("wait/owner_bit_wraps", LIBGDSYNC, |rig| {
            owner_bit_wraps(rig, true, "NOR NOR AND AND NOR NOR");
        }),
        case("wait/owner_bit_wraps_without_nor", LIBGDSYNC, |rig| {
            owner_bit_wraps(rig, false, "GEQ GEQ AND AND GEQ GEQ");
        }),
        case("wait/owner_bit_wraps_on_the_cpu", LIBGDSYNC, |rig| {
            let link = rig.ready_link(depth(1), 0);
            for id in 0..4 {
                rig.receive(&link, id.into());
                rig.send(Via::Cpu, &link.near, &[note(id)]);
                for queue in [link.far.receive_completions(), link.near.send_completions()] {
                    rig.must("waiting", rig.cpu.wait(queue));
                    let polls = [queue.poll(), queue.poll()].map(|it| it.map(|it| it.id % 100));
                    rig.expect(
                        format_args!("two polls on lap {id}"),
                        polls,
                        [Some(id.into()), None],
                    );
                }
            }
        }),
        case("wait/abort_releases_the_completion", LIBGDSYNC, |rig| {
            let link = rig.ready_link(depth(4), 2);
            let queue = link.far.receive_completions();
            let [mut aborted, dropped] = [(); 2].map(|()| rig.prepare_wait(queue));
            rig.must("appending", aborted.append(link.outbox.clone(), 1));
            aborted.abort();
            rig.expect("the cursor", queue.cursor(), 2);
            deliver(rig, &link, 1);
            deliver(rig, &link, 2);
            let polls = [queue.poll(), queue.poll()].map(|it| it.map(|it| it.id));
            rig.expect("polling twice", polls, [Some(100), None]);
            drop(dropped);
            rig.expect_done("once the other is dropped", queue, &[101]);
            rig.expect("the appended store", rig.peek(&link.outbox), 0);
        }),
        case("wait/dropping_a_posted_request_releases_nothing", LIBGDSYNC, |rig| {
            let (link, go) = (rig.ready_link(depth(2), 1), rig.pinned(4));
            let queue = link.far.receive_completions();
            let wait = rig.prepare_wait(queue);
            rig.post(Via::Stream, &[rig.until(&go, Condition::Eq, 1), Descriptor::wait(&wait)]);
            drop(wait);
            deliver(rig, &link, 1);
            rig.expect("polling before the stream gets there", queue.poll(), None);
            rig.signal(&go, 1);
            rig.expect_done("polling afterwards", queue, &[100]);
            rig.synchronize();
        }),
        case("wait/ends_whatever_the_status", LIBGDSYNC, |rig| {
            let link = rig.ready_link(depth(2).failing_without_receive(), 0);
            rig.send(Via::Stream, &link.near, &[note(1)]);
            rig.must("waiting", rig.gpu.wait(link.near.send_completions()));
            rig.synchronize();
            let status = link.near.send_completions().poll().map(|it| it.status);
            rig.expect("the completion, which is still there", status, Some(Status::NoReceive));
        }),
        case("wait/for_a_completion_that_was_polled", MANUAL, |rig| {
            let link = rig.ready_link(depth(1), 0);
            let queue = link.far.receive_completions();
            for id in 0..2 {
                rig.receive(&link, id.into());
                deliver(rig, &link, id);
                rig.completion(queue);
            }
            rig.must("waiting", rig.gpu.wait(queue));
            rig.synchronize();
            rig.expect(
                "enqueued, for a slot that has been reused",
                rig.stream.take_ops().as_str(),
                "*",
            );
            rig.receive(&link, 2);
            deliver(rig, &link, 2);
            rig.expect_done("the next completion", queue, &[102]);
        }),
        case("wait/failed_prepare_is_reported", DEFECT, |rig| {
            let link = rig.ready_link(depth(1), 0);
            let _held = rig.prepare_wait(link.far.receive_completions());
            for executor in [&rig.gpu, &rig.cpu] {
                let waited = executor.wait(link.far.receive_completions());
                rig.refuses("a wait a whole ring ahead", waited, (Error::TooFarAhead, E2BIG));
            }
            rig.expect("enqueued", rig.stream.take_lengths(), vec![]);
        }),
        case("wait/failed_prepare_leaves_the_cursor", DEFECT, |rig| {
            let link = rig.ready_link(depth(2), 1);
            let queue = link.far.receive_completions();
            (0..2).for_each(|_| rig.prepare_wait(queue).abort());
            rig.refuses("a third wait", queue.prepare_wait(), (Error::TooFarAhead, E2BIG));
            rig.expect("the cursor", queue.cursor(), 2);
            deliver(rig, &link, 1);
            rig.expect_done("polling one", queue, &[100]);
            rig.prepare_wait(queue).abort();
            rig.expect("the cursor, after a third wait", queue.cursor(), 3);
        }),
        case("wait/failed_post_leaves_the_cursor", DEFECT, |rig| {
            let link = rig.ready_link(depth(2), 1);
            let queue = link.far.receive_completions();
            rig.stream.fail_after(0);
            rig.refuses(
                "a wait that the stream refuses",
                rig.gpu.wait(queue),
                (FAILURE.into(), EIO),
            );
            rig.expect("the cursor", queue.cursor(), 0);
            rig.must("waiting", rig.gpu.wait(queue));
            deliver(rig, &link, 1);
            rig.synchronize();
            rig.expect_done("the completion that the next wait is for", queue, &[100]);
        }),
        case("wait/errnos_are_positive", DEFECT, |rig| {
            let link = rig.link(depth(1), MemoryKind::Pinned, 8);
            let (queue, sends) = (link.near.send_completions(), [note(1), note(2)]);
            let (_held, full) = (rig.prepare_wait(queue), link.near.prepare_send(&sends));
            rig.refuses("no room for a wait", queue.prepare_wait(), (Error::TooFarAhead, E2BIG));
            rig.refuses_entry("no room for a send", full, (1, Error::RingFull, ENOMEM));
        }),
        case("wait/holds_32_operations", LIBGDSYNC, |rig| {
            let link = rig.ready_link(depth(1), 1);
            let mut wait = rig.prepare_wait(link.far.receive_completions());
            (1..=30)
                .for_each(|value| rig.must("appending", wait.append(link.outbox.clone(), value)));
            let one_more = wait.append(link.outbox.clone(), 31);
            rig.refuses("a 31st store", one_more, (Error::TooManyAppends, EINVAL));
            rig.post(Via::Stream, &[Descriptor::wait(&wait)]);
            rig.expect("enqueued", rig.stream.take_lengths(), vec![32]);
            deliver(rig, &link, 1);
            rig.synchronize();
            rig.expect("the word", rig.peek(&link.outbox), 30);
        }),
    ]);
    cases
}
