//! Streams, and the transfers that are enqueued on them.

use std::any::Any;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicIsize, AtomicUsize, Ordering};

use warpcall_cuda::CudaQueue;
use warpcall_cufile_abi::Code;
use warpcall_cufile_abi::types::Handle;
use warpcall_world::{Direction, Stream};

use super::gate::Gate;
use super::{Io, Rig};
use crate::Rule;

#[derive(Clone)]
pub(crate) struct Queue {
    pub(crate) stream: Arc<dyn Stream>,
    handle: usize,
}

impl Queue {
    pub(crate) fn pointer(&self) -> Handle {
        ptr::with_exposed_provenance_mut(self.handle)
    }
}

/// What the four pointers of a call point to. Their accesses are relaxed, because the stream
/// orders them.
#[derive(Default)]
pub(crate) struct Operands {
    size: AtomicUsize,
    file_offset: AtomicI64,
    buffer_offset: AtomicI64,
    result: AtomicIsize,
}

impl Operands {
    pub(crate) fn set(&self, io: &Io) {
        self.size.store(io.size, Ordering::Relaxed);
        self.file_offset.store(io.file_offset, Ordering::Relaxed);
        self.buffer_offset.store(io.buffer_offset, Ordering::Relaxed);
    }

    pub(crate) fn result(&self) -> isize {
        self.result.load(Ordering::Relaxed)
    }
}

impl Rig {
    #[track_caller]
    pub(crate) fn queue(&self) -> Queue {
        self.require_a_device();
        let stream = self.must("making a stream", self.device().stream());
        let on_gpu = (&*stream as &dyn Any).downcast_ref::<CudaQueue>();
        let streams = &mut self.table.entries().streams;
        // Not an address: streams are dropped in this order, which must be the same in every run.
        let handle = on_gpu.map_or(16 * (streams.len() + 1), |it| it.raw().expose_provenance());
        streams.insert(handle, stream.clone());
        Queue { stream, handle }
    }

    /// The null stream. Another library gets CUDA's, of which `stream` then knows nothing.
    #[track_caller]
    pub(crate) fn default_queue(&self) -> Queue {
        let queue = Queue { handle: 0, ..self.queue() };
        self.table.entries().streams.insert(0, queue.stream.clone());
        queue
    }

    /// Keeps the stream's later work from starting.
    #[track_caller]
    pub(crate) fn hold(&self, queue: &Queue) -> Gate {
        let gate = Gate::new(self);
        let for_stream = gate.clone();
        self.must("holding a stream", queue.stream.call(Box::new(move || for_stream.pass())));
        gate
    }

    #[track_caller]
    pub(crate) fn synchronize(&self, queue: &Queue) {
        self.must("waiting for a stream", queue.stream.synchronize());
    }

    pub(crate) fn register_stream(&self, queue: &Queue, flags: u32) -> Code {
        // SAFETY: the table keeps the stream.
        unsafe { self.library.register_stream(queue.pointer(), flags) }.code
    }

    pub(crate) fn deregister_stream(&self, queue: &Queue) -> Code {
        // SAFETY: as above.
        unsafe { self.library.deregister_stream(queue.pointer()) }.code
    }

    pub(crate) fn try_enqueue(&self, queue: &Queue, io: &Io) -> Result<Arc<Operands>, Code> {
        let operands = Arc::new(Operands::default());
        operands.set(io);
        let (file, base, stream) = (io.file.pointer(), io.buffer.pointer(), queue.pointer());
        let (size, result) = (operands.size.as_ptr(), operands.result.as_ptr());
        let (at, skip) = (operands.file_offset.as_ptr(), operands.buffer_offset.as_ptr());
        self.table.entries().kept.push(operands.clone());
        // SAFETY: the table keeps all of these, and waits for its streams before it lets them go.
        let status = unsafe {
            match io.direction {
                Direction::Read => {
                    self.library.enqueue_read(file, base, size, at, skip, result, stream)
                }
                Direction::Write => {
                    self.library.enqueue_write(file, base, size, at, skip, result, stream)
                }
            }
        };
        if status.code == Code::SUCCESS { Ok(operands) } else { Err(status.code) }
    }

    #[track_caller]
    pub(crate) fn enqueue(&self, queue: &Queue, io: &Io) -> Arc<Operands> {
        self.must("enqueuing", self.try_enqueue(queue, io))
    }

    /// Requires a transfer that has run, as `io`, to have moved `expected` bytes.
    #[track_caller]
    pub(crate) fn expect_result(&self, operands: &Operands, io: &Io, expected: usize) {
        self.verify(io, operands.result(), expected);
        self.say(format_args!("in stream order, {io} -> {expected}"));
    }

    #[track_caller]
    pub(crate) fn expect_failure(&self, operands: &Operands, what: &str, ours: isize) {
        if let count @ 0.. = operands.result() {
            self.fail(Rule::Expectation, format_args!("{what} gives {count}, and must fail"));
        }
        self.open_to_choice(what, operands.result(), ours);
    }

    /// Runs a transfer that must fail. Another library may refuse it at the call instead.
    #[track_caller]
    pub(crate) fn fails_in_order(&self, queue: &Queue, io: &Io, ours: isize) {
        let enqueued = self.try_enqueue(queue, io);
        if enqueued.is_ok() || self.is_ours() {
            let operands = self.must("enqueuing", enqueued);
            self.synchronize(queue);
            self.expect_failure(&operands, &format!("in stream order, {io}"), ours);
        }
    }
}
