//! A user's file, as code that has been read.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use warpcall_ptx::Module;

use crate::cubin::Cubin;
use crate::{Compiler, Error, input};

const IMAGE_BYTES_MAX: usize = 256 << 20;
/// How files of machine code start: a cubin, an object or a program; a fat binary; an archive.
const BINARY_STARTS: [&[u8]; 3] = [b"\x7fELF", b"\x50\xed\x55\xba", b"!<arch>"];
const BITCODE_START: &[u8] = b"BC\xc0\xde";

/// The kernels of a `.ptx` or a `.cu` file, or a linked program of LLVM's libc.
#[derive(Clone)]
pub struct Image {
    pub(crate) path: PathBuf,
    pub(crate) code: Code,
}

#[derive(Clone)]
pub(crate) enum Code {
    Ptx(Ptx),
    Cubin(Arc<Cubin>),
}

#[derive(Clone)]
pub(crate) struct Ptx {
    pub(crate) text: Arc<str>,
    pub(crate) module: Module,
}

/// What a loader needs to know of an image, in the file's order.
#[derive(Clone, Default)]
pub(crate) struct Symbols {
    /// Each with its size.
    pub(crate) variables: Vec<(String, usize)>,
    /// Each with the sizes of its parameters.
    pub(crate) kernels: Vec<(String, Vec<usize>)>,
}

impl Image {
    /// Reads a `.ptx` file or a program, or compiles a `.cu` file.
    pub fn load(path: &Path, compiler: &Compiler) -> Result<Self, Error> {
        let (bytes, name) = (input::read(path, IMAGE_BYTES_MAX)?, path.display().to_string());
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let is_binary = BINARY_STARTS.iter().any(|start| bytes.starts_with(start));
        if bytes.starts_with(BITCODE_START) {
            return Err(Error(format!(
                "{name} is LLVM bitcode. Link it, with -Wl,--lto-emit-asm for the simulator."
            )));
        }
        if (is_binary || extension == "ptx") && !compiler.flags.is_empty() {
            return Err(Error(format!("{name} is compiled already, so it takes no flags")));
        }
        let code = if is_binary {
            Code::Cubin(Cubin::read(&name, bytes)?.into())
        } else if extension == "cu" {
            let ptx = compiler.compile(path, &encoding_rs::UTF_8.decode(&bytes).0)?;
            // Lines of PTX must not pass for lines of the source.
            Self::from_ptx("PTX", &ptx)
                .map_err(|error| Error(format!("cannot read what {name} compiles to: {error}")))?
                .code
        } else if extension == "ptx" {
            Self::from_ptx(&name, &encoding_rs::UTF_8.decode(&bytes).0)?.code
        } else {
            return Err(Error(format!("{name} is neither a .ptx nor a .cu file")));
        };
        Ok(Self { path: path.to_owned(), code })
    }

    /// Reads PTX that is at hand, as from `include_str!`. Reports call it `name`.
    pub fn from_ptx(name: &str, ptx: &str) -> Result<Self, Error> {
        let module = Module::parse(name, ptx).map_err(Error::new)?;
        Ok(Self { path: name.into(), code: Code::Ptx(Ptx { text: ptx.into(), module }) })
    }

    /// The files that its findings may name: itself, and then those that it was compiled from, as
    /// the compiler knew them.
    pub fn source_paths(&self) -> Vec<PathBuf> {
        let sources = self.ptx().into_iter().flat_map(|ptx| ptx.module.source_paths());
        [self.path.clone()].into_iter().chain(sources.map(PathBuf::from)).collect()
    }

    pub(crate) fn ptx(&self) -> Result<&Ptx, Error> {
        match &self.code {
            Code::Ptx(ptx) => Ok(ptx),
            Code::Cubin(_) => Err(Error(format!(
                "{} is machine code, so only its main can be run, with --device cuda. For anything \
                 else, link it to a .ptx file with -Wl,--lto-emit-asm.",
                self.path.display()
            ))),
        }
    }

    pub(crate) fn symbols(&self) -> Symbols {
        let module = match &self.code {
            Code::Ptx(ptx) => &ptx.module,
            Code::Cubin(cubin) => return cubin.symbols.clone(),
        };
        let kernels = module.entries().iter().map(|entry| {
            (entry.name.clone(), entry.parameters.iter().map(|it| it.bytes).collect())
        });
        let variables = module.variables().map(|(name, bytes)| (name.to_owned(), bytes));
        Symbols { variables: variables.collect(), kernels: kernels.collect() }
    }
}
