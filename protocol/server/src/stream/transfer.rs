//! Whole transfers, out of calls that may be short, be interrupted or find the stream not ready.
//! The calls are made on a worker, and the waits between them hold none.

use std::io::{self, ErrorKind};
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use warpcall_world::Host;

use super::{At, Backing, Stream, Transfer, Until};
use crate::budget::Reservation;
use crate::{Awaiting, Context};

/// A read grows its buffer by this much at a time, so a huge request costs only what is there.
const READ_STEP_BYTES: usize = 256 << 10;
/// Most lines are short, and what is read behind one is wasted or has to be kept.
const LINE_STEP_BYTES: usize = 4096;

/// A stream, and perhaps its turn. A job keeps both, since it outlives a cancelled handler.
#[derive(Clone)]
pub(super) struct Hold {
    pub(super) stream: Stream,
    pub(super) _turn: Option<Arc<Reservation>>,
}

impl From<Stream> for Hold {
    fn from(stream: Stream) -> Self {
        Self { stream, _turn: None }
    }
}

/// Repeats `call` until it breaks or fails.
async fn repeat<T: Send + 'static>(
    context: &Context,
    hold: Hold,
    mut done: T,
    call: impl Fn(&Host, &Backing, &mut T) -> io::Result<ControlFlow<()>> + Copy + Send + 'static,
) -> Transfer<T> {
    loop {
        let held = hold.clone();
        let error;
        (done, error) = context
            .blocking(move |host| {
                loop {
                    match call(host, &held.stream.0.backing, &mut done) {
                        Ok(Continue(())) => {}
                        Err(error) if error.kind() == ErrorKind::Interrupted => {}
                        ended => return (done, ended.err()),
                    }
                }
            })
            .await;
        let open = &hold.stream.0;
        let would_block = error.as_ref().is_some_and(|error| error.kind() == ErrorKind::WouldBlock);
        let waited = match would_block.then(|| open.backing.ready(context.host())).flatten() {
            None => return Transfer { done, error },
            Some((what @ Awaiting::Input, ready)) => {
                context.wait_unless(&open.closed, what, ready).await
            }
            Some((what, ready)) => context.wait(what, ready).await,
        };
        if waited.is_err() {
            return Transfer { done, error: waited.err() };
        }
    }
}

/// With [`Until::Newline`], the bytes may go on past the newline.
pub(super) async fn read(
    context: &Context,
    hold: Hold,
    at: At,
    length: usize,
    until: Until,
) -> Transfer<Vec<u8>> {
    if length == 0 {
        return Transfer { done: Vec::new(), error: None };
    }
    let step = if until == Until::Newline { LINE_STEP_BYTES } else { READ_STEP_BYTES };
    let call = move |host: &Host, backing: &Backing, bytes: &mut Vec<u8>| {
        let done = bytes.len();
        bytes.resize(done + step.min(length - done), 0);
        let outcome = backing.read(host, at.after(done as u64), &mut bytes[done..]);
        bytes.truncate(done + outcome.as_ref().unwrap_or(&0));
        let ended =
            outcome? == 0 || bytes.len() == length || until.end_in(&bytes[done..]).is_some();
        Ok(if ended { Break(()) } else { Continue(()) })
    };
    let mut transfer = repeat(context, hold, Vec::new(), call).await;
    transfer.done.shrink_to_fit();
    transfer
}

pub(super) async fn write(
    context: &Context,
    hold: Hold,
    at: At,
    bytes: Vec<u8>,
) -> Transfer<usize> {
    if bytes.is_empty() {
        return Transfer { done: 0, error: None };
    }
    let call = move |host: &Host, backing: &Backing, (bytes, done): &mut (Vec<u8>, usize)| {
        match backing.write(host, at.after(*done as u64), &bytes[*done..])? {
            0 => return Err(ErrorKind::WriteZero.into()),
            written => *done += written,
        }
        // Another append could land before the rest, so the whole would not be in one piece.
        if *done < bytes.len() && matches!((backing, at), (Backing::File { .. }, At::PastEnd(_))) {
            return Err(ErrorKind::StorageFull.into());
        }
        Ok(if *done == bytes.len() { Break(()) } else { Continue(()) })
    };
    let Transfer { done: (_, done), error } = repeat(context, hold, (bytes, 0), call).await;
    Transfer { done, error }
}
