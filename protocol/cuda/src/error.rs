//! What can go wrong between a program and its GPU.

use cudarc::driver::DriverError;
use warpcall_server::SetupError;
use warpcall_wire::LayoutError;

/// Why a GPU cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum GpuError {
    #[error("cannot map a shared file: {0}")]
    SharedFile(#[source] std::io::Error),
    #[error("no CUDA driver is installed (libcuda.so was not found)")]
    NoDriver,
    #[error("the CUDA driver sees no GPU with index {0}")]
    NoDevice(usize),
    #[error("this GPU has compute capability {0}.{1}, and warpcall needs 7.0 or later")]
    TooOld(i32, i32),
    #[error("a CUDA warp has 32 lanes, not {0}")]
    LaneCount(u32),
    #[error("the CUDA driver failed with {:?}", .0.0)]
    Driver(DriverError),
    #[error(
        "NVRTC was not found; install the CUDA toolkit, and put the folder of its libnvrtc.so in \
         LD_LIBRARY_PATH"
    )]
    NoCompiler,
    #[error("this NVRTC has no target from compute capability 7.0 to {0}.{1}")]
    NoTarget(i32, i32),
    #[error("NVRTC failed with code {0}")]
    Compiler(i32),
    #[error("the kernel does not compile:\n{0}")]
    Source(String),
    #[error("the CUDA driver refuses the PTX with {:?}\n{}", .0.0, .1)]
    Ptx(DriverError, String),
    #[error(transparent)]
    Device(#[from] warpcall_world::DeviceError),
    #[error(transparent)]
    Layout(#[from] LayoutError),
    #[error(transparent)]
    Server(#[from] SetupError),
    #[error("the program has exited or was stopped, so its server cannot be reset")]
    Stopped,
}

impl From<DriverError> for GpuError {
    fn from(error: DriverError) -> Self {
        Self::Driver(error)
    }
}
