//! A launch that has been checked, and that any device can carry out.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use warpcall_cuda::{PortClientArgument, RingClientArgument};
use warpcall_ptx::{Entry, Launch};
use warpcall_server::Builder;
use warpcall_sim::Placement;
use warpcall_wire::Permission;
use warpcall_world::{Host, OsFiles};

use crate::argument::{Argument, BUFFER_BYTES_MAX};
use crate::binding::{Given, bind};
use crate::signature::{Client, Signature};
use crate::{Error, Image, Outputs, input, output};

const ALL_BUFFERS_BYTES_MAX: u64 = 4 << 30;
/// What any GPU gives a block without being asked.
const DYNAMIC_SHARED_BYTES: u32 = 48 << 10;

/// What a user asks for.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Request {
    /// The kernel's name, mangled or not. An image with one kernel needs none.
    pub kernel: Option<String>,
    /// One block by default.
    pub grid: Option<[u32; 3]>,
    /// One thread by default, or what the kernel demands.
    pub block: Option<[u32; 3]>,
    /// 48 KiB by default, if the kernel has any.
    pub dynamic_shared_bytes: Option<u32>,
    /// As `--arg` spells them.
    pub arguments: Vec<OsString>,
    /// What follows the image's path in an `argv`, which comes after the other arguments.
    pub command_line: Option<Vec<OsString>>,
    /// The folders that the server may use besides the working one.
    pub folders: Vec<PathBuf>,
    /// What else it may do.
    pub permissions: Vec<Permission>,
}

/// Memory that a kernel is given the address of.
pub(crate) struct Buffer {
    /// What reports call it.
    pub(crate) name: String,
    pub(crate) placement: Placement,
    pub(crate) size: usize,
    /// Its first bytes. The rest are zero.
    pub(crate) start: Vec<u8>,
    output: Option<PathBuf>,
}

impl Buffer {
    fn zeroed(name: String, size: usize) -> Self {
        Self { name, placement: Placement::Device, size, start: Vec::new(), output: None }
    }

    fn holding(name: String, start: Vec<u8>) -> Self {
        let size = start.len();
        Self { start, ..Self::zeroed(name, size) }
    }

    fn of_text(name: String, text: &[u8]) -> Self {
        Self::holding(name, [text, b"\0"].concat())
    }
}

enum Value {
    Bytes(Vec<u8>),
    Address(Buffer),
    /// The address of a table of these buffers' addresses, which ends in a null.
    Table(Vec<Buffer>),
    Client(Client),
}

impl Value {
    fn prepare(index: usize, Given { label, argument }: Given) -> Result<Self, Error> {
        let name = format!("parameter {index}'s buffer ({label})");
        Ok(match argument {
            Argument::Integer(bytes) | Argument::Float(bytes) | Argument::Bytes(bytes) => {
                Self::Bytes(bytes)
            }
            Argument::Zeroed(size) => Self::Address(Buffer::zeroed(name, size)),
            Argument::Pinned(size) => {
                Self::Address(Buffer { placement: Placement::Pinned, ..Buffer::zeroed(name, size) })
            }
            Argument::Input(path) => {
                Self::Address(Buffer::holding(name, input::read(&path, BUFFER_BYTES_MAX)?))
            }
            Argument::Output(path, size) => {
                Self::Address(Buffer { output: Some(path), ..Buffer::zeroed(name, size) })
            }
            Argument::Text(text) => Self::Address(Buffer::of_text(name, &text)),
            Argument::Texts(texts) => {
                let word = |(at, text): (_, &Vec<u8>)| Buffer::of_text(format!("argv[{at}]"), text);
                Self::Table(texts.iter().enumerate().map(word).collect())
            }
            Argument::Client(client) => Self::Client(client),
        })
    }
}

fn prepare_values(bound: Vec<Given>) -> Result<Vec<Value>, Error> {
    let (mut values, mut total_bytes, mut targets) = (Vec::new(), 0, BTreeSet::new());
    for (index, given) in bound.into_iter().enumerate() {
        let value = Value::prepare(index, given)?;
        if let Value::Address(buffer) = &value {
            total_bytes += buffer.size as u64;
            if total_bytes > ALL_BUFFERS_BYTES_MAX {
                let limit = ALL_BUFFERS_BYTES_MAX >> 30;
                return Err(Error(format!("the buffers are over the limit of {limit} GiB in all")));
            }
            if let Some(path) = &buffer.output
                && output::check(path)?.is_some_and(|target| !targets.insert(target))
            {
                return Err(Error(format!("two buffers would be written to {}", path.display())));
            }
        }
        values.push(value);
    }
    Ok(values)
}

