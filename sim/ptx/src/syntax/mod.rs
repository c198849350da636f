//! From text to a [`tree`].

pub(crate) mod tree;

use crate::error::Mistake;

pub(crate) fn parse(_text: &str) -> Result<tree::File<'_>, Mistake> {
    todo!()
}
