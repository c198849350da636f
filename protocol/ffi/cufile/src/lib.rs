//! `libcufile.so.0`: cuFile's calls for a process's own CUDA memory and streams.

#![allow(unsafe_code)]

use std::sync::{Arc, LazyLock};

use warpcall_cuda::ProcessGpus;
use warpcall_cufile_abi::types::Handle;
use warpcall_cufile_abi::{CuFile, Interface, Loaded, Process, configuration, export_cufile};
use warpcall_cufile_kit::STAND_IN;
use warpcall_storage::Storage;
use warpcall_world::{DeviceError, Place, Stream};

#[derive(Default)]
struct CudaProgram(ProcessGpus);

impl Process for CudaProgram {
    unsafe fn locate(&self, address: u64) -> Result<Option<Place>, DeviceError> {
        // SAFETY: the contracts are the same.
        unsafe { self.0.locate(address) }
    }

    unsafe fn stream(&self, handle: Handle) -> Result<Option<Arc<dyn Stream>>, DeviceError> {
        // SAFETY: as above.
        unsafe { self.0.stream(handle.cast()) }
    }
}

/// It is never dropped, so calls from destructors work, and an exit waits for nothing.
fn library() -> &'static dyn CuFile {
    static LIBRARY: LazyLock<Box<dyn CuFile>> = LazyLock::new(|| {
        // SAFETY: the library of that name is made with the same macro as this one.
        if let Some(stand_in) = unsafe { Loaded::already(STAND_IN.as_ref()) } {
            // The program's memory and streams are the stand-in's, so its calls must be too.
            return Box::new(stand_in);
        }
        let program = Arc::new(CudaProgram::default());
        let for_cap = program.clone();
        let storage = Storage::builder()
            .configuration(configuration)
            // With no GPU, host buffers stand for device ones, and should meet the same cap.
            .counting_host_memory(move || !for_cap.0.is_in_use());
        Box::new(Interface::new(Arc::new(storage.build()), program))
    });
    &**LIBRARY
}

export_cufile!(library);
