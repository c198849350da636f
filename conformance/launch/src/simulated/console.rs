//! Where CUDA's `printf` goes.

use std::cell::RefCell;
use std::io::{self, Write};

const HELD_BYTES_MAX: usize = 64 << 20;

/// A GPU prints when a launch ends, and so after what its server wrote. If there is no server,
/// printing at once gives the same output sooner.
pub(super) struct Console {
    holds: bool,
    held: RefCell<Vec<u8>>,
}

impl Console {
    pub(super) fn new(has_server: bool) -> Self {
        Self { holds: has_server, held: RefCell::default() }
    }

    pub(super) fn print(&self, text: &[u8]) {
        self.held.borrow_mut().extend_from_slice(text);
        if !self.holds || self.held.borrow().len() > HELD_BYTES_MAX {
            self.flush();
        }
    }

    pub(super) fn flush(&self) {
        let mut output = io::stdout().lock();
        // A reader that has gone away must not change how the run ends.
        _ = output.write_all(&self.held.take()).and_then(|()| output.flush());
    }
}
