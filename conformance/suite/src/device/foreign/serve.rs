//! The other end of the hand-over, with warpcall's own server behind it.

use std::env;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::str::FromStr;
use std::sync::Arc;

use warpcall_server::{Builder, Event, Limits, Server, SetupError};
use warpcall_wire::LayoutError;
use warpcall_wire::ports::{PortLayout, Release};
use warpcall_wire::ring::{RingLayout, RingMemory};
use warpcall_world::{Host, Memory, OsFiles, OsThreads, SharedMemory};

use super::handover::{CHANNEL, FIRST_MEMORY, PREFIX, VERSION, each_limit};
use crate::case::{GRANTED, feature};
use crate::cases::embedder;
use crate::fuzz::compile::RELEASES;
use crate::{Declaration, Suite};

/// Why [`serve`] could not.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ServeError {
    #[error("this is for `conformance --server-cmd` to start, which sets {PREFIX}{0}")]
    Unset(&'static str),
    #[error("cannot use {value:?} in {PREFIX}{name}")]
    Variable { name: &'static str, value: String },
    #[error("cannot use what was handed over: {0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Layout(#[from] LayoutError),
    #[error(transparent)]
    Server(#[from] SetupError),
}

fn parsed<T: FromStr>(name: &'static str, value: &str) -> Result<T, ServeError> {
    value.parse().map_err(|_| ServeError::Variable { name, value: value.to_owned() })
}

fn variable<T: FromStr>(name: &'static str) -> Result<T, ServeError> {
    parsed(name, &env::var(format!("{PREFIX}{name}")).map_err(|_| ServeError::Unset(name))?)
}

/// A descriptor of this process's own for one that it inherited.
#[allow(unsafe_code)]
fn inherited(number: RawFd) -> io::Result<File> {
    // SAFETY: the call touches no memory, and fails if the number is not open.
    if unsafe { libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC) } < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: it is open, and nothing closes what the hand-over has given.
    Ok(unsafe { BorrowedFd::borrow_raw(number) }.try_clone_to_owned()?.into())
}

fn memory(index: RawFd, bytes: &'static str) -> Result<Arc<dyn Memory>, ServeError> {
    Ok(Arc::new(SharedMemory::of_file(inherited(FIRST_MEMORY + index)?.as_fd(), variable(bytes)?)?))
}

fn say(mut channel: &File, line: impl Display) -> io::Result<()> {
    channel.write_all((line.to_string().replace('\n', " ") + "\n").as_bytes())
}

fn claim(suite: &Suite, channel: &File) -> io::Result<()> {
    say(channel, format_args!("handover {VERSION}"))?;
    RELEASES.iter().try_for_each(|it| say(channel, format_args!("releases {}", it.version())))?;
    say(channel, "lanes 1 32 64")?;
    say(channel, format_args!("features {}", feature::ALL.join(" ")))?;
    suite.opcodes().into_iter().try_for_each(|opcode| match opcode {
        Declaration::Ring(opcode) => say(channel, format_args!("ring {}", opcode.name)),
        Declaration::Port(opcode) => say(channel, format_args!("ports {}", opcode.name)),
    })
}

fn attach(server: Builder, task: &str) -> Result<Builder, ServeError> {
    if task == "ring" {
        let layout = RingLayout::new(variable("SLOTS")?)?.starting_at(variable("FIRST_TICKET")?);
        let (up, down) = (memory(1, "UP_BYTES")?, memory(2, "DOWN_BYTES")?);
        return Ok(server.ring(layout, RingMemory { ring: memory(0, "BYTES")?, up, down }));
    }
    let version: u32 = variable("RELEASE")?;
    let release = Release::from_version(version);
    let release =
        release.ok_or(ServeError::Variable { name: "RELEASE", value: version.to_string() })?;
    let layout = PortLayout::new(release, variable("PORTS")?, variable("LANES")?)?;
    Ok(server.ports(layout, memory(0, "BYTES")?))
}

fn set_up(mut server: Builder) -> Result<Builder, ServeError> {
    for permission in variable::<String>("ALLOW")?.split_whitespace() {
        server = server.allow(parsed("ALLOW", permission)?);
    }
    if variable::<String>("FEATURES")?.split_whitespace().any(|it| it == feature::EMBEDDER) {
        server = embedder::equip(server);
    }
    let (mut limits, listed) = (Limits::default(), variable::<String>("LIMITS")?);
    for limit in listed.split_whitespace() {
        let (name, value) = limit.split_once('=').unwrap_or_default();
        let value = parsed("LIMITS", value)?;
        each_limit(&mut limits, |known, old| if known == name { value } else { old });
    }
    if !listed.is_empty() {
        server = server.limits(limits);
    }
    Ok(match variable("HEAP_BYTES")? {
        0 => server,
        bytes => server.device_heap(variable("HEAP_ADDRESS")?, bytes),
    })
}

/// Does what [`Runner::server_command`](crate::Runner::server_command) asks of the process that it
/// has started, with `suite`'s server. It changes this process's working folder.
pub fn serve(suite: &Suite) -> Result<(), ServeError> {
    let (version, task): (u32, String) = (variable("HANDOVER")?, variable("TASK")?);
    if version != VERSION {
        return Err(ServeError::Variable { name: "HANDOVER", value: version.to_string() });
    }
    let channel = Arc::new(inherited(CHANNEL)?);
    if task == "claims" {
        return Ok(claim(suite, &channel)?);
    }
    env::set_current_dir(variable::<String>("FOLDER")?)?;
    let (folder, events) = (env::current_dir()?, channel.clone());
    let host = Host::new(OsFiles::named(&folder, GRANTED)?);
    let server = Server::builder(host, Arc::new(OsThreads)).on_event(move |event| {
        _ = match event {
            Event::Exit { status } => say(&events, format_args!("exit {status}")),
            Event::Abort => say(&events, "abort"),
            _ => say(&events, format_args!("note {event}")),
        };
    });
    let server = set_up(suite.configure(attach(server, &task)?))?.start()?;
    say(&channel, format_args!("ready {}", folder.display()))?;
    io::copy(&mut &*channel, &mut io::sink())?;
    Ok(say(&channel, format_args!("handles {}", server.shutdown().open_handles))?)
}
