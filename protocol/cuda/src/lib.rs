//! warpcall on a CUDA GPU: the device headers, and the memory that joins a kernel to a server.
//!
//! The driver is loaded at run time, so this builds, and fails politely, on a machine without one.
//!
//! ```no_run
//! use std::sync::Arc;
//! use warpcall_cuda::{Gpu, GpuPorts};
//! use warpcall_server::Server;
//! use warpcall_wire::ports::{PortLayout, Release};
//! use warpcall_world::{Host, OsThreads};
//!
//! let gpu = Gpu::open(0)?;
//! let layout = PortLayout::new(Release::Llvm23, 1024, 32)?;
//! let ports = GpuPorts::new(&gpu, layout)?;
//! let server = Server::builder(Host::os(".")?, Arc::new(OsThreads))
//!     .ports(layout, ports.region())
//!     .start()?;
//! // Launch a kernel with `ports.client()` as its `warpcall::ports::Client`, and wait for it.
//! server.shutdown();
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod clients;
mod driver;
mod headers;

pub use clients::{GpuPorts, GpuRing};
pub use driver::{Gpu, GpuError, Pinned, PortClientArgument, RingClientArgument};
pub use headers::{HEADERS, write_headers};
