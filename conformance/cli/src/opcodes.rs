//! The file that `--opcodes` names.

use std::path::Path;

use anyhow::{anyhow, ensure};
use warpcall_suite::{Case, OpcodeFile, Report, Status};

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

/// Other cases' passes must not hide that no handler of the file's was called.
pub(crate) fn require_judged(cases: &[Case], report: &Report) -> anyhow::Result<()> {
    let own = report.cases.iter().filter(|it| cases.iter().any(|case| case.name() == it.name));
    let reason = own.clone().find_map(|case| case.skip_reason.as_deref());
    ensure!(
        reason.is_none()
            || report.interrupted
            || own.clone().any(|case| case.status != Status::Skip),
        "every case from --opcodes was skipped: {}.",
        reason.unwrap_or_default()
    );
    Ok(())
}
