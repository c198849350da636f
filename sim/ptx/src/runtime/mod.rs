//! The functions that the driver supplies.

pub(crate) mod printf;
