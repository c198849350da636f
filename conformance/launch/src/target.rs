//! An image that is loaded on either device, with its server.

use warpcall_ptx::Launch;

use crate::{Ending, Error, Kind, Outputs};

/// Why a plan's later kernels are not launched.
pub(crate) enum Interruption {
    /// The program called EXIT or ABORT.
    Exit(i32),
    Finding(Kind, String),
    Error(Error),
}

impl Interruption {
    pub(crate) fn of_exit(code: Option<i32>) -> Result<(), Self> {
        code.map_or(Ok(()), |code| Err(Self::Exit(code)))
    }

    /// How a plan has ended, given what carrying it out came to.
    pub(crate) fn conclude(
        outcome: Result<i32, Self>,
        outputs: impl FnOnce() -> Result<Outputs, Error>,
    ) -> Result<Ending, Error> {
        match outcome {
            Ok(exit_code) | Err(Self::Exit(exit_code)) => {
                Ok(Ending::Ended { exit_code, outputs: outputs()? })
            }
            Err(Self::Finding(kind, message)) => Ok(Ending::Finding { kind, message }),
            Err(Self::Error(error)) => Err(error),
        }
    }
}

impl From<Error> for Interruption {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// No kernel is running when any of these is called.
pub(crate) trait Target {
    /// The address of one of the image's variables.
    fn variable(&self, name: &str) -> Result<u64, Error>;

    /// The address of new device memory that holds `bytes`. Reports call it `name`.
    fn allocate(&mut self, name: &str, bytes: &[u8]) -> Result<u64, Error>;

    fn read(&self, address: u64, into: &mut [u8]) -> Result<(), Error>;

    fn write(&self, address: u64, bytes: &[u8]) -> Result<(), Error>;

    /// Runs a kernel to its end, as often as it asks. There is an argument of the right size for
    /// each of its parameters.
    fn launch(&self, kernel: &str, launch: &Launch) -> Result<(), Interruption>;

    /// Tells a device that looks for races that LLVM's client polls the memory at `address`.
    fn expect_polls_by_llvm(&self, _address: u64) {}
}
