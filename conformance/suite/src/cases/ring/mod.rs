//! Cases for the request ring.

mod compressed;
mod files;
mod hostile;
mod read;
mod tickets;

use crate::Case;

const SPECIFICATION: &str = "GLSLScript's ring protocol, as docs/ring.md states it";
const FILE_SEMANTICS: &str = "POSIX file semantics, as std::fs has them";

pub(super) fn cases() -> Vec<Case> {
    [compressed::cases(), files::cases(), hostile::cases(), read::cases(), tickets::cases()]
        .concat()
}
