//! Shell commands, for the ring and the ports alike.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;

use warpcall_wire::Permission;
use warpcall_world::{Channel, Child, Direction};

use crate::budget::Reservation;
use crate::{Awaiting, Context, Stream};

/// A command that has started, and counts against the limit.
pub(crate) struct Command {
    child: Box<dyn Child>,
    _place: Reservation,
}

impl Command {
    async fn spawn(
        context: &Context,
        place: Reservation,
        text: Vec<u8>,
        pipe: Option<Direction>,
    ) -> io::Result<(Self, Option<Box<dyn Channel>>)> {
        context.require_kept(Permission::Commands)?;
        let spawned = context.blocking(move |host| {
            host.programs.spawn(&OsString::from_vec(text), &host.files.real_working_folder(), pipe)
        });
        let (child, pipe) = spawned.await?;
        Ok((Self { child, _place: place }, pipe))
    }

    /// Runs a command to its end, and returns its wait status. `text` is not called until its turn.
    pub(crate) async fn run(context: &Context, text: impl FnOnce() -> Vec<u8>) -> io::Result<i32> {
        let place = context.wait(Awaiting::Command, context.shared().commands.reserve(1)).await?;
        context.require_time()?;
        Self::spawn(context, place, text(), None).await?.0.finish(context).await
    }

    /// Starts a command with a pipe. It does not wait for a turn, which only its caller might free.
    pub(crate) async fn open(
        context: &Context,
        text: Vec<u8>,
        direction: Direction,
    ) -> io::Result<Stream> {
        let place = context.shared().commands.try_reserve(1);
        let place = place.ok_or_else(|| io::Error::other("too many commands are running"))?;
        let (command, pipe) = Self::spawn(context, place, text, Some(direction)).await?;
        let pipe = pipe.ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Stream::of_pipe(context.threads(), pipe, direction, command))
    }

    /// Waits for the command's status. If a drain will not wait that long, it is killed.
    pub(crate) async fn finish(mut self, context: &Context) -> io::Result<i32> {
        let ended = context.wait(Awaiting::Command, self.child.wait()).await;
        ended.inspect_err(|_| self.child.kill())?
    }
}
