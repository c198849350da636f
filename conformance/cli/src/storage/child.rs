//! Running a program in a process group of its own, which ends when the run does.

use std::collections::VecDeque;
use std::io::{self, PipeReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{mem, thread};

use anyhow::anyhow;
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use crate::interrupt::{self, LOOK_INTERVAL};

const OUTPUT_BYTES_MAX: usize = 64 << 10;
/// A descendant that has left the group may keep the pipe open for ever.
const OUTPUT_GRACE: Duration = Duration::from_secs(1);

pub(super) enum Ending {
    Exited(ExitStatus),
    OutOfTime(Duration),
}

/// The end of standard output and standard error together.
#[derive(Default)]
pub(super) struct Output {
    pub(super) bytes: VecDeque<u8>,
    pub(super) bytes_dropped: usize,
}

pub(super) struct Run {
    pub(super) ending: Ending,
    pub(super) output: Output,
}

/// Does `work` on a thread. The channel closes when it is over.
fn in_background(work: impl FnOnce() + Send + 'static) -> Receiver<()> {
    let (alive, over) = mpsc::channel();
    thread::spawn(move || {
        work();
        drop(alive);
    });
    over
}

fn keep_tail(mut pipe: PipeReader, output: &Mutex<Output>) {
    let mut chunk = [0; 8192];
    while let Ok(count @ 1..) = pipe.read(&mut chunk) {
        let mut output = output.lock().unwrap_or_else(PoisonError::into_inner);
        output.bytes.extend(&chunk[..count]);
        let excess = output.bytes.len().saturating_sub(OUTPUT_BYTES_MAX);
        output.bytes.drain(..excess);
        output.bytes_dropped += excess;
    }
}

/// The terminal's signals miss the program's group, so it is ended here after an interrupt.
pub(super) fn run(mut command: Command, time_limit: Duration) -> anyhow::Result<Run> {
    let (reader, writer) = io::pipe()?;
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).process_group(0);
    let mut child = command
        .spawn()
        .map_err(|error| anyhow!("cannot start {:?}: {error}", command.get_program()))?;
    // It holds the pipe open.
    drop(command);
    let (group, output) = (Pid::from_child(&child), Arc::<Mutex<Output>>::default());
    let kept = output.clone();
    let drained = in_background(move || keep_tail(reader, &kept));
    // Until the child is reaped, nobody else can get its group's number.
    let unreaped = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    let exited = in_background(move || _ = retry_on_intr(|| waitid(WaitId::Pid(group), unreaped)));
    let (started, mut is_running) = (Instant::now(), true);
    while is_running && started.elapsed() < time_limit && !interrupt::is_raised() {
        is_running = exited.recv_timeout(LOOK_INTERVAL) == Err(RecvTimeoutError::Timeout);
    }
    _ = kill_process_group(group, Signal::KILL);
    // It may have left its group.
    _ = child.kill();
    let status = child.wait()?;
    _ = drained.recv_timeout(OUTPUT_GRACE);
    let output = mem::take(&mut *output.lock().unwrap_or_else(PoisonError::into_inner));
    let ending = if is_running { Ending::OutOfTime(time_limit) } else { Ending::Exited(status) };
    Ok(Run { ending, output })
}
