//! Making a message in device memory visible to later kernels, and leaving out needless flushes.

use warpcall_streams::{Condition, Descriptor, Error, Flags, Message, Receive};
use warpcall_world::MemoryKind;

use super::rig::{EPERM, GPU, Link, bytes_of, depth, note};
use super::{CUDA, Case, DEFECT, LIBGDSYNC, Rig, Via, case};

/// Posts a list that `letters` spells, and requires its waits to flush where `expected` has a star.
///
/// `W` is a completion wait, `A` one with an appended store, and `U` one without a flush. `S` is a
/// send, `v` a value wait, `w` a value write and `m` a memory write.
fn flushes(rig: &Rig, expected: &str) {
    let letters: Vec<_> = expected.chars().filter(char::is_ascii_alphabetic).collect();
    let count = |kinds: &str| letters.iter().filter(|letter| kinds.contains(**letter)).count();
    let (link, word) = (rig.ready_link(depth(8), count("WAUS")), rig.pinned(8));
    let queue = link.far.receive_completions();
    rig.send(Via::Cpu, &link.near, &vec![note(1); count("WAU")]);
    let prepare = |&letter: &char| {
        let send = (letter == 'S').then(|| rig.prepare(&link.near, &[note(2)]));
        let mut wait = "WAU".contains(letter).then(|| rig.prepare_wait(queue));
        if let (Some(wait), 'A') = (&mut wait, letter) {
            rig.must("appending", wait.append(word.plus(4), 1));
        }
        (letter, send, wait.map(|wait| if letter == 'U' { wait.without_flush() } else { wait }))
    };
    let requests: Vec<_> = letters.iter().map(prepare).collect();
    let list = requests.iter().map(|request| match request {
        (_, Some(send), _) => Descriptor::send(send),
        (_, _, Some(wait)) => Descriptor::wait(wait),
        ('v', ..) => rig.until(&word, Condition::Eq, 0),
        ('w', ..) => rig.store(&word.plus(4), 1),
        _ => rig.must("a memory write", Descriptor::write_memory(word.plus(4), &[1; 4], GPU)),
    });
    rig.post(Via::Stream, &list.collect::<Vec<_>>());
    rig.synchronize();

    let ops = rig.stream.take_ops();
    let mut waits = ops.split(' ').filter(|op| op.starts_with(char::is_uppercase));
    let found = letters.iter().map(|&letter| {
        let is_flushed =
            "WAUv".contains(letter) && waits.next().is_some_and(|op| op.ends_with('*'));
        format!("{letter}{}", if is_flushed { "*" } else { "" })
    });
    rig.expect("flushes", found.collect::<Vec<_>>().join(" ").as_str(), expected);
}

fn coalescing(name: &str, basis: &'static str, lists: &'static [&str]) -> Case {
    case(&format!("flush/{name}"), basis, |rig| lists.iter().for_each(|list| flushes(rig, list)))
}

/// A link in device memory whose outbox holds 1, 2, 3, 4, with receives of these lengths end to end.
fn device_link(rig: &Rig, lengths: &[usize]) -> Link {
    let (link, mut at) = (rig.link(depth(4), MemoryKind::Device, 32), 0);
    rig.write(&link.outbox, &bytes_of(1..5));
    for &length in lengths {
        let receive = Receive::new(0, link.inbox.plus(at), length);
        rig.must("posting a receive", link.far.post_receives(&[receive]));
        at += length;
    }
    link
}

