//! A user's file, as PTX that has been read.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use warpcall_ptx::Module;

use crate::{Compiler, Error, input};

const IMAGE_BYTES_MAX: usize = 256 << 20;
/// How files of machine code start: a cubin, an object or a program; a fat binary; an archive.
const BINARY_STARTS: [&[u8]; 3] = [b"\x7fELF", b"\x50\xed\x55\xba", b"!<arch>"];

/// The kernels of a `.ptx` or a `.cu` file.
#[derive(Clone)]
pub struct Image {
    pub(crate) path: PathBuf,
    pub(crate) ptx: Arc<str>,
    pub(crate) module: Module,
}

impl Image {
    /// Reads a `.ptx` file, or compiles a `.cu` file.
    pub fn load(path: &Path, compiler: &Compiler) -> Result<Self, Error> {
        let (bytes, name) = (input::read(path, IMAGE_BYTES_MAX)?, path.display().to_string());
        if BINARY_STARTS.iter().any(|start| bytes.starts_with(start)) {
            return Err(Error(format!(
                "{name} is machine code, and only PTX can be run. Name its .cu file, or make PTX \
                 with `nvcc -ptx` or `cuobjdump -ptx`."
            )));
        }
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let (ptx, is_source) = match extension.to_str() {
            Some("cu") => (compiler.compile(path, &text)?, true),
            Some("ptx") if compiler.flags.is_empty() => (text.into_owned(), false),
            Some("ptx") => {
                return Err(Error(format!("{name} is compiled already, so it takes no flags")));
            }
            _ => return Err(Error(format!("{name} is neither a .ptx nor a .cu file"))),
        };
        // Lines of PTX must not pass for lines of the source.
        let module = if is_source {
            Module::parse("PTX", &ptx)
                .map_err(|error| Error(format!("cannot read what {name} compiles to: {error}")))?
        } else {
            Module::parse(&name, &ptx).map_err(Error::new)?
        };
        Ok(Self { path: path.to_owned(), ptx: ptx.into(), module })
    }

    /// Reads PTX that is at hand, as from `include_str!`. Reports call it `name`.
    pub fn from_ptx(name: &str, ptx: &str) -> Result<Self, Error> {
        let module = Module::parse(name, ptx).map_err(Error::new)?;
        Ok(Self { path: name.into(), ptx: ptx.into(), module })
    }
}
