//! One process of a server, in a group of its own that ends when it does.

use std::io::{self, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{
    Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions, getpid, kill_process, kill_process_group,
    setrlimit, waitid,
};

use super::ForeignServer;
use super::ending::Remains;
use super::handover::{CHANNEL, PREFIX, Variables};
use super::janitor::announce;
use super::streams::Collector;

pub(super) const OUTPUT_BYTES_MAX: usize = 16 << 20;
pub(super) const CHANNEL_BYTES_MAX: usize = 1 << 20;
/// How long a process's children may outlive it.
const STRAY_GRACE: Duration = Duration::from_secs(1);
const LOOK_INTERVAL: Duration = Duration::from_micros(300);
/// Above every number that a descriptor is handed over as.
const SPARE_DESCRIPTORS: RawFd = 10;

#[derive(Default)]
pub(super) struct Start<'a> {
    pub(super) variables: Variables,
    pub(super) memory: Vec<BorrowedFd<'a>>,
    pub(super) input: Vec<u8>,
}

pub(super) struct Process<'a> {
    server: &'a ForeignServer,
    /// It is reaped only on a drop. Until then, nobody else can get its group's number.
    child: Child,
    channel: UnixStream,
    pub(super) said: Collector,
    outputs: [Collector; 2],
    /// How `/proc` names the pipes of the outputs.
    pipes: [PathBuf; 2],
}

/// A shell that stayed would turn a signal into a status, and say so on the server's stderr.
fn script(command: &str) -> String {
    let first = command.split_whitespace().next().unwrap_or_default();
    let mut unquoted = command.split('\'').step_by(2);
    let is_compound = unquoted.any(|part| part.contains([';', '&', '|', '(', '{', '\n', '\\']))
        || (command.contains('"') && command.contains([';', '&', '|', '\n']));
    if is_compound || first.contains('=') || ["exec", "exit", ".", ":"].contains(&first) {
        command.to_owned()
    } else {
        format!("exec {command}")
    }
}

/// Has the new process find `descriptors` from [`CHANNEL`] on, and announce itself on `news`.
#[allow(unsafe_code)]
fn pass_on(command: &mut Command, descriptors: Vec<OwnedFd>, news: fs::File) {
    let prepare = move || {
        announce(&news, "begun", getpid());
        // A crash is an ordinary result here, and its core would land among the case's files.
        setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
        for (number, descriptor) in (CHANNEL..).zip(&descriptors) {
            // SAFETY: the source is open, and what the target was belongs to the parent's threads.
            if unsafe { libc::dup2(descriptor.as_raw_fd(), number) } < 0 {
                return Err(io::Error::last_os_error());
            }
        }
        Ok(())
    };
    // SAFETY: it makes only system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(prepare) };
}

fn wait_until(limit: Duration, mut holds: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !holds() {
        if started.elapsed() > limit {
            return false;
        }
        thread::sleep(LOOK_INTERVAL);
    }
    true
}

impl<'a> Process<'a> {
    pub(super) fn start(server: &'a ForeignServer, start: Start) -> io::Result<Self> {
        let (channel, theirs) = UnixStream::pair()?;
        let ((stdin, mut feed), stdout, stderr) = (io::pipe()?, io::pipe()?, io::pipe()?);
        let name = |pipe| rustix::fs::fstat(pipe).map(|it| format!("pipe:[{}]", it.st_ino).into());
        let pipes = [name(&stdout.0)?, name(&stderr.0)?];
        let outputs = [
            Collector::start(stdout.0, OUTPUT_BYTES_MAX)?,
            Collector::start(stderr.0, OUTPUT_BYTES_MAX)?,
        ];
        let said = Collector::start(channel.try_clone()?, CHANNEL_BYTES_MAX)?;
        if start.input.is_empty() {
            drop(feed);
        } else {
            thread::Builder::new().spawn(move || feed.write_all(&start.input))?;
        }

        let mut command = Command::new("/bin/sh");
        command.args(["-c", "--", &script(&server.command)]).process_group(0);
        command.stdin(stdin).stdout(stdout.1).stderr(stderr.1);
        command
            .envs(start.variables.iter().map(|(name, value)| (format!("{PREFIX}{name}"), value)));
        let spare = |it: BorrowedFd| rustix::io::fcntl_dupfd_cloexec(it, SPARE_DESCRIPTORS);
        let descriptors = [theirs.as_fd()].into_iter().chain(start.memory);
        let descriptors = descriptors.map(spare).collect::<Result<_, _>>()?;
        let news = spare(server.janitor.news().as_fd())?;
        pass_on(&mut command, descriptors, news.into());
        Ok(Self { server, child: command.spawn()?, channel, said, outputs, pipes })
    }

    fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// How it ended, if it has.
    pub(super) fn status(&self) -> Option<ExitStatus> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT | WaitIdOptions::NOHANG;
        let status = waitid(WaitId::Pid(self.pid()), options).ok()??;
        let raw = status.terminating_signal().or(status.exit_status().map(|code| code << 8));
        raw.map(ExitStatus::from_raw)
    }

    fn collectors(&self) -> [&Collector; 3] {
        [&self.outputs[0], &self.outputs[1], &self.said]
    }

    pub(super) fn is_flooding(&self) -> bool {
        self.collectors().into_iter().any(Collector::is_flooded)
    }

    pub(super) fn tell_to_stop(&mut self) {
        _ = self.channel.shutdown(Shutdown::Write);
    }

    /// Waits until `holds`, unless the process ends or floods first. Returns whether it was in time.
    pub(super) fn wait_for(&self, patience: Duration, mut holds: impl FnMut() -> bool) -> bool {
        let is_over = || self.status().is_some() || self.is_flooding();
        let interrupt = &self.server.interrupt;
        wait_until(patience, || holds() || is_over() || interrupt.is_raised())
            && !interrupt.is_raised()
    }

    pub(super) fn await_end(&self, patience: Duration) {
        self.wait_for(patience, || false);
    }

    fn kill(&self) {
        _ = kill_process_group(self.pid(), Signal::KILL);
        // It may have left its group.
        _ = kill_process(self.pid(), Signal::KILL);
    }

    fn await_silence(&self) -> bool {
        wait_until(STRAY_GRACE, || self.collectors().into_iter().all(Collector::is_closed))
    }

    /// Finds the descendants that have left the group, by the outputs that they inherited.
    fn kill_runaways(&self) {
        for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
            let is_ours = |descriptor| {
                fs::read_link(entry.path().join(descriptor))
                    .is_ok_and(|it| self.pipes.contains(&it))
            };
            let pid = entry.file_name().to_str().and_then(|name| Pid::from_raw(name.parse().ok()?));
            if let Some(pid) = pid.filter(|_| is_ours("fd/1") || is_ours("fd/2")) {
                _ = kill_process(pid, Signal::KILL);
            }
        }
    }

    /// Ends whatever is still running.
    pub(super) fn finish(self) -> Remains {
        let status = self.status();
        let left_strays = status.is_some_and(|it| it.success()) && !self.await_silence();
        self.kill();
        if !self.await_silence() {
            self.kill_runaways();
        }
        Remains {
            status,
            left_strays,
            flooded: self.collectors().iter().position(|it| it.is_flooded()),
            outputs: self.outputs.each_ref().map(Collector::take),
            said: self.said.take(),
        }
    }
}

impl Drop for Process<'_> {
    fn drop(&mut self) {
        self.kill();
        self.server.janitor.forget(self.pid());
        _ = self.child.wait();
    }
}

#[cfg(test)]
mod tests {
    use super::script;

    #[test]
    fn only_a_single_command_replaces_its_shell() {
        for command in ["./server --fast", "python3 'a (b); c.py'", "env A=1 \"my server\" 2>log"] {
            assert_eq!(script(command), format!("exec {command}"));
        }
        for command in ["cd a && b", "A=1 b", "exit 3", "a | b", "a \"it's\"; b 'c'", "a \\'; b"] {
            assert_eq!(script(command), command);
        }
    }
}
