//! `warpcall libraries`.

use std::io;
use std::path::{self, Path, PathBuf};

use anyhow::anyhow;
use warpcall_cufile_kit::{Libraries, RpcServerKit, write_package_files};

use crate::shell::shell_word;
use crate::terminal::print;
use crate::{Outcome, carried};

pub(crate) const AFTER_HELP: &str = "\
Examples:
  warpcall libraries kit   and then the compiler line that it prints, or one of these:
  cmake -B build -DCMAKE_PREFIX_PATH=\"$PWD/kit\"
  PKG_CONFIG_PATH=kit/lib/pkgconfig pkg-config --cflags --libs warpcall-stand-in";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Where they go
    #[arg(value_name = "DIR", default_value = "target/libraries")]
    folder: PathBuf,
}

fn install(libraries: &Libraries, folder: PathBuf) -> io::Result<(RpcServerKit, PathBuf)> {
    libraries.install(&folder)?;
    warpcall_cuda::write_headers(&folder.join("include"))?;
    write_package_files(&folder)?;
    Ok((libraries.install_rpc_server(&folder)?, folder))
}

pub(crate) fn run(Arguments { folder }: &Arguments) -> anyhow::Result<Outcome> {
    let scratch = tempfile::tempdir()?;
    let libraries = carried::libraries(scratch.path())?;
    let (rpc_server, folder) = path::absolute(folder)
        .and_then(|folder| install(&libraries, folder))
        .map_err(|error| anyhow!("cannot write to {folder:?}: {error}"))?;
    print_storage_line("With no GPU or toolkit", &folder.join("stand-in"));
    print_storage_line("With a GPU, add to the toolkit's flags", &folder);
    print_rpc_server_lines(&rpc_server);
    let include = shell_word(folder.join("include"));
    print(&format!("A kernel that calls its host:\n  nvcc -std=c++17 -I{include} -c kernel.cu"));
    Ok(Outcome::Passed)
}

fn print_storage_line(purpose: &str, root: &Path) {
    let [include, lib] = ["include", "lib"].map(|it| shell_word(root.join(it)));
    print(&format!(
        "{purpose}:\n  cc program.c -I{include} -L{lib} -Wl,-rpath,{lib} -lcufile -lcudart"
    ));
}

fn print_rpc_server_lines(kit: &RpcServerKit) {
    let [include, archive, shared] =
        [&kit.include, &kit.static_lib, &kit.shared_lib].map(shell_word);
    let (link, system) = (RpcServerKit::LINK, RpcServerKit::SYSTEM_LIBRARIES.join(" "));
    print(&match kit.has_archive() {
        true => format!(
            "LLVM's RPC server, static or shared:\n  cc program.c -I{include} -L{archive} {link} {system}"
        ),
        false => {
            "LLVM's RPC server, shared (the archive from `cargo xtask dist` has a static one):"
                .to_owned()
        }
    });
    print(&format!("  cc program.c -I{include} -L{shared} -Wl,-rpath,{shared} {link}"));
}
