//! Where events go if the embedder does not take them: to standard error, by way of a task, since a
//! device can fill that pipe and a driver must not wait for it.

use std::io::Write;

use crate::{At, Context, Event};

const BACKLOG_BYTES_MAX: usize = 64 << 10;

#[derive(Default)]
pub(crate) struct Log {
    backlog: Vec<u8>,
    dropped: u64,
    is_being_written: bool,
}

impl Log {
    pub(crate) fn add(&mut self, event: &Event) {
        if self.backlog.len() < BACKLOG_BYTES_MAX {
            _ = writeln!(self.backlog, "warpcall: {event}");
        } else {
            self.dropped += 1;
        }
    }

    pub(crate) fn needs_a_writer(&self) -> bool {
        !self.backlog.is_empty() && !self.is_being_written
    }

    fn take(&mut self) -> Vec<u8> {
        if let dropped @ 1.. = std::mem::take(&mut self.dropped) {
            _ = writeln!(self.backlog, "warpcall: {dropped} more events came too fast to print");
        }
        std::mem::take(&mut self.backlog)
    }
}

/// Writes the backlog. There is nobody to tell if that fails.
pub(crate) fn write_backlog(context: Context) -> impl Future<Output = ()> {
    context.log().borrow_mut().is_being_written = true;
    async move {
        let text = context.log().borrow_mut().take();
        context.shared().log.clone().write(&context, At::Position, text).await;
        context.log().borrow_mut().is_being_written = false;
    }
}
