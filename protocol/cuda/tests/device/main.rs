//! Runs kernels that use every device call against a real server.
//!
//! Each test runs twice. `on_cpu` builds the kernels with the C++ compiler and runs them as warps
//! of one lane. `on_gpu` is ignored by default, and needs a GPU and NVRTC.

/// Declares the two tests for each function that takes a [`rig::Device`].
macro_rules! on_both_devices {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[test]
            fn on_cpu() {
                super::$name(crate::rig::Device::Cpu);
            }

            #[test]
            #[ignore = "needs a GPU and NVRTC"]
            fn on_gpu() {
                super::$name(crate::rig::Device::Gpu);
            }
        }
    )+};
}

mod constants;
mod cpu;
mod decoders;
mod embedding;
mod gpu;
mod libc;
mod reader;
mod rig;
mod ring;
