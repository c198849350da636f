//! A launch that has been checked, and that any device can carry out.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use warpcall_cuda::Attachment;
use warpcall_ptx::{Entry, Launch};
use warpcall_server::Builder;
use warpcall_wire::Permission;
use warpcall_wire::ports::Release;
use warpcall_world::{Host, OsFiles};

use crate::binding::{NamedBuffer, bind};
use crate::image::Code;
use crate::llvm::{self, Loader};
use crate::signature::{Client, Signature};
use crate::target::{Interruption, Target};
use crate::value::{Allocator, Clients, Placed, Values};
use crate::{Ending, Error, Image, Outputs};

const HOST_KERNELS_MAX: usize = 256;
/// What any GPU gives a block without being asked.
const DYNAMIC_SHARED_BYTES: u32 = 48 << 10;
/// Every `malloc` of release 19 is a MALLOC, so its programs need more than the headers' users.
const LLVM_HEAP_BYTES: usize = 256 << 20;
const HEAP_BYTES_MAX: usize = 4 << 30;

/// What a user asks for.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Request {
    /// The kernel's name, mangled or not. An image with one kernel besides the host's needs none.
    pub kernel: Option<String>,
    /// Other entries, each of which runs as one CPU thread with the same arguments. Only the
    /// simulator can run them.
    pub host_kernels: Vec<String>,
    /// One block by default.
    pub grid: Option<[u32; 3]>,
    /// One thread by default, or what the kernel demands.
    pub block: Option<[u32; 3]>,
    /// 48 KiB by default, if the kernel has any.
    pub dynamic_shared_bytes: Option<u32>,
    /// As `--buffer` spells them.
    pub buffers: Vec<OsString>,
    /// As `--arg` spells them.
    pub arguments: Vec<OsString>,
    /// What follows the image's path in an `argv`, which comes after the other arguments.
    pub command_line: Option<Vec<OsString>>,
    /// The folders that the server may use besides the working one.
    pub folders: Vec<PathBuf>,
    /// What else it may do.
    pub permissions: Vec<Permission>,
    /// How much device memory its MALLOC hands out.
    pub heap_bytes: Option<usize>,
    /// Whether the simulator holds LLVM's client to no more than what PTX promises.
    pub is_strict: bool,
}

/// The kernel that a user asked for, or the one that calls `main`.
#[derive(Clone)]
pub(crate) struct Chosen {
    pub(crate) symbol: String,
    name: String,
    pub(crate) is_cooperative: bool,
    parameter_bytes: Vec<usize>,
    pub(crate) hosts: Arc<[Signature]>,
    /// With no arguments yet.
    pub(crate) shape: Launch,
    values: Arc<Values>,
}

/// A kernel with its shape, its arguments and its server's grants. Clones share the arguments.
#[derive(Clone)]
pub struct Plan {
    pub(crate) image: Image,
    pub(crate) kernel: Chosen,
    loader: Option<Arc<Loader>>,
    pub(crate) attachment: Attachment,
    folders: Vec<PathBuf>,
    permissions: Vec<Permission>,
}

pub(crate) fn usual_dynamic_shared_bytes(entry: &Entry) -> u32 {
    if entry.has_dynamic_shared { DYNAMIC_SHARED_BYTES } else { 0 }
}

fn prepare_values(
    signature: &Signature,
    image: &Image,
    request: &Request,
) -> Result<Values, Error> {
    let mut values = Values::default();
    for spec in &request.buffers {
        let added = NamedBuffer::parse(spec).map_err(Error).and_then(|it| values.add_named(it));
        added.map_err(|cause| Error(format!("--buffer {}: {cause}", spec.display())))?;
    }
    let bound = bind(signature, &request.arguments, &image.path, request.command_line.as_deref());
    for given in bound.map_err(|problem| signature.refuse(problem))? {
        values.add_parameter(given).map_err(|problem| signature.refuse(problem))?;
    }
    Ok(values)
}

impl Chosen {
    fn kernel(image: &Image, request: &Request) -> Result<Self, Error> {
        if request.host_kernels.len() > HOST_KERNELS_MAX {
            return Err(Error(format!("there can be {HOST_KERNELS_MAX} host kernels at most")));
        }
        let hosts = request.host_kernels.iter().map(|name| Signature::find(image, Some(name), &[]));
        let hosts: Vec<_> = hosts.collect::<Result<_, _>>()?;
        let signature = Signature::find(image, request.kernel.as_deref(), &hosts)?;
        hosts.iter().try_for_each(|host| host.check_takes_the_same_as(&signature))?;
        let values = prepare_values(&signature, image, request)?;
        let Signature { entry, name, .. } = signature;
        Ok(Self {
            shape: shape_for(Some(&entry), request)?,
            is_cooperative: entry.is_cooperative,
            parameter_bytes: entry.parameters.iter().map(|it| it.bytes).collect(),
            symbol: entry.name,
            name,
            hosts: hosts.into(),
            values: values.into(),
        })
    }

    fn main(image: &Image, request: &Request) -> Result<Self, Error> {
        let given = [
            ("--arg", !request.arguments.is_empty()),
            ("--buffer", !request.buffers.is_empty()),
            ("--host-kernel", !request.host_kernels.is_empty()),
        ];
        if let Some((flag, _)) = given.into_iter().find(|(_, is_given)| *is_given) {
            return Err(Error(format!(
                "{} is a program, whose main takes its arguments after `--`. {flag} is for a kernel \
                 that --kernel names.",
                image.path.display()
            )));
        }
        let entry = match &image.code {
            Code::Ptx(ptx) => ptx.module.entries().iter().find(|it| it.name == llvm::START),
            Code::Cubin(_) => None,
        };
        Ok(Self {
            symbol: llvm::START.to_owned(),
            name: "main".to_owned(),
            is_cooperative: false,
            parameter_bytes: Vec::new(),
            hosts: Arc::default(),
            shape: shape_for(entry, request)?,
            values: Arc::default(),
        })
    }
}

