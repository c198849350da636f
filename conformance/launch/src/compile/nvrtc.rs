//! Compiling with NVRTC, which knows no include folder and has none of C's headers.

use std::ffi::OsString;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::{fs, io, thread};

use warpcall_cuda::{GpuError, Nvrtc, toolkit_folders};

use super::{Compiler, does_not_compile, folder_of, no_scratch_folder};
use crate::Error;

/// Templates make the compiler recurse deeply.
const STACK_BYTES: usize = 64 << 20;
/// Headers that a kernel includes for what NVRTC has built in, or for `builtin.h`'s types.
const STAND_INS: [&str; 15] = [
    "assert.h",
    "cassert",
    "cmath",
    "cstddef",
    "cstdint",
    "cstdio",
    "cstdlib",
    "cstring",
    "cuda_runtime.h",
    "math.h",
    "stddef.h",
    "stdint.h",
    "stdio.h",
    "stdlib.h",
    "string.h",
];

fn write_stand_ins(folder: &Path) -> io::Result<()> {
    STAND_INS.iter().try_for_each(|name| fs::write(folder.join(name), include_str!("builtin.h")))
}

/// Those of one toolkit, since headers of different releases do not mix.
fn toolkit_includes(library: &Nvrtc) -> Vec<PathBuf> {
    let toolkits = library.toolkit_folder().into_iter().chain(toolkit_folders());
    let mut includes = toolkits.map(|toolkit| toolkit.join("include"));
    let include = includes.find(|include| include.join("cooperative_groups.h").is_file());
    include.map_or_else(Vec::new, |include| vec![include.join("cccl"), include])
}

pub(super) fn compile(
    library: Nvrtc,
    path: &Path,
    source: &str,
    compiler: &Compiler,
) -> Result<String, Error> {
    let stand_ins = tempfile::tempdir().map_err(no_scratch_folder)?;
    write_stand_ins(stand_ins.path()).map_err(no_scratch_folder)?;
    let include = |folder: &Path| OsString::from_iter(["-I".as_ref(), folder.as_os_str()]);
    let mut options = vec![include(folder_of(path))];
    options.extend(compiler.all_flags());
    options.extend(toolkit_includes(&library).iter().map(|folder| include(folder)));
    options.push(include(stand_ins.path()));
    // It cannot be stopped, but it can be left behind.
    let (name, source) = (path.to_string_lossy().into_owned(), source.to_owned());
    let work = thread::Builder::new().stack_size(STACK_BYTES);
    let work = work.spawn(move || library.compile(&name, &source, &options)).map_err(Error::new)?;
    compiler.wait_until(|| work.is_finished())?;
    work.join().unwrap_or_else(|panic| resume_unwind(panic)).map_err(|error| match error {
        GpuError::Source(log) => does_not_compile(path, &log),
        _ => Error::new(error),
    })
}
