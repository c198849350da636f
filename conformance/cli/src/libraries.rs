//! `warpcall libraries`.

use std::path::{self, PathBuf};

use anyhow::anyhow;
use warpcall_cufile_kit::Libraries;

use crate::Outcome;
use crate::console::{print, quoted};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Where they go
    #[arg(value_name = "DIR", default_value = "target/libraries")]
    folder: PathBuf,
}

pub(crate) fn run(Arguments { folder }: &Arguments) -> anyhow::Result<Outcome> {
    let libraries = Libraries::find().map_err(anyhow::Error::msg)?;
    let folder = path::absolute(folder)
        .and_then(|folder| libraries.install(&folder).map(|()| folder))
        .map_err(|error| anyhow!("cannot write to {folder:?}: {error}"))?;
    for (purpose, root) in [
        ("With no GPU or toolkit", folder.join("stand-in")),
        ("With a GPU, add to the toolkit's flags", folder),
    ] {
        let [include, lib] = ["include", "lib"].map(|it| quoted(&root.join(it).to_string_lossy()));
        print(&format!(
            "{purpose}:\n  cc program.c -I{include} -L{lib} -Wl,-rpath,{lib} -lcufile -lcudart"
        ));
    }
    Ok(Outcome::Passed)
}
