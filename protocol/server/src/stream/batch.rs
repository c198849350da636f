//! Short writes to one stream, joined into one while they wait for its turn.

use std::cell::{OnceCell, RefCell};
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Poll, Waker};

use futures_lite::FutureExt;
use warpcall_world::panic_message;

use super::{At, Stream};
use crate::Context;

/// A longer write gains nothing from company. The port count bounds the total of these.
pub(crate) const BATCHED_BYTES_MAX: usize = 64 << 10;
/// A batch this long takes no more, so that one failure costs few calls their bytes.
const BATCH_BYTES_FULL: usize = 1 << 20;

struct Batch {
    stream: Stream,
    bytes: RefCell<Vec<u8>>,
    members: RefCell<Vec<Waker>>,
    /// How many bytes landed, or the message of the host's panic.
    written: OnceCell<Result<usize, String>>,
}

/// One driver's batches that are still taking bytes.
#[derive(Default)]
pub(crate) struct Batches(RefCell<Vec<Rc<Batch>>>);

impl Batches {
    fn open_for(&self, context: &Context, stream: Stream) -> Rc<Batch> {
        let mut open = self.0.borrow_mut();
        let suits = |batch: &&Rc<Batch>| {
            Arc::ptr_eq(&batch.stream.0, &stream.0) && batch.bytes.borrow().len() < BATCH_BYTES_FULL
        };
        if let Some(batch) = open.iter().rfind(suits) {
            return batch.clone();
        }
        let (bytes, members, written) = Default::default();
        let batch = Rc::new(Batch { stream, bytes, members, written });
        open.push(batch.clone());
        // No member does the writing, since the others would lose their bytes with its port.
        context.add_chore(batch.clone().write(context.clone()));
        batch
    }
}

impl Batch {
    async fn write(self: Rc<Self>, context: Context) {
        let turn = self.stream.turn(&context).await;
        context.batches().0.borrow_mut().retain(|open| !Rc::ptr_eq(open, &self));
        let bytes = self.bytes.take();
        let write = async { if let Ok(turn) = turn { turn.write(bytes).await.done } else { 0 } };
        let written = AssertUnwindSafe(write).catch_unwind().await;
        _ = self.written.set(written.map_err(|panic| panic_message(&*panic).to_owned()));
        self.members.take().into_iter().for_each(Waker::wake);
    }
}

impl Stream {
    /// Writes at the position, in one piece, and returns how many bytes landed.
    pub(crate) async fn write_in_company(self, context: &Context, bytes: Vec<u8>) -> usize {
        let length = bytes.len();
        // A server that runs its jobs in place has no driver to do a chore.
        if length > BATCHED_BYTES_MAX || context.shared().settings.runs_jobs_in_place {
            return self.write(context, At::Position, bytes).await.done;
        }
        let (awaiting, batch) = (self.patience(), context.batches().open_for(context, self));
        let start = batch.bytes.borrow().len();
        batch.bytes.borrow_mut().extend(bytes);
        let waker = poll_fn(|task| Poll::Ready(task.waker().clone())).await;
        batch.members.borrow_mut().push(waker);
        let written = poll_fn(|_| batch.written.get().map_or(Poll::Pending, Poll::Ready));
        match context.see_through(awaiting, written).await {
            Ok(written) => written.saturating_sub(start).min(length),
            Err(message) => resume_unwind(Box::new(message.clone())),
        }
    }
}
