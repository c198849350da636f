//! Loads a user's kernel, and runs it or explores it.
//!
//! An [`Image`] and a [`Request`] make a [`Plan`], in which all has been checked that can be before
//! a run. A plan knows no device. The [`Simulator`] or the [`Hardware`] runs it once, and an
//! [`Explorer`] under many seeds.
//!
//! ```no_run
//! use warpcall_launch::{Compiler, Ending, Image, Plan, Request, Simulator};
//!
//! let image = Image::load("scan.cu".as_ref(), &Compiler::default())?;
//! let mut request = Request::default();
//! request.block = Some([256, 1, 1]);
//! request.arguments = vec!["in:numbers.bin".into(), "out:sums.bin:1024".into()];
//! let plan = Plan::new(image, &request)?;
//! match Simulator::default().run(&plan)? {
//!     Ending::Ended { outputs, .. } => outputs.save()?,
//!     other => println!("{other:?}"),
//! }
//! # Ok::<(), warpcall_launch::Error>(())
//! ```
//!
//! An explorer also takes a whole host program, written against a simulated [`Gpu`]. This one frees
//! memory under a kernel that waits for it:
//!
//! ```
//! use std::sync::atomic::Ordering::Release;
//! use warpcall_launch::{Explorer, Image, Kind};
//!
//! let image = Image::from_ptx("wait.ptx", "
//!     .version 8.0 .target sm_80 .address_size 64
//!     .entry wait(.param .u64 flag) {
//!         .reg .b64 %at; .reg .b32 %value; .reg .pred %p;
//!         ld.param.u64 %at, [flag];
//!         poll: ld.acquire.sys.u32 %value, [%at];
//!         setp.eq.u32 %p, %value, 0;
//!         @%p bra poll;
//!     }")?;
//! let exploration = Explorer::new().explore_program(move |gpu| {
//!     let (flag, scratch) = (gpu.allocate_pinned("flag", 4), gpu.allocate("scratch", 64));
//!     gpu.stream().launch(&gpu.load(&image).kernel("wait"), 1, 32, &[&flag]);
//!     gpu.free(scratch);
//!     flag.atomic::<u32>(0).store(1, Release);
//! })?;
//! assert_eq!(exploration.findings[0].kind, Kind::Hang);
//! # Ok::<(), warpcall_launch::Error>(())
//! ```

mod argument;
mod binding;
mod compile;
mod cubin;
mod driver;
mod ending;
mod explore;
mod hardware;
mod image;
mod input;
mod llvm;
mod output;
mod plan;
mod signature;
mod simulated;
mod target;
mod value;

pub use compile::Compiler;
pub use driver::{
    Atomic, Buffer, Dimensions, Gpu, HostThread, Integer, Kernel, Marker, Module, Parameter,
    Scalar, Stream, Struct,
};
pub use ending::{Ending, Error, Kind};
pub use explore::{Discovery, Exploration, Explorer, Recording, Replayed, Shrunk};
pub use hardware::Hardware;
pub use image::Image;
pub use output::Outputs;
pub use plan::{Plan, Request};
pub use simulated::Simulator;
pub use warpcall_sim::{Arrow, ArrowKind, Interleaving, Moment};
