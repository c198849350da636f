//! warpcall's world on shuttle's primitives.

use std::any::Any;
use std::io;
use std::sync::Arc;

use shuttle::sync::atomic::{AtomicU32, Ordering};
use warpcall_world::{
    AnyLock, Joiner, Memory, Order, Parker, Scope, SharedMemory, Threads, Update,
};

/// shuttle treats every ordering as this one.
const ANY: Ordering = Ordering::SeqCst;

pub(crate) struct ShuttleMemory {
    flags: Vec<AtomicU32>,
    payload: SharedMemory,
}

impl ShuttleMemory {
    pub(crate) fn new(size: usize) -> Self {
        Self {
            flags: (0..size / 4).map(|_| AtomicU32::new(0)).collect(),
            payload: SharedMemory::zeroed(size),
        }
    }
}

impl Memory for ShuttleMemory {
    fn size(&self) -> usize {
        self.payload.size()
    }

    fn load(&self, at: usize, _: Order, _: Scope) -> u32 {
        self.flags[at / 4].load(ANY)
    }

    fn store(&self, at: usize, value: u32, _: Order, _: Scope) {
        self.flags[at / 4].store(value, ANY);
    }

    fn update(&self, at: usize, update: Update, _: Order, _: Scope) -> u32 {
        let (Ok(old) | Err(old)) =
            self.flags[at / 4].fetch_update(ANY, ANY, |old| Some(update.apply(old)));
        old
    }

    fn fence(&self, _: Order, _: Scope) {}

    fn read(&self, at: usize, into: &mut [u8]) {
        self.payload.read(at, into);
    }

    fn write(&self, at: usize, bytes: &[u8]) {
        self.payload.write(at, bytes);
    }
}

pub(crate) struct ShuttleThreads;
struct ShuttleLock(shuttle::sync::Mutex<Box<dyn Any + Send>>);

impl Threads for ShuttleThreads {
    fn spawn(&self, _: &str, body: Box<dyn FnOnce() + Send>) -> io::Result<Joiner> {
        let thread = shuttle::thread::spawn(body);
        Ok(Box::new(|| thread.join().expect("no server thread panics")))
    }

    fn lock(&self, value: Box<dyn Any + Send>) -> Box<dyn AnyLock> {
        Box::new(ShuttleLock(shuttle::sync::Mutex::new(value)))
    }

    fn parker(&self) -> Arc<dyn Parker> {
        Arc::new(Self)
    }
}

impl AnyLock for ShuttleLock {
    fn with(&self, critical: &mut dyn FnMut(&mut dyn Any)) {
        critical(&mut **self.0.lock().expect("no lock holder panics"));
    }
}

/// shuttle has no way to sleep until a flag changes, so waiting is yielding.
impl Parker for ShuttleThreads {
    fn park(&self) {
        shuttle::thread::yield_now();
    }

    fn idle(&self, _: u32) {
        shuttle::thread::yield_now();
    }

    fn unpark(&self) {}
}
