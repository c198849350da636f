//! The folder and the environment that put a program on the stand-in.

use std::ffi::{OsStr, OsString};
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::anyhow;
use rustix::fs::{StatVfsMountFlags, statvfs};
use tempfile::TempDir;
use warpcall_cufile_kit::Plan;

use super::Arguments;
use crate::carried;

pub(super) struct Stage {
    folder: TempDir,
    preloaded: Vec<PathBuf>,
}

/// The loader's lists cannot quote a separator, and it cannot map code from every file system.
fn suits_the_loader(folder: &Path) -> bool {
    folder.to_str().is_some_and(|text| !text.contains([' ', ':', ';', '$']))
        && statvfs(folder).is_ok_and(|it| !it.f_flag.contains(StatVfsMountFlags::NOEXEC))
}

fn joined(parts: impl IntoIterator<Item = OsString>) -> OsString {
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    parts.join(OsStr::new(":"))
}

impl Stage {
    pub(super) fn new() -> anyhow::Result<Self> {
        let folder = [env::temp_dir(), "/tmp".into(), "/var/tmp".into()]
            .into_iter()
            .filter_map(|parent| path::absolute(parent).ok().filter(|it| suits_the_loader(it)))
            .find_map(|parent| TempDir::with_prefix_in("warpcall-", parent).ok())
            .ok_or_else(|| {
                anyhow!(
                    "set TMPDIR to a writable folder that allows execution and has a plain name"
                )
            })?;
        let preloaded = carried::libraries(folder.path())?
            .stage(folder.path())
            .map_err(|error| anyhow!("cannot write to {:?}: {error}", folder.path()))?;
        Ok(Self { folder, preloaded })
    }

    /// The command for one seed, and its plan, whose journal is empty.
    pub(super) fn prepare(
        &self,
        arguments: &Arguments,
        seed: u64,
    ) -> anyhow::Result<(Command, Plan)> {
        let plan = Plan {
            seed,
            shortens: !arguments.no_short,
            injects_errors: arguments.errors,
            devices: arguments.devices,
            journal: self.folder.path().join("journal"),
        };
        fs::write(&plan.journal, "")?;
        let mut command = Command::new(&arguments.command[0]);
        plan.impose_on(command.args(&arguments.command[1..]))?;
        let preloaded = self.preloaded.iter().map(OsString::from);
        command.env("LD_PRELOAD", joined(env::var_os("LD_PRELOAD").into_iter().chain(preloaded)));
        for (variable, first) in [
            // For a `dlopen` of a name with no version.
            ("LD_LIBRARY_PATH", self.folder.path().as_os_str()),
            // AddressSanitizer otherwise insists on being loaded first.
            ("ASAN_OPTIONS", "verify_asan_link_order=0".as_ref()),
        ] {
            command.env(variable, joined([first.into()].into_iter().chain(env::var_os(variable))));
        }
        Ok((command, plan))
    }
}
