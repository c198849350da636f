//! Loads a user's kernel and launches it, in the simulator or on a GPU.
//!
//! An [`Image`] and a [`Request`] make a [`Plan`], in which all has been checked that can be before
//! a run. A plan knows no device, and can be run any number of times.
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

mod argument;
mod binding;
mod compile;
mod driver;
mod ending;
mod explore;
mod hardware;
mod image;
mod input;
mod output;
mod plan;
mod signature;
mod simulated;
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
