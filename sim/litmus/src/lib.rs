//! Runs litmus tests in Dat3M's PTX dialect through the simulator's memory model and scheduler, and
//! scores what the runs show against the verdicts that come with them.
//!
//! ```
//! use warpcall_litmus::Test;
//!
//! let text = "PTX store buffering { }
//!     P0@cta 0,gpu 0       | P1@cta 1,gpu 0       ;
//!     st.release.gpu a, 1  | st.release.gpu b, 1  ;
//!     ld.acquire.gpu r0, b | ld.acquire.gpu r0, a ;
//!     exists (P0:r0 == 0 /\\ P1:r0 == 0)";
//! let seen = Test::parse("buffering.litmus", text)?.observe(200)?;
//! assert!(seen.satisfied.runs > 0 && seen.hangs.runs == 0);
//! # Ok::<(), warpcall_litmus::Error>(())
//! ```

#![forbid(unsafe_code)]

mod error;
mod folder;
mod program;
mod run;
mod score;
mod syntax;

pub use error::Error;
pub use folder::Folder;
pub use program::Test;
pub use run::{Observations, Sightings};
pub use score::{Expected, Row};
