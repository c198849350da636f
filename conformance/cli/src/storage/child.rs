//! Running a program in a process group of its own, which ends when the run does.

use std::collections::VecDeque;
use std::io::{self, PipeReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, mem, thread};

use anyhow::{anyhow, ensure};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

const OUTPUT_BYTES_MAX: usize = 64 << 10;
const SIGNAL_POLL: Duration = Duration::from_millis(50);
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

pub(super) struct Supervisor {
    time_limit: Duration,
    /// The terminal's signals miss the program's group, so they are caught and acted on here.
    signal: Arc<AtomicUsize>,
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

/// A bit for each, from signal 1 up. What `nohup` has turned off must stay off.
fn ignored_signals() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    u64::from_str_radix(mask.trim(), 16).ok()
}

impl Supervisor {
    pub(super) fn new(time_limit: Duration) -> io::Result<Self> {
        let signal = Arc::new(AtomicUsize::new(0));
        let ignored = ignored_signals().unwrap_or(0);
        for number in
            [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|it| ignored >> (it - 1) & 1 == 0)
        {
            signal_hook::flag::register_usize(number, signal.clone(), number as usize)?;
        }
        Ok(Self { time_limit, signal })
    }

    fn signal(&self) -> Option<i32> {
        // Relaxed: nothing else is published with it.
        Some(self.signal.load(Ordering::Relaxed) as i32).filter(|&number| number != 0)
    }

    /// Ends this process as a caught signal would have.
    pub(super) fn pass_on_signal(&self) {
        if let Some(number) = self.signal() {
            _ = signal_hook::low_level::emulate_default_handler(number);
        }
    }

    pub(super) fn run(&self, mut command: Command) -> anyhow::Result<Run> {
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
        let exited =
            in_background(move || _ = retry_on_intr(|| waitid(WaitId::Pid(group), unreaped)));
        let (started, mut is_running) = (Instant::now(), true);
        while is_running && started.elapsed() < self.time_limit && self.signal().is_none() {
            is_running = exited.recv_timeout(SIGNAL_POLL) == Err(RecvTimeoutError::Timeout);
        }
        _ = kill_process_group(group, Signal::KILL);
        // It may have left its group.
        _ = child.kill();
        let status = child.wait()?;
        ensure!(self.signal().is_none(), "interrupted");
        _ = drained.recv_timeout(OUTPUT_GRACE);
        let output = mem::take(&mut *output.lock().unwrap_or_else(PoisonError::into_inner));
        let ending =
            if is_running { Ending::OutOfTime(self.time_limit) } else { Ending::Exited(status) };
        Ok(Run { ending, output })
    }
}
