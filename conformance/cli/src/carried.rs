//! The C libraries that `build.rs` has put into the executable.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::anyhow;
use object::{Object, ObjectSection, ReadCache};
use warpcall_cufile_kit::Libraries;

const SECTION_PREFIX: &str = ".warpcall.";

fn unpack(folder: &Path) -> anyhow::Result<()> {
    fs::create_dir(folder)?;
    // A program that is built on this library carries none, and may not be readable.
    let Ok(executable) = File::open("/proc/self/exe").map(ReadCache::new) else { return Ok(()) };
    for section in object::File::parse(&executable)?.sections() {
        if let Some(name) = section.name()?.strip_prefix(SECTION_PREFIX) {
            fs::write(folder.join(name), section.data()?)?;
            fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o755))?;
        }
    }
    Ok(())
}

/// The libraries, which may lie below `scratch` and so must not outlive it.
pub(crate) fn libraries(scratch: &Path) -> anyhow::Result<Libraries> {
    let folder = scratch.join("carried");
    unpack(&folder)
        .map_err(|error| anyhow!("cannot write the C libraries to {scratch:?}: {error}"))?;
    Libraries::find_after(Some(&folder)).map_err(anyhow::Error::msg)
}
