//! Compiles a kernel at run time, with the device headers in memory.

#![allow(unsafe_code)]

use std::ffi::{CString, c_char};
use std::ptr;

use cudarc::nvrtc::{Ptx, result, sys};

use crate::{GpuError, HEADERS};

/// Compiles C++17 `source`, which may include `<warpcall/...>`, for a GPU of this compute
/// capability. It needs NVRTC, and no GPU.
pub fn compile(source: &str, capability: (i32, i32)) -> Result<Ptx, GpuError> {
    // SAFETY: this loads NVIDIA's library, whose initialisers have no preconditions. cudarc would
    // panic on any other call if it were missing.
    if !unsafe { sys::is_culib_present() } {
        return Err(GpuError::NoCompiler);
    }
    let options = [format!("-arch=compute_{}", target(capability)?), "-std=c++17".to_owned()];
    let program = Program::new(source)?;
    // SAFETY: the program lives until it is dropped, after all three calls.
    unsafe {
        if let Err(error) = result::compile_program(program.0, &options) {
            let log = text(&result::get_program_log(program.0)?);
            return Err(if log.is_empty() { error.into() } else { GpuError::Source(log) });
        }
        Ok(Ptx::from_src(text(&result::get_ptx(program.0)?)))
    }
}

/// The newest architecture that NVRTC knows and that such a GPU runs.
fn target((major, minor): (i32, i32)) -> Result<i32, GpuError> {
    let mut count = 0;
    // SAFETY: it writes one integer.
    unsafe { sys::nvrtcGetNumSupportedArchs(&raw mut count) }.result()?;
    let mut known = vec![0; usize::try_from(count).unwrap_or(0)];
    // SAFETY: it writes as many integers as it has just said.
    unsafe { sys::nvrtcGetSupportedArchs(known.as_mut_ptr()) }.result()?;
    let runs = |known: &i32| *known >= 70 && (known / 10, known % 10) <= (major, minor);
    known.into_iter().filter(runs).max().ok_or(GpuError::NoTarget(major, minor))
}

fn text(terminated: &[c_char]) -> String {
    let bytes = terminated.iter().flat_map(|letter| letter.to_ne_bytes());
    let bytes: Vec<u8> = bytes.take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).trim_end().to_owned()
}

fn terminated(text: &str) -> Result<CString, GpuError> {
    CString::new(text).map_err(|_| GpuError::Source("its source holds a NUL".to_owned()))
}

struct Program(sys::nvrtcProgram);

impl Program {
    fn new(source: &str) -> Result<Self, GpuError> {
        let source = terminated(source)?;
        let headers = HEADERS.iter().map(|(name, text)| Ok((terminated(name)?, terminated(text)?)));
        let headers = headers.collect::<Result<Vec<_>, GpuError>>()?;
        let (names, texts): (Vec<_>, Vec<_>) =
            headers.iter().map(|(name, text)| (name.as_ptr(), text.as_ptr())).unzip();
        let mut program = ptr::null_mut();
        // SAFETY: the strings are terminated and outlive the call, which copies them, and both
        // arrays have the length that it is given.
        unsafe {
            sys::nvrtcCreateProgram(
                &raw mut program,
                source.as_ptr(),
                c"kernel.cu".as_ptr(),
                headers.len() as i32,
                texts.as_ptr(),
                names.as_ptr(),
            )
        }
        .result()?;
        Ok(Self(program))
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: it is alive, and is destroyed once. A failure only leaks it.
        _ = unsafe { result::destroy_program(self.0) };
    }
}
