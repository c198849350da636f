//! LLVM 23's own `rpc::dispatch`, as a client on the CPU, calls functions of our server.

use std::fs::File;
use std::os::fd::{AsFd, AsRawFd};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, mpsc};

use anyhow::ensure;
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use warpcall_server::{Builder, Server};
use warpcall_wire::c_struct;
use warpcall_wire::ports::dispatch::{ConstPointer, Function, Pointer, Text};
use warpcall_wire::ports::{PortLayout, Release};
use warpcall_world::{Host, OsThreads, SharedMemory};

use super::process::Run;
use super::{Check, Context};

const CLIENT: &str = include_str!("client.cpp");
const SCENARIOS: [&str; 5] = ["values", "structs", "pointers", "constants", "threads"];
const PORTS: u32 = 4;

c_struct! {
    struct Padded { flag: bool, count: u16, wide: f64, tail: u8 }
}

c_struct! {
    struct Large { head: Padded, words: [u32; 40] }
}

static NOTHING: Function<(), ()> = Function::new("NOTHING", 0x9100);
static ANSWER: Function<(), i32> = Function::new("ANSWER", 0x9101);
static SUM: Function<(i8, i64, f32, u16, bool), f64> = Function::new("SUM", 0x9102);
static DIFFERENCES: Function<(u64, u64, u64), u64> = Function::new("DIFFERENCES", 0x9103);
static TURN: Function<(u8, Large), Large> = Function::new("TURN", 0x9104);
static BUMP: Function<Pointer<Padded>, i32> = Function::new("BUMP", 0x9105);
static ADD_TO: Function<(ConstPointer<i16>, u8, Pointer<i32>), u64> =
    Function::new("ADD_TO", 0x9106);
static LENGTH: Function<Text, i64> = Function::new("LENGTH", 0x9107);

fn functions(server: Builder) -> Builder {
    server
        .function(&NOTHING, |()| ())
        .function(&ANSWER, |()| -42)
        .function(&SUM, |(a, b, c, d, negate)| {
            let sum = f64::from(a) + b as f64 + f64::from(c) + f64::from(d);
            if negate { -sum } else { sum }
        })
        .function(&DIFFERENCES, |(a, b, c)| a ^ b ^ c)
        .function(&TURN, |(by, mut large)| {
            large.words.rotate_left(usize::from(by) % 40);
            large.head.tail = by;
            large
        })
        .function(&BUMP, |all| {
            all.iter_mut().for_each(|it| (it.flag, it.wide) = (!it.flag, it.wide + 1.0));
            all.iter().map(|it| i32::from(it.count)).sum()
        })
        .function(&ADD_TO, |(terms, times, sums)| {
            for (sum, term) in sums.iter_mut().zip(terms) {
                *sum += i32::from(*term) * i32::from(times);
            }
            (terms.len() as u64) << 32 | sums.len() as u64
        })
        .function(&LENGTH, |text| text.map_or(-1, |text| text.count_bytes() as i64))
}

pub(super) fn checks() -> Vec<Check> {
    let check = |name| Check::new(format!("llvm23/dispatch/{name}"), move |it| run(it, name));
    SCENARIOS.map(check).into()
}

fn build(context: &Context) -> anyhow::Result<PathBuf> {
    let shared = context.source(23)?.join("libc/shared");
    let folder = context.cached("dispatch", CLIENT, &[&shared], |folder| {
        std::fs::write(folder.join("client.cpp"), CLIENT)?;
        let mut cxx = context.cxx()?;
        cxx.args(["-std=c++17", "-O1", "-pthread", "client.cpp", "-o", "client", "-I"])
            .arg(&shared);
        cxx.current_dir(folder).succeed_within(300).map(drop)
    })?;
    Ok(folder.join("client"))
}

fn run(context: &Context, scenario: &str) -> anyhow::Result<()> {
    let (client, scratch) = (build(context)?, context.scratch()?);
    let layout = PortLayout::new(Release::Llvm23, PORTS, 1)?;
    // The client inherits it.
    let file = File::from(memfd_create("ports", MemfdFlags::ALLOW_SEALING)?);
    file.set_len(layout.region_bytes() as u64)?;
    fcntl_add_seals(&file, SealFlags::SHRINK)?;
    let region = SharedMemory::of_file(file.as_fd(), layout.region_bytes())?;
    let (raise, events) = mpsc::channel();
    let server = functions(Server::builder(Host::os(&scratch)?, Arc::new(OsThreads)))
        .ports(layout, Arc::new(region))
        .on_event(move |event| _ = raise.send(event.to_string()))
        .start()?;
    let arguments = [scenario.to_owned(), file.as_raw_fd().to_string(), PORTS.to_string()];
    let printed = Command::new(client).args(arguments).succeed_within(120);
    server.shutdown();
    let events: Vec<_> = events.try_iter().collect();
    ensure!(events.is_empty(), "the server said: {}", events.join("; "));
    ensure!(printed? == "passed\n", "the client did not get to its end");
    Ok(())
}
