//! warpcall on a CUDA GPU: the device headers, and a server that attaches to your own kernel.
//!
//! The driver and NVRTC are loaded at run time, so this builds, and fails politely, on a machine
//! without them.
//!
//! ```no_run
//! use warpcall_cuda::cudarc::driver::{LaunchConfig, PushKernelArg};
//! use warpcall_cuda::{Gpu, GpuServer, Host};
//!
//! const SOURCE: &str = r#"
//!     #include <warpcall/libc.cuh>
//!     extern "C" __global__ void greet(warpcall::ports::Client ports) {
//!       warpcall::libc::printf(ports, "Hello from thread %u\n", threadIdx.x);
//!     }"#;
//!
//! let gpu = Gpu::open(0)?;
//! let greet = gpu.compile(SOURCE)?.load_function("greet")?;
//! let server = GpuServer::builder(&gpu, Host::os(".")?).start()?;
//! let shape = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (4, 1, 1), shared_mem_bytes: 0 };
//! // SAFETY: the argument is the kernel's one parameter.
//! unsafe { gpu.stream().launch_builder(&greet).arg(server.ports()).launch(shape) }?;
//! let exit_code = server.finish()?.exit_code;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`GpuRing`] and [`GpuPorts`] are the memory alone, for a server that is built by hand.

mod arguments;
mod attachment;
mod clients;
mod device;
mod driver;
mod error;
mod gpu_server;
mod headers;
mod kernel;
mod module;
mod nvrtc;
mod stop;

pub use arguments::{
    ClientType, PortAddresses, PortClientArgument, RingAddresses, RingClientArgument,
};
pub use attachment::Attachment;
pub use clients::{GpuPorts, GpuRing};
pub use cudarc;
pub use device::{CudaDevice, CudaQueue, ProcessGpus};
pub use driver::{Gpu, Pinned};
pub use error::GpuError;
pub use gpu_server::{GpuServer, GpuServerBuilder};
pub use headers::{HEADERS, write_headers};
pub use kernel::{GpuKernel, flush_printf};
pub use module::GpuModule;
pub use nvrtc::{Nvrtc, compile, toolkit_folders};
pub use stop::{STOP_BYTES, set_stop_word};
pub use warpcall_wire::Permission;
pub use warpcall_wire::ports::Release;
pub use warpcall_world::{Host, OsFiles};
