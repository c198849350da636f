//! An opcode of your own, and its test: `cargo run --example custom_opcode [sim|host|cuda]`.
//!
//! COUNT_LINES tells each lane how many lines a file has. Its case needs no device code, and in the
//! simulator it also meets short reads, failing disks and clients that stop.

use std::error::Error;
use std::ffi::CStr;
use std::io;
use std::process::ExitCode;

use warpcall_server::{At, Call, Context, Event, Quarantine};
use warpcall_suite::{Case, Device, Finding, Goldens, RunError, Runner, Talk};
use warpcall_wire::Permission;
use warpcall_wire::ports::{Field, Message, Number, Packet, PortOpcode, Role, Step};
use warpcall_world::{LaneMask, OpenMode};

const STEP_BYTES: usize = 64 << 10;

static COUNT_LINES: PortOpcode = PortOpcode::new(
    "COUNT_LINES",
    Number::Fixed(0x9000),
    &[
        Step::Client(Message::Stream("path", Role::Path)),
        Step::Server(Message::Packet(&[Field::new("lines", 0, Role::Outcome)])),
    ],
)
.needs(Permission::Files);

async fn lines_in(context: &Context, name: &[u8]) -> io::Result<u64> {
    let name = CStr::from_bytes_until_nul(name).map_err(io::Error::other)?;
    let file = context.open(&context.path(name.to_bytes())?, OpenMode::READ).await?;
    let mut lines = 0;
    loop {
        let step = file.clone().read(context, At::Position, STEP_BYTES).await.whole()?;
        lines += step.iter().filter(|&&byte| byte == b'\n').count() as u64;
        if step.len() < STEP_BYTES {
            return Ok(lines);
        }
    }
}

async fn count_lines(mut call: Call) -> Result<(), Quarantine> {
    let mut answers = Vec::new();
    for name in call.recv_stream().await? {
        answers.push(Packet::of(lines_in(call.context(), &name).await.unwrap_or(u64::MAX)));
    }
    call.send(answers).await
}

fn check(device: Device) -> Result<Option<Finding>, RunError> {
    let case = Case::ports("mine/count_lines/each_kind_of_file", "wc -l", |case| {
        case.file("empty", "");
        case.file("long", "a line\n".repeat(20_000));
        let asks = [("empty", 0), ("long", 20_000), ("missing", -1), ("../outside", -1)];
        case.warp(|warp| {
            warp.call(&COUNT_LINES, LaneMask::first(4)).converged().each(|lane| {
                let (path, lines) = asks[lane as usize];
                Talk::new().send("path", format!("{path}\0")).expect("lines", lines)
            });
        });
        case.expect_event(Event::PathRefused { path: "../outside".into() });
    })
    .with_server(|server| server.port_opcode(&COUNT_LINES, count_lines));
    let report = Runner::new().device(device).goldens(Goldens::None).run(&[case])?;
    Ok(report.cases.into_iter().find_map(|case| case.finding))
}

fn run() -> Result<(), Box<dyn Error>> {
    let device = match std::env::args_os().nth(1).unwrap_or("sim".into()).to_str() {
        Some("sim") => Device::Sim,
        Some("host") => Device::Host,
        Some("cuda") => Device::Cuda,
        _ => return Err("the device is sim, host or cuda".into()),
    };
    if let Some(Finding { kind, seed, message, .. }) = check(device)? {
        return Err(format!("{kind} at seed {seed}: {message}").into());
    }
    println!("COUNT_LINES passes on {device}");
    Ok(())
}

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

#[test]
fn count_lines_passes_its_case() {
    assert_eq!([Device::Sim, Device::Host].map(|device| check(device).unwrap()), [None, None]);
}
