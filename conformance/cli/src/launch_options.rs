//! The options that `run` and `explore` share.

use std::ffi::OsString;
use std::num::NonZeroU32;
use std::path::PathBuf;

use warpcall_launch::{Compiler, Image, Plan, Request};
use warpcall_wire::Permission;

use crate::interrupt;
use crate::sources::Sources;

pub(crate) const ARGUMENT_HELP: &str = "\
Each --arg is for the next parameter:
  u32:7  i64:-1  u8:0xff  an integer, from u8 and i8 to u64 and i64
  f32:0.5  f64:1e-9       a float
  bytes:HEX               the bytes of a struct
  buf:BYTES               zeroed device memory, at most 1 GiB
  pinned:BYTES            zeroed host memory that the device can reach
  in:FILE                 device memory that holds the file
  out:FILE:BYTES          zeroed device memory, saved to the file once the kernel has ended
  str:TEXT                device memory that holds the text and a NUL
  struct:@flags,u32:4     a struct of these fields, laid out as in C
  @flags  @flags+16       an address in the buffer that --buffer flags=SPEC names
  pinned:struct:u32:1,@b  pinned:, or buf:, and then any of the above: memory that holds it
  ring  ports             a client of the server. These are filled in if they are left out";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum DeviceName {
    /// The simulator, which looks for races, hangs and faults
    Sim,
    /// The first NVIDIA GPU
    Cuda,
}

/// What is launched, on any device.
#[derive(clap::Args)]
pub(crate) struct LaunchOptions {
    /// A .ptx file, a .cu file if nvcc or NVRTC is installed, or a linked program of LLVM's libc
    pub(crate) image: PathBuf,
    /// The kernel's name, mangled or not, if the image has several
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Runs another kernel of the image as one CPU thread, with the same arguments
    #[arg(long, value_name = "NAME")]
    pub(crate) host_kernel: Vec<String>,
    /// How many blocks there are [default: 1]
    #[arg(long, value_name = "X[,Y,Z]", value_parser = dimensions)]
    grid: Option<[u32; 3]>,
    /// How many threads a block has [default: 1, or what the kernel demands]
    #[arg(long, value_name = "X[,Y,Z]", value_parser = dimensions)]
    block: Option<[u32; 3]>,
    /// A block's dynamic shared memory [default: 49152 if the kernel has any]
    #[arg(long, value_name = "BYTES")]
    shared: Option<u32>,
    /// A buffer that reports call NAME, and later specs @NAME: flags=pinned:64
    #[arg(long, value_name = "NAME=SPEC")]
    buffer: Vec<OsString>,
    /// The next parameter's value, as below
    #[arg(long, value_name = "SPEC")]
    arg: Vec<OsString>,
    /// Lets the server use another folder, whose files are then named by their absolute paths
    #[arg(long, value_name = "PATH")]
    dir: Vec<PathBuf>,
    /// Lets the server use sockets, commands, libraries, host-calls or host-memory
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    allow: Vec<Permission>,
    /// How much device memory the server's MALLOC hands out [default: 16 MiB, or 256 MiB for LLVM's libc]
    #[arg(long, value_name = "BYTES")]
    heap: Option<usize>,
    /// Also reports where LLVM's client relies on an order that hardware keeps and PTX does not promise
    #[arg(long)]
    pub(crate) strict: bool,
    /// Defines a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]", help_heading = "For a .cu file")]
    define: Vec<OsString>,
    /// Looks for headers in a folder
    #[arg(short = 'I', value_name = "DIR", help_heading = "For a .cu file")]
    include: Vec<OsString>,
    /// Gives the compiler any other flag, such as -arch=compute_90
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true, help_heading = "For a .cu file")]
    compiler_flag: Vec<OsString>,
    /// Given to a program's main, or to the parameters that are left, as (int argc, char** argv)
    #[arg(last = true)]
    args: Vec<OsString>,
}

fn dimensions(text: &str) -> Result<[u32; 3], &'static str> {
    const FORM: &str =
        "it should be one to three numbers from 1 to 4294967295, with commas between";
    let mut dimensions = [1; 3];
    for (index, part) in text.split(',').enumerate() {
        let number: NonZeroU32 = part.trim().parse().map_err(|_| FORM)?;
        *dimensions.get_mut(index).ok_or(FORM)? = number.get();
    }
    Ok(dimensions)
}

impl LaunchOptions {
    pub(crate) fn has_shape(&self) -> bool {
        self.grid.is_some() || self.block.is_some()
    }

    /// The first option that lets a run do more than read its own inputs, if there is one.
    pub(crate) fn first_grant(&self) -> Option<&'static str> {
        // nvcc hands its flags to a shell.
        let is_plain = |it: &u8| it.is_ascii_alphanumeric() || b"_=./+-".contains(it);
        let is_odd = |flag: &OsString| !flag.as_encoded_bytes().iter().all(is_plain);
        let grants = [
            ("--allow", !self.allow.is_empty()),
            ("--dir", !self.dir.is_empty()),
            ("--compiler-flag", !self.compiler_flag.is_empty()),
            (
                "a -D or -I with special characters",
                self.define.iter().chain(&self.include).any(is_odd),
            ),
        ];
        grants.into_iter().find_map(|(flag, is_given)| is_given.then_some(flag))
    }

    /// `words` is the whole command line.
    pub(crate) fn plan(
        &self,
        words: &[OsString],
        capability: Option<(i32, i32)>,
    ) -> anyhow::Result<(Plan, Sources)> {
        let mut compiler = Compiler::default();
        (compiler.capability, compiler.interrupt) = (capability, interrupt::flag());
        for (flag, values) in
            [("-D", &self.define), ("-I", &self.include), ("", &self.compiler_flag)]
        {
            let joined = |value: &OsString| OsString::from_iter([flag.as_ref(), value.as_os_str()]);
            compiler.flags.extend(values.iter().map(joined));
        }
        let mut request = Request::default();
        request.kernel.clone_from(&self.kernel);
        (request.grid, request.block) = (self.grid, self.block);
        request.dynamic_shared_bytes = self.shared;
        request.host_kernels.clone_from(&self.host_kernel);
        request.buffers.clone_from(&self.buffer);
        request.arguments.clone_from(&self.arg);
        // clap does not tell a bare `--`, which asks for an argv too, from none.
        request.command_line = words.iter().any(|word| word == "--").then(|| self.args.clone());
        (request.heap_bytes, request.is_strict) = (self.heap, self.strict);
        request.folders.clone_from(&self.dir);
        request.permissions.clone_from(&self.allow);
        let image = Image::load(&self.image, &compiler)?;
        let sources = Sources::of_image(image.source_paths());
        Ok((Plan::new(image, &request)?, sources))
    }
}