pub(super) fn cases() -> Vec<Case> {
    vec![
        coalescing("only_the_last_of_a_run", LIBGDSYNC, &["W W W*", "W W* w"]),
        coalescing("all_before_a_send", LIBGDSYNC, &["W* W* S"]),
        coalescing("memory_write_hides_no_send", DEFECT, &["W* W* m S", "W W* m"]),
        coalescing("before_whatever_lies_between", DEFECT, &["W* S W*", "W* w W*"]),
        coalescing("not_left_to_a_wait_that_cannot_serve", DEFECT, &["A* W* U", "W* v W*"]),
        case("flush/one_serves_two_messages", LIBGDSYNC, |rig| {
            let (link, sums) = (device_link(rig, &[8, 8]), rig.pinned(16));
            let waits = [(); 2].map(|()| rig.prepare_wait(link.far.receive_completions()));
            rig.post(Via::Stream, &waits.each_ref().map(Descriptor::wait));
            rig.add(&sums, &link.inbox, 4, 10);
            let halves = [0, 8].map(|at| Message::new(0, link.outbox.plus(at), 8));
            rig.send(Via::Cpu, &link.near, &halves);
            rig.synchronize();
            rig.expect("enqueued", rig.stream.take_ops().as_str(), "NOR store NOR* store");
            rig.expect_memory("the kernel's words", &sums, &bytes_of(11..15));
        }),
        case("flush/after_a_value_wait", CUDA, |rig| {
            let (link, sums) = (device_link(rig, &[16, 4]), rig.pinned(16));
            let flags = GPU | Flags::WAIT_POST_FLUSH_REMOTE;
            let wait = Descriptor::wait_value32(link.inbox.plus(16), Condition::Eq, 9, flags);
            rig.post(Via::Stream, &[rig.must("a value wait", wait)]);
            rig.add(&sums, &link.inbox, 4, 10);
            let chain =
                [Message::new(0, link.outbox.clone(), 16), Message::inline(0, &[9, 0, 0, 0])];
            rig.send(Via::Cpu, &link.near, &chain);
            rig.synchronize();
            rig.expect("enqueued", rig.stream.take_ops().as_str(), "EQ*");
            rig.expect_memory("the kernel's words", &sums, &bytes_of(11..15));
        }),
        case("flush/needless_for_a_launch_after_polling", CUDA, |rig| {
            let (link, sums) = (device_link(rig, &[16]), rig.pinned(16));
            rig.send(Via::Cpu, &link.near, &[Message::new(0, link.outbox.clone(), 16)]);
            rig.completion(link.far.receive_completions());
            rig.add(&sums, &link.inbox, 4, 10);
            rig.synchronize();
            rig.expect_memory("the kernel's words", &sums, &bytes_of(11..15));
        }),
        case("flush/refused_on_the_cpu", DEFECT, |rig| {
            let (word, flags) = (rig.pinned(4), Flags::MEMORY_HOST | Flags::WAIT_POST_FLUSH_REMOTE);
            let wait =
                rig.must("a value wait", Descriptor::wait_value32(word, Condition::Eq, 0, flags));
            rig.refuses_entry(
                "a wait that flushes",
                rig.cpu.post(&[wait]),
                (0, Error::NoFlush, EPERM),
            );
        }),
        case("flush/refused_by_a_device_without_it", DEFECT, |rig| {
            let (link, flags) = (rig.ready_link(depth(2), 1), GPU | Flags::WAIT_POST_FLUSH_REMOTE);
            rig.stream.mask(|can| can.flush = false);
            rig.send(Via::Cpu, &link.near, &[note(1)]);
            let value_wait = Descriptor::wait_value32(link.outbox.clone(), Condition::Eq, 0, flags);
            let (value_wait, why) =
                (rig.must("a value wait", value_wait), (0, Error::NoFlush, EPERM));
            rig.refuses_entry("a value wait that flushes", rig.gpu.post(&[value_wait]), why);
            let wait = rig.prepare_wait(link.far.receive_completions());
            rig.refuses_entry("a completion wait", rig.gpu.post(&[Descriptor::wait(&wait)]), why);
            rig.post(Via::Stream, &[Descriptor::wait(&wait.without_flush())]);
            rig.expect("the same without its flush", rig.stream.take_ops().as_str(), "NOR store");
            rig.expect_done("the receive", link.far.receive_completions(), &[100]);
            rig.synchronize();
        }),
    ]
}
