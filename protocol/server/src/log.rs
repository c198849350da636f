//! Where events go if the embedder does not take them: to standard error, by way of a worker, since
//! a device can fill that pipe and a driver must not wait for it.

use std::io::{ErrorKind, Write};
use std::sync::Arc;
use std::task::Poll;

use warpcall_world::Output;

use crate::Event;
use crate::context::Shared;
use crate::pool::Job;
use crate::tasks::Doorbell;

const BACKLOG_BYTES_MAX: usize = 64 << 10;

#[derive(Default)]
pub(crate) struct Log {
    backlog: Vec<u8>,
    dropped: u64,
    has_writer: bool,
}

impl Log {
    /// The next text to write. If there is none, the writer's turn is over.
    fn take(&mut self) -> Vec<u8> {
        if let dropped @ 1.. = std::mem::take(&mut self.dropped) {
            _ = writeln!(self.backlog, "warpcall: {dropped} more events came too fast to print");
        }
        self.has_writer = !self.backlog.is_empty();
        std::mem::take(&mut self.backlog)
    }
}

pub(crate) fn print(shared: &Arc<Shared>, doorbell: &Arc<Doorbell>, event: &Event) {
    let had_writer = shared.log.with(|log| {
        if log.backlog.len() < BACKLOG_BYTES_MAX {
            _ = writeln!(log.backlog, "warpcall: {event}");
        } else {
            log.dropped += 1;
        }
        std::mem::replace(&mut log.has_writer, true)
    });
    if had_writer {
        return;
    }
    // Weak, because the job lies in the pool, which `Shared` owns.
    let (owner, doorbell, mut text) = (Arc::downgrade(shared), doorbell.clone(), Vec::new());
    let attempt = Box::new(move || {
        let Some(shared) = owner.upgrade() else { return Poll::Ready(()) };
        if text.is_empty() {
            text = shared.log.with(Log::take);
        }
        if text.is_empty() {
            return Poll::Ready(());
        }
        match shared.host.write_output(Output::Stderr, &text) {
            Ok(written @ 1..) => drop(text.drain(..written)),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock && !doorbell.is_stopping() => {}
            _ => text.clear(),
        }
        Poll::Pending
    });
    shared.pool.submit(Job { strand: None, attempt });
}
