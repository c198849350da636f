//! Launches and copies, in order.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::Ordering;

use warpcall_sim::Origin;

use super::parameter::bits_of;
use super::{Buffer, Dimensions, Kernel, Parameter, Piece, Queue};

/// A queue of work for the GPU. Clones are the same one. It holds 1,024 pieces, and then a call waits.
///
/// A copy is an ordinary access, unless it is of one aligned word of 4 or 8 bytes. That is atomic, as
/// on hardware, and releases or acquires at system scope.
#[derive(Clone)]
pub struct Stream {
    queue: Rc<Queue>,
}

/// A point in a stream's work, as a recorded CUDA event is.
#[derive(Clone)]
pub struct Marker(Option<Piece>);

impl Marker {
    /// Waits until the stream has come this far.
    #[track_caller]
    pub fn synchronize(&self) {
        if let Some(Piece { end, what }) = &self.0 {
            end.wait(&format!("waits for {what}"));
        }
    }

    /// Whether it has. If so, that work comes before the caller.
    #[track_caller]
    pub fn is_reached(&self) -> bool {
        match &self.0 {
            Some(piece) => piece.end.poll(),
            None => true,
        }
    }
}

fn copy_in(to: Buffer, bytes: &[u8]) {
    match to.word() {
        Some(word) => word.store(bits_of(bytes), Ordering::Release),
        None => to.write_bytes(0, bytes),
    }
}

fn copy_out(from: Buffer) -> Vec<u8> {
    match from.word() {
        Some(word) => word.load_newest(Ordering::Acquire).to_le_bytes()[..from.len()].into(),
        None => from.read_bytes(0, from.len()),
    }
}

impl Stream {
    pub(super) fn new(queue: Rc<Queue>) -> Self {
        Self { queue }
    }

    /// Enqueues a kernel. The first launch from a module loads it, which waits for all the work that
    /// has been enqueued on any stream, unless it was [preloaded](super::Module::preload).
    #[track_caller]
    pub fn launch(
        &self,
        kernel: &Kernel,
        grid: impl Dimensions,
        block: impl Dimensions,
        arguments: &[&dyn Parameter],
    ) {
        let (prepared, name) = kernel.prepare(grid.dimensions(), block.dimensions(), arguments);
        kernel.module.load_for(&format!("the first launch of {name}"));
        let origin = Origin::Kernel(Some(name.clone()));
        self.queue.push(&name, move || prepared.start(&origin).wait());
    }

    /// Enqueues a copy of `bytes`, as they are now, to the start of `to`.
    #[track_caller]
    pub fn write(&self, to: Buffer, bytes: &[u8]) {
        let (to, bytes) = (to.slice(0..bytes.len()), bytes.to_vec());
        self.queue.push("a copy", move || copy_in(to, &bytes));
    }

    /// Enqueues a copy of all of `from` to the start of `to`.
    #[track_caller]
    pub fn copy(&self, from: Buffer, to: Buffer) {
        let to = to.slice(0..from.len());
        self.queue.push("a copy", move || copy_in(to, &copy_out(from)));
    }

    /// Enqueues a copy of `from` to the host, and waits for it.
    #[track_caller]
    pub fn read(&self, from: Buffer) -> Vec<u8> {
        let bytes = Rc::new(RefCell::default());
        let outlet = bytes.clone();
        self.queue.push("a copy", move || _ = outlet.replace(copy_out(from)));
        self.synchronize();
        bytes.take()
    }

    /// Marks the work that has been enqueued so far.
    pub fn record(&self) -> Marker {
        Marker(self.queue.last())
    }

    /// Holds later work back until another stream has reached `marker`.
    #[track_caller]
    pub fn wait_for(&self, marker: &Marker) {
        let marker = marker.clone();
        self.queue.push("a wait", move || marker.synchronize());
    }

    /// Waits for the work that has been enqueued on this stream.
    #[track_caller]
    pub fn synchronize(&self) {
        for Piece { end, what } in self.queue.pieces() {
            end.wait(&format!("synchronises its stream, and so waits for {what}"));
        }
    }

    /// Whether all of it has ended, as `cudaStreamQuery` says. If so, it comes before the caller.
    #[track_caller]
    pub fn is_idle(&self) -> bool {
        self.record().is_reached()
    }
}
