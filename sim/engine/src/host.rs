//! The simulated [`Host`].

use std::io;
use std::path::Path;

use warpcall_world::{File, Host, OpenMode, Output, StandardStreams};

use crate::engine::switch;

/// Makes every call to a host, and to its files, a switch point.
///
/// For runs to repeat, `H` needs a folder of its own and captured standard streams.
pub struct SimHost<H>(pub H);

fn then_switch<T>(result: T) -> T {
    switch();
    result
}

impl<H: Host> StandardStreams for SimHost<H> {
    fn read_input(&self, into: &mut [u8]) -> io::Result<usize> {
        then_switch(self.0.read_input(into))
    }

    fn write_output(&self, output: Output, bytes: &[u8]) -> io::Result<usize> {
        then_switch(self.0.write_output(output, bytes))
    }
}

impl<H: Host> Host for SimHost<H> {
    fn open(&self, path: &Path, mode: OpenMode) -> io::Result<Box<dyn File>> {
        Ok(Box::new(SimFile(then_switch(self.0.open(path, mode))?)))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        then_switch(self.0.remove(path))
    }
}

struct SimFile(Box<dyn File>);

impl File for SimFile {
    fn read_at(&self, into: &mut [u8], offset: u64) -> io::Result<usize> {
        then_switch(self.0.read_at(into, offset))
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        then_switch(self.0.write_at(bytes, offset))
    }

    fn append(&self, bytes: &[u8], gap: u64) -> io::Result<usize> {
        then_switch(self.0.append(bytes, gap))
    }

    fn size(&self) -> io::Result<u64> {
        then_switch(self.0.size())
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        then_switch(self.0.set_size(size))
    }
}
