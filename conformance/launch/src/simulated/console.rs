//! Where a run's output goes, and how much of the world its server sees.

use std::cell::RefCell;
use std::io::{self, Write};
use std::sync::Arc;

use warpcall_sim::{FaultMix, SimHost};
use warpcall_world::{CapturedStreams, Host, Output};

use super::outside;
use crate::Error;

const HELD_BYTES_MAX: usize = 64 << 20;

enum Destination {
    /// A GPU prints when a launch ends, and so after what its server wrote. If there is no server,
    /// printing at once gives the same output sooner.
    Process { holds: bool },
    /// Standard input is empty, and the network is simulated, so that a run repeats.
    Captured(Arc<CapturedStreams>),
}

pub(crate) struct Console {
    destination: Destination,
    /// What was given to CUDA's `printf`.
    held: RefCell<Vec<u8>>,
}

impl Console {
    pub(crate) fn of_this_process(has_server: bool) -> Self {
        Self { destination: Destination::Process { holds: has_server }, held: RefCell::default() }
    }

    pub(crate) fn captured() -> Self {
        Self { destination: Destination::Captured(Arc::default()), held: RefCell::default() }
    }

    /// What a server on simulated threads has in place of the `real` host.
    pub(super) fn surround(&self, real: Host) -> Result<Host, Error> {
        match &self.destination {
            Destination::Process { .. } => outside::connect(real),
            Destination::Captured(streams) => {
                Ok(SimHost::new(real.with_streams(streams.clone()), FaultMix::None).host())
            }
        }
    }

    pub(crate) fn print(&self, text: &[u8]) {
        let mut held = self.held.borrow_mut();
        held.extend_from_slice(text);
        let is_full = held.len() > HELD_BYTES_MAX;
        match self.destination {
            Destination::Process { holds } if is_full || !holds => {
                write_out(&std::mem::take(&mut *held))
            }
            Destination::Captured(_) if is_full => _ = held.drain(..HELD_BYTES_MAX / 2),
            _ => {}
        }
    }

    pub(super) fn flush(&self) {
        if let Destination::Process { .. } = self.destination {
            write_out(&self.held.take());
        }
    }

    /// What has been captured: the server's two outputs, and then the latest of `printf`'s.
    pub(crate) fn printed(&self) -> Vec<u8> {
        let Destination::Captured(streams) = &self.destination else { return Vec::new() };
        let [out, error] = [Output::Stdout, Output::Stderr].map(|output| streams.written(output));
        [&out[..], &error, &self.held.borrow()].concat()
    }
}

fn write_out(bytes: &[u8]) {
    let mut output = io::stdout().lock();
    // A reader that has gone away must not change how the run ends.
    _ = output.write_all(bytes).and_then(|()| output.flush());
}
