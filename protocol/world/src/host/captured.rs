//! Standard streams that live in memory.

use std::io::{self, Read};
use std::sync::Mutex;

use crate::os::lock_despite_poison;
use crate::{Output, StandardStreams, Wait};

/// Feeds fixed bytes to standard input and collects what is written to the outputs.
#[derive(Debug, Default)]
pub struct CapturedStreams {
    input: Mutex<io::Cursor<Vec<u8>>>,
    outputs: [Mutex<Vec<u8>>; 2],
}

impl CapturedStreams {
    /// Streams whose standard input holds `input`.
    pub fn with_input(input: Vec<u8>) -> Self {
        Self { input: Mutex::new(io::Cursor::new(input)), ..Self::default() }
    }

    /// Everything written to `output` so far.
    pub fn written(&self, output: Output) -> Vec<u8> {
        lock_despite_poison(&self.outputs[output as usize]).clone()
    }
}

impl StandardStreams for CapturedStreams {
    fn read_input(&self, into: &mut [u8]) -> io::Result<usize> {
        lock_despite_poison(&self.input).read(into)
    }

    fn write_output(&self, output: Output, bytes: &[u8]) -> io::Result<usize> {
        lock_despite_poison(&self.outputs[output as usize]).extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn ready(&self, _: Option<Output>) -> Wait {
        Box::pin(async {})
    }
}
