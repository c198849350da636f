//! The device headers, carried in the library so that a program can compile kernels at run time.

use std::path::Path;
use std::{fs, io};

/// Each header's include path and text.
pub const HEADERS: &[(&str, &str)] = &[
    ("warpcall/common.cuh", include_str!("../include/warpcall/common.cuh")),
    ("warpcall/ports.cuh", include_str!("../include/warpcall/ports.cuh")),
    ("warpcall/ring.cuh", include_str!("../include/warpcall/ring.cuh")),
];

/// Writes the headers below `folder`, which then goes on the compiler's include path.
pub fn write_headers(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder.join("warpcall"))?;
    HEADERS.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))
}
