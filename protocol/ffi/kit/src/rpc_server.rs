//! Laying out LLVM's C interface.

use std::path::{Path, PathBuf};
use std::{fs, io};

use include_dir::{Dir, include_dir};

use crate::Libraries;
use crate::libraries::replace;

static HEADERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/include/llvm");

/// Where the headers and the two libraries lie. Each library has a folder of its own, so that a link
/// line which was written for LLVM's archive finds an archive.
#[allow(missing_docs)]
pub struct RpcServerKit {
    pub include: PathBuf,
    pub static_lib: PathBuf,
    pub shared_lib: PathBuf,
}

impl RpcServerKit {
    /// What either library is linked as.
    pub const LINK: &str = "-lllvmlibc_rpc_server";
    /// What the static one needs behind it. With glibc 2.34 or later, `c++` needs none of them.
    pub const SYSTEM_LIBRARIES: [&str; 3] = ["-lm", "-ldl", "-pthread"];

    /// Where an installation in `folder` has them.
    pub fn below(folder: &Path) -> Self {
        let [include, static_lib, shared_lib] =
            ["include", "lib", "shared"].map(|name| folder.join("llvm").join(name));
        Self { include, static_lib, shared_lib }
    }

    /// Whether it has the static library, which is too large for the command to carry.
    pub fn has_archive(&self) -> bool {
        self.libraries()[0].is_file()
    }

    fn libraries(&self) -> [PathBuf; 2] {
        [
            self.static_lib.join("libllvmlibc_rpc_server.a"),
            self.shared_lib.join("libllvmlibc_rpc_server.so"),
        ]
    }
}

impl Libraries {
    /// Writes `llvm/include`, `llvm/shared` and, if the static library is found, `llvm/lib`.
    pub fn install_rpc_server(&self, folder: &Path) -> io::Result<RpcServerKit> {
        let kit = RpcServerKit::below(folder);
        for folder in [&kit.include, &kit.static_lib, &kit.shared_lib] {
            fs::create_dir_all(folder)?;
        }
        HEADERS.extract(&kit.include)?;
        for (index, to) in kit.libraries().into_iter().enumerate() {
            let name = to.file_name().unwrap_or_default();
            // A folder may be the `stand-in/lib` of an earlier installation.
            let earlier =
                |it: &Path| RpcServerKit::below(&it.join("../..")).libraries()[index].clone();
            let mut places = self.folders.iter().flat_map(|it| [it.join(name), earlier(it)]);
            match places.find(|path| path.is_file()) {
                Some(from) => replace(&to, |fresh| fs::copy(from, fresh).map(drop))?,
                None if to.starts_with(&kit.static_lib) => {}
                None => return Err(io::Error::other(format!("{name:?} is missing"))),
            }
        }
        Ok(kit)
    }
}
