//! Commands and libraries: code that nothing confines. Any of these calls may block.

use std::ffi::OsStr;
use std::io;
use std::path::Path;

use super::{Channel, Direction, Wait};

/// Runs other people's code.
pub trait Programs: Send + Sync {
    /// Starts a shell command in `folder`. With a `pipe`, the caller reads its standard output or
    /// writes its standard input.
    fn spawn(&self, command: &OsStr, folder: &Path, pipe: Option<Direction>)
    -> io::Result<Spawned>;

    /// Loads a library, as `dlopen` does with lazy binding.
    fn load(&self, library: &Path) -> io::Result<Box<dyn Library>>;
}

/// A command that has started, and the pipe to it if one was asked for.
pub type Spawned = (Box<dyn Child>, Option<Box<dyn Channel>>);

/// A running command. If it is dropped, it runs on.
pub trait Child: Send {
    /// Ends with the command's wait status. It does not block.
    fn wait(&mut self) -> Wait<io::Result<i32>>;

    /// Ends the command's shell, unless it has ended. It does not block.
    fn kill(&mut self);
}

/// A loaded library.
pub trait Library: Send + Sync {
    /// Calls `void symbol(void *input, uint32_t input_bytes, void *output, uint32_t output_bytes)`.
    fn call(&self, symbol: &[u8], input: &mut [u8], output: &mut [u8]) -> io::Result<()>;
}
