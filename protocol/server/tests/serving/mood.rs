//! Standard streams and faults that a test controls.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io::{self, ErrorKind, Read};
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use warpcall_world::{Fault, Injector, Output, StandardStreams, Wait};

#[derive(Default)]
pub struct Mood {
    /// Files move one byte at a time, and every other call is interrupted.
    pub grudging: AtomicBool,
    /// Each of these happens in turn, at the next call at which it can.
    pub faults: Mutex<VecDeque<Fault>>,
    pub output: Mutex<Vec<u8>>,
    pub open_files: AtomicIsize,
    pub open_files_peak: AtomicIsize,
    /// Standard input never ends: it blocks once this is used up.
    input: Mutex<VecDeque<u8>>,
    /// The outputs are a pipe that takes only this many more bytes.
    output_room: AtomicUsize,
    changes: Arc<Mutex<(usize, Vec<Waker>)>>,
    calls: AtomicUsize,
}

impl Mood {
    fn wake(&self) {
        let mut changes = self.changes.lock().unwrap();
        changes.0 += 1;
        changes.1.drain(..).for_each(Waker::wake);
    }

    pub fn type_in(&self, bytes: &[u8]) {
        self.input.lock().unwrap().extend(bytes);
        self.wake();
    }

    pub fn make_room(&self, bytes: usize) {
        self.output_room.fetch_add(bytes, SeqCst);
        self.wake();
    }

    pub fn printed(&self) -> String {
        String::from_utf8(self.output.lock().unwrap().clone()).unwrap()
    }
}

impl StandardStreams for Mood {
    fn read_input(&self, into: &mut [u8]) -> io::Result<usize> {
        match self.input.lock().unwrap().read(into)? {
            0 => Err(ErrorKind::WouldBlock.into()),
            length => Ok(length),
        }
    }

    fn write_output(&self, _: Output, bytes: &[u8]) -> io::Result<usize> {
        let mut output = self.output.lock().unwrap();
        let length = bytes.len().min(self.output_room.load(SeqCst));
        self.output_room.fetch_sub(length, SeqCst);
        output.extend(&bytes[..length]);
        if length == 0 { Err(ErrorKind::WouldBlock.into()) } else { Ok(length) }
    }

    fn ready(&self, output: Option<Output>) -> Wait {
        let (changes, seen) = (self.changes.clone(), self.changes.lock().unwrap().0);
        let at_once = match output {
            Some(_) => self.output_room.load(SeqCst) > 0,
            None => !self.input.lock().unwrap().is_empty(),
        };
        Box::pin(poll_fn(move |context| {
            let mut changes = changes.lock().unwrap();
            changes.1.push(context.waker().clone());
            if at_once || changes.0 != seen { Poll::Ready(()) } else { Poll::Pending }
        }))
    }
}

impl Injector for Mood {
    fn inject(&self, possible: &[Fault]) -> Option<Fault> {
        if self.grudging.load(SeqCst) {
            let fault = [Fault::Interrupted, Fault::Short][self.calls.fetch_add(1, SeqCst) % 2];
            return possible.contains(&fault).then_some(fault);
        }
        self.faults.lock().unwrap().pop_front_if(|fault| possible.contains(fault))
    }

    fn portion(&self, _: usize) -> usize {
        1
    }

    fn count_open(&self, change: isize) {
        self.open_files_peak.fetch_max(self.open_files.fetch_add(change, SeqCst) + change, SeqCst);
    }
}
