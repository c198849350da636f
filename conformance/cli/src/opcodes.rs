//! The file that `--opcodes` names.

use std::fs;
use std::path::Path;

use anyhow::anyhow;
use warpcall_suite::{Case, OpcodeFile};
use xxhash_rust::xxh3::xxh3_64;

use crate::shell::shell_command;

pub(crate) const NO_HANDLER: &str =
    "--opcodes only declares opcodes. Give --server-cmd a server that has their handlers.";

pub(crate) fn cases(path: &Path) -> anyhow::Result<Vec<Case>> {
    let file = OpcodeFile::load(path);
    Ok(file.map_err(|error| anyhow!("cannot use the opcodes in {path:?}: {error}"))?.cases())
}

/// The start of the command that runs a failure again.
pub(crate) fn conformance_command(program: &str, path: Option<&Path>) -> String {
    let option = path.map(|path| ["--opcodes=".as_ref(), path.as_os_str()].into_iter().collect());
    shell_command(&format!("{program} conformance"), option.as_slice())
}

/// What tells this file from another, whatever its line endings and spaces are.
pub(crate) fn fingerprint(path: &Path) -> anyhow::Result<String> {
    let text = encoding_rs::UTF_8.decode(&fs::read(path)?).0.into_owned();
    Ok(format!("{:016x}", xxh3_64(Vec::from_iter(text.split_whitespace()).join(" ").as_bytes())))
}
