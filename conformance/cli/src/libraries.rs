//! `warpcall libraries`.

use std::path::{self, Path, PathBuf};

use anyhow::anyhow;
use warpcall_cufile_kit::{Libraries, RpcServerKit};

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
    let install = |folder: PathBuf| {
        libraries.install(&folder)?;
        Ok((libraries.install_rpc_server(&folder)?, folder))
    };
    let (rpc_server, folder) = path::absolute(folder)
        .and_then(install)
        .map_err(|error| anyhow!("cannot write to {folder:?}: {error}"))?;
    for (purpose, root) in [
        ("With no GPU or toolkit", folder.join("stand-in")),
        ("With a GPU, add to the toolkit's flags", folder),
    ] {
        let [include, lib] = ["include", "lib"].map(|it| shell_word(&root.join(it)));
        print(&format!(
            "{purpose}:\n  cc program.c -I{include} -L{lib} -Wl,-rpath,{lib} -lcufile -lcudart"
        ));
    }
    print_rpc_server_lines(&rpc_server);
    Ok(Outcome::Passed)
}

fn print_rpc_server_lines(kit: &RpcServerKit) {
    let [include, archive, shared] =
        [&kit.include, &kit.static_lib, &kit.shared_lib].map(|it| shell_word(it));
    let (link, system) = (RpcServerKit::LINK, RpcServerKit::SYSTEM_LIBRARIES.join(" "));
    print(&format!(
        "LLVM's RPC server, static or shared:\n  cc program.c -I{include} -L{archive} {link} {system}\n  \
         cc program.c -I{include} -L{shared} -Wl,-rpath,{shared} {link}"
    ));
}

fn shell_word(path: &Path) -> String {
    quoted(&path.to_string_lossy())
}