/// Machine code has no `entry` to check against, and is left to the driver.
fn shape_for(entry: Option<&Entry>, request: &Request) -> Result<Launch, Error> {
    let block = request.block.or(entry.and_then(|it| it.block_required)).unwrap_or([1; 3]);
    let mut shape = Launch::new(request.grid.unwrap_or([1; 3]), block);
    let usual = entry.map_or(0, usual_dynamic_shared_bytes);
    shape.dynamic_shared_bytes = request.dynamic_shared_bytes.unwrap_or(usual);
    if let Some(entry) = entry {
        let mut trial = shape.clone();
        trial.arguments = entry.parameters.iter().map(|it| vec![0; it.bytes]).collect();
        entry.check(&trial).map_err(Error::new)?;
    }
    Ok(shape)
}

impl Plan {
    /// Checks `request` against `image`, and reads its input files. It changes no file.
    pub fn new(image: Image, request: &Request) -> Result<Self, Error> {
        let loader = Loader::new(&image, request)?.map(Arc::new);
        let runs_main = loader.as_ref().is_some_and(|it| it.runs_main);
        let kernel = if runs_main { Chosen::main } else { Chosen::kernel }(&image, request)?;
        let mut attachment = Attachment::default();
        if let Some(release) = loader.as_ref().and_then(|it| it.release) {
            if kernel.values.clients.contains(&Client::Ports) {
                let problem = "has both LLVM's client and warpcall's, which cannot share the ports";
                return Err(Error(format!("{} {problem}", image.path.display())));
            }
            (attachment.release, attachment.device_heap_bytes) = (release, LLVM_HEAP_BYTES);
        }
        attachment.device_heap_bytes = request.heap_bytes.unwrap_or(attachment.device_heap_bytes);
        if attachment.device_heap_bytes > HEAP_BYTES_MAX {
            return Err(Error(format!("the heap can have {} GiB at most", HEAP_BYTES_MAX >> 30)));
        }
        let (folders, permissions) = (request.folders.clone(), request.permissions.clone());
        let plan = Self { image, kernel, loader, attachment, folders, permissions };
        if !plan.folders.is_empty() {
            plan.host()?;
        }
        Ok(plan)
    }

    /// Its kernel's name, as C++ spells it.
    pub fn kernel(&self) -> &str {
        &self.kernel.name
    }

    /// The files that it was made from: the image, its sources and those of the buffers.
    pub fn inputs(&self) -> Vec<PathBuf> {
        [self.image.source_paths(), self.kernel.values.inputs.clone()].concat()
    }

    /// Whether it runs just one thread, with no host kernel or server for that to meet.
    pub fn is_solitary(&self) -> bool {
        let Chosen { shape, hosts, .. } = &self.kernel;
        [shape.grid, shape.block] == [[1; 3]; 2] && hosts.is_empty() && !self.needs_server()
    }

    /// That of LLVM's client, if the image has one.
    pub(crate) fn llvm_release(&self) -> Option<Release> {
        self.loader.as_ref()?.release
    }

    /// How it has ended, if some threads run on after an exit. In C that is an ordinary end.
    pub(crate) fn abandoned(&self, exit_code: i32) -> Ending {
        match self.loader.as_ref().is_some_and(|it| it.runs_main) {
            true => Ending::Ended { exit_code, outputs: Outputs(Vec::new()) },
            false => Ending::Abandoned { exit_code },
        }
    }

    pub(crate) fn needs_server(&self) -> bool {
        !self.kernel.values.clients.is_empty() || self.llvm_release().is_some()
    }

    /// This machine, as the server may use it.
    pub(crate) fn host(&self) -> Result<Host, Error> {
        let mut files = OsFiles::new(".")
            .map_err(|error| Error(format!("cannot open the working folder: {error}")))?;
        for folder in &self.folders {
            files = (files.grant(folder)).map_err(|error| {
                Error(format!("cannot open --dir {}: {error}", folder.display()))
            })?;
        }
        Ok(Host::new(files))
    }

    pub(crate) fn grant(&self, server: Builder) -> Builder {
        self.permissions.iter().copied().fold(server, Builder::allow)
    }

    /// Allocates the buffers, and completes the launch.
    pub(crate) fn place<A: Allocator>(
        &self,
        allocator: A,
        clients: Clients,
    ) -> Result<(Placed<A>, Launch), Error> {
        let Chosen { values, parameter_bytes, shape, .. } = &self.kernel;
        let (placed, mut arguments) = values.place(allocator, clients)?;
        // A struct's alignment may pad it.
        arguments.iter_mut().zip(parameter_bytes).for_each(|(bytes, &size)| bytes.resize(size, 0));
        let mut launch = shape.clone();
        launch.arguments = arguments;
        Ok((placed, launch))
    }

    /// Runs the kernel, and whatever LLVM's loader would run around it. Gives what `main` returned.
    pub(crate) fn carry_out(
        &self,
        target: &mut impl Target,
        (_, ports): Clients,
        launch: Launch,
    ) -> Result<i32, Interruption> {
        let Some(loader) = &self.loader else {
            return target.launch(&self.kernel.symbol, &launch).map(|()| 0);
        };
        let (_, layout) = self.attachment.layouts().map_err(Error::new)?;
        loader.run(target, &ports.to_llvm_object(layout), (&self.kernel.symbol, launch))
    }
}
