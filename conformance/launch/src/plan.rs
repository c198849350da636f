//! A launch that has been checked, and that any device can carry out.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use warpcall_ptx::{Entry, Launch};
use warpcall_server::Builder;
use warpcall_wire::Permission;
use warpcall_world::{Host, OsFiles};

use crate::binding::{NamedBuffer, bind};
use crate::signature::Signature;
use crate::value::{Allocator, Clients, Placed, Values};
use crate::{Error, Image};

const HOST_KERNELS_MAX: usize = 256;
/// What any GPU gives a block without being asked.
const DYNAMIC_SHARED_BYTES: u32 = 48 << 10;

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
}

/// A kernel with its shape, its arguments and its server's grants. Clones share the arguments.
#[derive(Clone)]
pub struct Plan {
    pub(crate) image: Image,
    pub(crate) entry: Entry,
    pub(crate) name: String,
    pub(crate) hosts: Arc<[Signature]>,
    /// With no arguments yet.
    pub(crate) shape: Launch,
    values: Arc<Values>,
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

impl Plan {
    /// Checks `request` against `image`, and reads its input files. It changes no file.
    pub fn new(image: Image, request: &Request) -> Result<Self, Error> {
        if request.host_kernels.len() > HOST_KERNELS_MAX {
            return Err(Error(format!("there can be {HOST_KERNELS_MAX} host kernels at most")));
        }
        let hosts =
            request.host_kernels.iter().map(|name| Signature::find(&image, Some(name), &[]));
        let hosts: Vec<_> = hosts.collect::<Result<_, _>>()?;
        let signature = Signature::find(&image, request.kernel.as_deref(), &hosts)?;
        hosts.iter().try_for_each(|host| host.check_takes_the_same_as(&signature))?;
        let values = prepare_values(&signature, &image, request)?;

        let Signature { entry, name, .. } = signature;
        let block = request.block.or(entry.block_required).unwrap_or([1; 3]);
        let mut shape = Launch::new(request.grid.unwrap_or([1; 3]), block);
        shape.dynamic_shared_bytes =
            request.dynamic_shared_bytes.unwrap_or(usual_dynamic_shared_bytes(&entry));
        let mut trial = shape.clone();
        trial.arguments = entry.parameters.iter().map(|it| vec![0; it.bytes]).collect();
        entry.check(&trial).map_err(Error::new)?;

        let (folders, permissions) = (request.folders.clone(), request.permissions.clone());
        let (hosts, values) = (hosts.into(), values.into());
        let plan = Self { image, entry, name, hosts, shape, values, folders, permissions };
        if !plan.folders.is_empty() {
            plan.host()?;
        }
        Ok(plan)
    }

    /// Its kernel's name, as C++ spells it.
    pub fn kernel(&self) -> &str {
        &self.name
    }

    pub(crate) fn needs_server(&self) -> bool {
        self.values.has_client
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
        let (placed, mut arguments) = self.values.place(allocator, clients)?;
        let sizes = self.entry.parameters.iter().map(|parameter| parameter.bytes);
        // A struct's alignment may pad it.
        arguments.iter_mut().zip(sizes).for_each(|(bytes, size)| bytes.resize(size, 0));
        let mut launch = self.shape.clone();
        launch.arguments = arguments;
        Ok((placed, launch))
    }
}
