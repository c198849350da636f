//! Lines from a full GPU to a file, beside CUDA's own printf.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::time::Instant;

use anyhow::ensure;

use crate::rig::{LANES, Rig, arguments};
use crate::{Report, Row, Unit, alternate};

const OUR_ROUNDS: u32 = 16;
const CUDA_ROUNDS: u32 = 2;

fn check(path: &Path, lines: u32) -> anyhow::Result<()> {
    let mut seen = vec![false; lines as usize];
    for line in fs::read_to_string(path)?.lines() {
        let number = line.strip_suffix(" hello").and_then(|number| number.parse::<usize>().ok());
        let is_new = number
            .and_then(|number| seen.get_mut(number))
            .is_some_and(|seen| !std::mem::replace(seen, true));
        ensure!(is_new, "the line {line:?} was not printed, or is there twice");
    }
    ensure!(seen.iter().all(|&seen| seen), "lines are missing");
    Ok(fs::remove_file(path)?)
}

fn ours(rig: &Rig, is_packed: bool) -> anyhow::Result<f64> {
    let (warps, lines) = (rig.full_warps(), rig.full_warps() * LANES * OUR_ROUNDS);
    let server = rig
        .server()?
        .ring_heaps(0, 0)
        .port_count(warps)
        .configure(|it| it.port_drivers(rig.threads));
    let server = if is_packed { server.packed_lanes() } else { server }.start()?;
    let client = server.ports().to_bytes();
    let handle = rig.run("create_lines", 1, &client, &[])?.words[0];
    let ran = rig.run("print_lines", warps, &client, &arguments![OUR_ROUNDS, handle])?;
    check(&rig.folder().join("lines"), lines)?;
    ran.rate(lines.into(), |_| OUR_ROUNDS.into())
}

/// CUDA prints to standard output alone, so that is the file for the while.
fn cudas(rig: &Rig) -> anyhow::Result<f64> {
    let (path, lines) = (rig.folder().join("lines"), rig.full_warps() * LANES * CUDA_ROUNDS);
    io::stdout().flush()?;
    let terminal = rustix::io::dup(io::stdout())?;
    rustix::stdio::dup2_stdout(fs::File::create(&path)?)?;
    let ran = rig.run("print_lines_with_cuda", rig.full_warps(), &[], &arguments![CUDA_ROUNDS]);
    let started = Instant::now();
    warpcall_cuda::flush_printf();
    let flushing = started.elapsed().as_secs_f64();
    rustix::stdio::dup2_stdout(terminal)?;
    let mut ran = ran?;
    ran.seconds += flushing;
    check(&path, lines)?;
    ran.rate(lines.into(), |_| CUDA_ROUNDS.into())
}

pub(crate) fn compare(rig: &Rig, report: Report) -> anyhow::Result<()> {
    let [plain, inline, peer] =
        alternate([&mut || ours(rig, false), &mut || ours(rig, true), &mut || cudas(rig)])?;
    report(Row::new("printf/full_gpu", Unit::Lines, plain, ("CUDA's printf", peer)));
    report(Row::new("printf/full_gpu_packed", Unit::Lines, inline, ("CUDA's printf", peer)));
    Ok(())
}
