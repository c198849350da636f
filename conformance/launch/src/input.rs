//! Reading the files that a user names.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::Error;

/// The whole file, unless it has more than `bytes_max` bytes.
pub(crate) fn read(path: &Path, bytes_max: usize) -> Result<Vec<u8>, Error> {
    let within_limit = || {
        let (file, mut bytes) = (File::open(path)?, Vec::new());
        // A pipe or a device states no length, so the read has a limit too.
        let fits = file.metadata()?.len() <= bytes_max as u64
            && file.take(bytes_max as u64 + 1).read_to_end(&mut bytes)? <= bytes_max;
        if fits {
            return Ok(bytes);
        }
        Err(io::Error::other(format!("it is over the limit of {} MiB", bytes_max >> 20)))
    };
    within_limit().map_err(|error| Error(format!("cannot read {}: {error}", path.display())))
}
