//! A simulated CUDA driver, for host code that is written in Rust.

mod buffer;
mod module;
mod parameter;
mod queue;
mod stream;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::fmt::Display;
use std::rc::Rc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use warpcall_ptx::Machine;
use warpcall_sim::{Event, FindingKind, Placement, SimMemory, blame, spawn_thread};

pub use self::buffer::{Atomic, Buffer};
pub use self::module::{Kernel, Module};
pub use self::parameter::{Dimensions, Integer, Parameter, Scalar, Struct};
use self::queue::{Piece, Queue};
pub use self::stream::{Marker, Stream};
use crate::Image;
use crate::argument::BUFFER_BYTES_MAX;
use crate::simulated::Console;

/// Ends the run with an error, and no verdict, if the program asks for the impossible.
#[track_caller]
fn or_refuse<T>(result: Result<T, impl Display>, what: &str) -> T {
    match result {
        Ok(value) => value,
        Err(cause) => blame(FindingKind::Refusal, &format!("cannot {what}: {cause}")),
    }
}

struct State {
    machine: Machine,
    console: Rc<Console>,
    /// Those that have not been freed, with their names.
    buffers: RefCell<Vec<(Buffer, String)>>,
    queues: RefCell<Vec<Rc<Queue>>>,
    /// The ends of its host threads.
    threads: RefCell<Vec<Event>>,
}

/// The GPU of one run, and its driver. Clones are the same one. Nothing of it may outlive the run.
///
/// The run ends once the program has returned, its threads have ended and its streams are idle.
#[derive(Clone)]
pub struct Gpu(Rc<State>);

impl Gpu {
    /// Runs `program` as the calling simulated thread.
    pub(crate) fn run(console: Rc<Console>, program: &dyn Fn(&Self)) {
        let printer = console.clone();
        let machine = Machine::new(move |text| printer.print(text));
        let (buffers, queues, threads) = Default::default();
        let gpu = Self(Rc::new(State { machine, console, buffers, queues, threads }));
        program(&gpu);
        // A thread may enqueue work, and work may start threads.
        loop {
            let mut ends = gpu.0.threads.take();
            ends.extend(gpu.work().iter().map(|piece| piece.end).filter(|end| !end.is_set()));
            if ends.is_empty() {
                return;
            }
            ends.into_iter().for_each(Event::linger);
        }
    }

    /// All the work that has not ended, and each stream's last piece that has.
    fn work(&self) -> Vec<Piece> {
        self.0.queues.borrow().iter().flat_map(|queue| queue.pieces()).collect()
    }

    /// Allocates the image's variables. Its code is loaded lazily, at its first launch.
    #[track_caller]
    pub fn load(&self, image: &Image) -> Module {
        Module::new(self, image)
    }

    /// Zeroed device memory of up to 1 GiB, which reports call `name`.
    #[track_caller]
    pub fn allocate(&self, name: &str, bytes: usize) -> Buffer {
        self.allocate_in(Placement::Device, name, bytes)
    }

    /// The same in host memory that is mapped on the device.
    #[track_caller]
    pub fn allocate_pinned(&self, name: &str, bytes: usize) -> Buffer {
        self.allocate_in(Placement::Pinned, name, bytes)
    }

    #[track_caller]
    fn allocate_in(&self, placement: Placement, name: &str, bytes: usize) -> Buffer {
        let (name, what) = (format!("`{name}`"), format!("allocate {bytes} bytes"));
        or_refuse(
            (bytes <= BUFFER_BYTES_MAX).then_some(()).ok_or("a buffer has 1 GiB at most"),
            &what,
        );
        let described = name.clone();
        let memory = SimMemory::new(vec![0; bytes], placement, move |at| {
            format!("byte {at} of {described}")
        });
        let buffer = Buffer::whole(or_refuse(self.0.machine.map(memory), &what), memory);
        self.0.buffers.borrow_mut().push((buffer, name));
        buffer
    }

    /// As `cudaFree` and `cudaFreeHost` do, it first waits for all the work that has been enqueued.
    #[track_caller]
    pub fn free(&self, buffer: Buffer) {
        let found = self.0.buffers.borrow_mut().extract_if(.., |(it, _)| *it == buffer).next();
        let Some((_, name)) = found else {
            blame(FindingKind::Fault, "frees what is not an allocation, or has been freed");
        };
        self.await_all(&format!("frees {name}"));
        self.0.machine.unmap(buffer.memory);
        buffer.memory.free();
    }

    /// Waits for all the work that has been enqueued, on any stream.
    #[track_caller]
    pub fn synchronize(&self) {
        self.await_all("synchronises the device");
    }

    #[track_caller]
    fn await_all(&self, doing: &str) {
        for piece in self.work() {
            piece.end.wait(&format!("{doing}, and so waits for {}", piece.what));
        }
    }

    /// A new stream. It is independent of every other, as one with `cudaStreamNonBlocking` is.
    pub fn stream(&self) -> Stream {
        let mut queues = self.0.queues.borrow_mut();
        let queue = Rc::new(Queue::new(queues.len() + 1));
        queues.push(queue.clone());
        Stream::new(queue)
    }

    /// Starts a host thread, which reports call `name`.
    #[track_caller]
    pub fn spawn<T: 'static>(
        &self,
        name: &str,
        body: impl FnOnce(&Self) -> T + 'static,
    ) -> HostThread<T> {
        let thread =
            HostThread { end: Event::pending(), name: name.to_owned(), result: Rc::default() };
        self.0.threads.borrow_mut().push(thread.end);
        let (gpu, end, result) = (self.clone(), thread.end, thread.result.clone());
        let run = move || {
            result.replace(Some(body(&gpu)));
            end.set();
        };
        or_refuse(spawn_thread(name, run), "start a thread");
        thread
    }

    /// As [`std::sync::atomic::fence`], for the calling host thread.
    #[track_caller]
    pub fn fence(&self, ordering: Ordering) {
        warpcall_sim::host_fence(ordering);
    }

    /// Blocks the calling host thread for simulated time.
    pub fn sleep(&self, duration: Duration) {
        warpcall_sim::sleep(duration);
    }

    /// The simulated time since the run began. A real clock would keep runs from repeating.
    pub fn elapsed(&self) -> Duration {
        warpcall_sim::elapsed()
    }

    /// What the kernels have given to `printf` so far.
    pub fn printed(&self) -> String {
        String::from_utf8_lossy(&self.0.console.printed()).into_owned()
    }
}

/// A host thread of a run. It need not be joined.
pub struct HostThread<T> {
    end: Event,
    name: String,
    result: Rc<RefCell<Option<T>>>,
}

impl<T> HostThread<T> {
    /// Waits for it to end, and takes its result.
    #[track_caller]
    pub fn join(self) -> T {
        self.end.wait(&format!("waits for host thread `{}` to end", self.name));
        self.result.take().expect("a thread that panics ends the run")
    }
}
