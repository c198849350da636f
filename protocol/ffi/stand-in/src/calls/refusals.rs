//! What the stand-in refuses. A program with kernels loads, and cannot launch them.
//!
//! In C the caller removes the arguments, so none of these declares any.

use std::sync::atomic::AtomicUsize;

use super::SYMBOL;
use crate::failure::Outcome;
use crate::journal::refuse;

/// These run before `main`, so they do not count as calls of the program's.
macro_rules! hooks {
    ($($symbol:ident)*) => {
        $(
            #[unsafe(no_mangle)]
            extern "C" fn $symbol() -> &'static AtomicUsize {
                // Those that return anything return a handle, which is only passed back.
                static MODULE: AtomicUsize = AtomicUsize::new(0);
                &MODULE
            }
        )*
    };
}

hooks! {
    __cudaRegisterFatBinary __cudaRegisterFatBinaryEnd __cudaUnregisterFatBinary
    __cudaRegisterFunction __cudaRegisterVar __cudaRegisterHostVar __cudaRegisterManagedVar
    __cudaRegisterUnifiedTable __cudaInitModule __hipRegisterFatBinary __hipUnregisterFatBinary
    __hipRegisterFunction __hipRegisterVar __hipRegisterManagedVar
}

fn lacks(what: &str) -> Outcome {
    Err(refuse(format_args!("the program called {}, but the stand-in {what}", SYMBOL.get())))
}

calls! {
    // If these failed, generated code would skip the launch in silence.
    [__cudaPushCallConfiguration __cudaPopCallConfiguration __cudaGetKernel
        __hipPushCallConfiguration __hipPopCallConfiguration] () { Ok(()) }
    [cudaLaunchKernel cudaLaunchKernel_ptsz __cudaLaunchKernel __cudaLaunchKernel_ptsz
        cudaLaunchKernelExC cudaLaunchKernelExC_ptsz cudaLaunchCooperativeKernel
        cudaLaunchCooperativeKernel_ptsz cuLaunchKernel cuLaunchKernel_ptsz hipLaunchKernel
        hipLaunchKernel_spt hipModuleLaunchKernel] () {
        lacks("cannot run kernels")
    }
    [cuModuleLoad cuModuleLoadData cuModuleLoadDataEx cudaFuncGetAttributes cudaFuncSetAttribute
        cudaGetSymbolAddress cudaMemcpyToSymbol cudaMemcpyFromSymbol hipModuleLoad hipModuleLoadData] () {
        lacks("loads no device code")
    }
    [cudaStreamBeginCapture cudaStreamBeginCapture_ptsz hipStreamBeginCapture] () {
        lacks("has no graphs")
    }
    [cuMemAddressReserve cuMemCreate cuMemGetAllocationGranularity cudaMemPoolCreate
        cudaDeviceGetDefaultMemPool cudaIpcGetMemHandle cudaIpcOpenMemHandle] () {
        lacks("has only plain allocations")
    }
    [cuGetExportTable cuGetProcAddress cuGetProcAddress_v2] () {
        lacks("cannot serve another runtime. Link libcudart dynamically (nvcc needs `-cudart shared`)")
    }
}