/// A device's memory.
pub(crate) trait Allocator {
    type Allocation;

    /// Allocates and fills `buffer`, and gives its address.
    fn allocate(&mut self, buffer: &Buffer) -> Result<(u64, Self::Allocation), Error>;

    /// The first `size` bytes of an allocation that no kernel is using.
    fn read(&self, allocation: &Self::Allocation, size: usize) -> Result<Vec<u8>, Error>;
}

/// A plan whose buffers are on a device.
pub(crate) struct Placed<A: Allocator> {
    pub(crate) launch: Launch,
    allocator: A,
    /// Each with its size, and its file if it is an output.
    allocations: Vec<(A::Allocation, usize, Option<PathBuf>)>,
}

impl<A: Allocator> Placed<A> {
    fn address_of(&mut self, buffer: &Buffer) -> Result<Vec<u8>, Error> {
        let (address, allocation) = self.allocator.allocate(buffer)?;
        self.allocations.push((allocation, buffer.size, buffer.output.clone()));
        Ok(address.to_le_bytes().into())
    }

    pub(crate) fn outputs(&self) -> Result<Outputs, Error> {
        let outputs = self.allocations.iter().filter_map(|(allocation, size, path)| {
            let path = path.clone()?;
            Some(self.allocator.read(allocation, *size).map(|bytes| (path, bytes)))
        });
        outputs.collect::<Result<_, _>>().map(Outputs)
    }
}

/// A kernel with its shape, its arguments and its server's grants. Clones share the arguments.
#[derive(Clone)]
pub struct Plan {
    pub(crate) image: Image,
    pub(crate) entry: Entry,
    /// With no arguments yet.
    pub(crate) shape: Launch,
    values: Arc<[Value]>,
    folders: Vec<PathBuf>,
    permissions: Vec<Permission>,
}

impl Plan {
    /// Checks `request` against `image`, and reads its input files. It changes no file.
    pub fn new(image: Image, request: &Request) -> Result<Self, Error> {
        let signature = Signature::find(&image, request.kernel.as_deref())?;
        let words = request.command_line.as_deref();
        let bound = bind(&signature, &request.arguments, &image.path, words)
            .map_err(|problem| signature.refuse(problem))?;
        let values = prepare_values(bound).map_err(|problem| signature.refuse(problem))?;

        let entry = signature.entry;
        let block = request.block.or(entry.block_required).unwrap_or([1; 3]);
        let mut shape = Launch::new(request.grid.unwrap_or([1; 3]), block);
        let usual_bytes = if entry.has_dynamic_shared { DYNAMIC_SHARED_BYTES } else { 0 };
        shape.dynamic_shared_bytes = request.dynamic_shared_bytes.unwrap_or(usual_bytes);
        let mut trial = shape.clone();
        trial.arguments = entry.parameters.iter().map(|it| vec![0; it.bytes]).collect();
        entry.check(&trial).map_err(Error::new)?;

        let (folders, permissions) = (request.folders.clone(), request.permissions.clone());
        let plan = Self { image, entry, shape, values: values.into(), folders, permissions };
        if !plan.folders.is_empty() {
            plan.host()?;
        }
        Ok(plan)
    }

    pub(crate) fn needs_server(&self) -> bool {
        self.values.iter().any(|value| matches!(value, Value::Client(_)))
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

    /// Allocates the buffers, and makes each parameter's bytes.
    pub(crate) fn place<A: Allocator>(
        &self,
        allocator: A,
        (ring, ports): (RingClientArgument, PortClientArgument),
    ) -> Result<Placed<A>, Error> {
        let mut placed = Placed { launch: self.shape.clone(), allocator, allocations: Vec::new() };
        for value in self.values.iter() {
            let bytes = match value {
                Value::Bytes(bytes) => bytes.clone(),
                Value::Address(buffer) => placed.address_of(buffer)?,
                Value::Table(buffers) => {
                    let addresses = buffers.iter().map(|buffer| placed.address_of(buffer));
                    let mut table = addresses.collect::<Result<Vec<_>, _>>()?.concat();
                    table.extend(0_u64.to_le_bytes());
                    placed.address_of(&Buffer::holding("argv".to_owned(), table))?
                }
                Value::Client(Client::Ring) => ring.to_bytes(),
                Value::Client(Client::Ports) => ports.to_bytes(),
            };
            placed.launch.arguments.push(bytes);
        }
        Ok(placed)
    }
}
