//! The host sides that need the driver. Each source has the same in C++, for a GPU.
//!
//! A party's mark is its kernel's name here.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use warpcall_launch::{Buffer, Gpu, Image, Kernel, Stream};

use crate::exhibit::Version;

const SALT: u32 = 7;

pub fn named(name: &str) -> Option<fn(&Gpu, &Image, Version)> {
    Some(match name {
        "host_second_launch" => second_launch,
        "host_weak_swap" => weak_swap,
        "host_free" => free,
        "host_lazy_load" => lazy_load,
        _ => return None,
    })
}

/// A kernel of one thread that calls the host, through a mailbox that ends in a request and an answer.
struct Caller {
    kernel: Kernel,
    stream: Stream,
    mailbox: Buffer,
}

impl Caller {
    fn new(gpu: &Gpu, image: &Image, mailbox_bytes: usize) -> Self {
        let mailbox = gpu.allocate_pinned("mailbox", mailbox_bytes);
        Self { kernel: gpu.load(image).kernel("run"), stream: gpu.stream(), mailbox }
    }

    fn launch(&self) {
        self.stream.launch(&self.kernel, 1, 1, &[&self.mailbox, &SALT]);
    }

    /// The mailbox's first word says which call has been made.
    #[track_caller]
    fn await_call(&self, number: u32) {
        self.mailbox.atomic::<u32>(0).wait_until(Acquire, |asked| asked == number);
    }

    fn write_answer(&self) {
        let end = self.mailbox.len();
        self.mailbox.write(end - 4, 2 * self.mailbox.read::<u32>(end - 8));
    }

    /// Its second word says which has been answered.
    fn signal_answer(&self, number: u32) {
        self.mailbox.atomic::<u32>(4).store(number, Release);
    }
}

/// The mistake is the kernel's.
fn second_launch(gpu: &Gpu, image: &Image, _: Version) {
    let caller = Caller::new(gpu, image, 16);
    for number in 1..=2 {
        caller.launch();
        caller.await_call(number); // party host_second_launch
        caller.write_answer();
        caller.signal_answer(number);
        gpu.synchronize();
    }
}

fn weak_swap(gpu: &Gpu, image: &Image, version: Version) {
    const ASKED: u32 = 1;
    const ANSWERED: u32 = 2;
    let caller = Caller::new(gpu, image, 12);
    caller.launch();
    caller.await_call(ASKED);
    caller.write_answer();
    let swap = || caller.mailbox.atomic(0).compare_exchange_weak(ASKED, ANSWERED, Release, Relaxed);
    match version {
        Version::Right => while swap().is_err() {},
        Version::Broken => _ = swap(),
    }
}

fn free(gpu: &Gpu, image: &Image, version: Version) {
    let (caller, scratch) = (Caller::new(gpu, image, 16), gpu.allocate("scratch", 256));
    caller.launch();
    caller.await_call(1);
    caller.write_answer();
    if version == Version::Broken {
        gpu.free(scratch); // party host_free
        caller.signal_answer(1);
    } else {
        caller.signal_answer(1);
        gpu.free(scratch);
    }
}

/// The simulator loads a module at a time, so the helper is in a second one.
fn lazy_load(gpu: &Gpu, image: &Image, version: Version) {
    let caller = Caller::new(gpu, image, 16);
    let (helper, side) = (gpu.load(image).kernel("helper"), gpu.stream());
    let help = || {
        side.launch(&helper, 1, 1, &[&caller.mailbox]); // party host_lazy_load
        side.synchronize();
    };
    if version == Version::Right {
        help();
    }
    caller.launch();
    caller.await_call(1);
    help();
    caller.signal_answer(1);
}
