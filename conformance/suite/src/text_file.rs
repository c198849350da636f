//! Reading a file that a user may have written.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The file's text, or `None` if it has more than `bytes_max` bytes.
pub(crate) fn read(path: &Path, bytes_max: u64) -> io::Result<Option<String>> {
    let mut bytes = Vec::new();
    let length = File::open(path)?.take(bytes_max + 1).read_to_end(&mut bytes)? as u64;
    Ok((length <= bytes_max).then(|| encoding_rs::UTF_8.decode(&bytes).0.into_owned()))
}
