//! The dynamic loader.

#![allow(unsafe_code)]

use std::io;
use std::path::Path;

use crate::Library;

/// The lengths are passed as whole registers, so a function that takes `size_t` sees them too.
type Function = unsafe extern "C" fn(*mut u8, usize, *mut u8, usize);

pub(super) fn load(library: &Path) -> io::Result<Box<dyn Library>> {
    // SAFETY: nothing can make a library's initialisers safe. Whoever lets a device load libraries
    // vouches for them.
    let library = unsafe { libloading::Library::new(library) };
    Ok(Box::new(library.map_err(io::Error::other)?))
}

impl Library for libloading::Library {
    fn call(&self, symbol: &[u8], input: &mut [u8], output: &mut [u8]) -> io::Result<()> {
        if u32::try_from(input.len().max(output.len())).is_err() {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        // SAFETY: the same person vouches for the symbol's type. `Option` admits a null symbol.
        let function = unsafe { self.get::<Option<Function>>(symbol) }.map_err(io::Error::other)?;
        let function = function.ok_or(io::ErrorKind::NotFound)?;
        // SAFETY: both buffers are private and as long as stated, and `self` keeps the code loaded.
        unsafe { function(input.as_mut_ptr(), input.len(), output.as_mut_ptr(), output.len()) };
        Ok(())
    }
}
