//! The device headers, carried in the library so that a program can compile kernels at run time.

use std::path::Path;
use std::{fs, io};

macro_rules! headers {
    ($($name:literal),+ $(,)?) => {
        &[$((concat!("warpcall/", $name), include_str!(concat!("../include/warpcall/", $name)))),+]
    };
}

/// Each header's include path and text.
pub const HEADERS: &[(&str, &str)] = headers![
    "common.cuh",
    "group.cuh",
    "libc.cuh",
    "libc_format.cuh",
    "lz4.cuh",
    "lz4_reader.cuh",
    "ports.cuh",
    "ptx.cuh",
    "ring.cuh",
    "ring_calls.cuh",
    "ring_heap.cuh",
    "ring_request.cuh",
    "ring_values.cuh",
    "xxh32.cuh",
];

/// Writes the headers below `folder`, which then goes on the compiler's include path.
pub fn write_headers(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder.join("warpcall"))?;
    HEADERS.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))
}
