//! Errors that come from the server and not from its host.

use std::io;

use warpcall_world::OutsideGrantedFolders;

/// The ring answers these with ERROR, even where a failure of the host is a code.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("the handle is not open, or is of another kind")]
    UnknownHandle,
    #[error("the path is too long")]
    PathTooLong,
    #[error("the permission was given up")]
    GivenUp,
    #[error("the handle was closed")]
    Closed,
    #[error("the server is shutting down or being reset")]
    Draining,
}

impl Refusal {
    pub(crate) fn caused(error: &io::Error) -> bool {
        OutsideGrantedFolders::caused(error)
            || error.get_ref().is_some_and(|payload| payload.is::<Self>())
    }
}

impl From<Refusal> for io::Error {
    fn from(refusal: Refusal) -> Self {
        Self::other(refusal)
    }
}
