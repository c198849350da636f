//! What is wrong with an input.

use std::fmt::Display;

/// A file, its line if one is to blame, and the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct Error {
    place: String,
    cause: String,
}

impl Error {
    pub(crate) fn new(place: impl Display, cause: impl Display) -> Self {
        Self { place: place.to_string(), cause: cause.to_string() }
    }

    pub(crate) fn at(file: impl Display, line: u32, cause: impl Display) -> Self {
        Self::new(format!("{file}:{line}"), cause)
    }
}
