//! A launch's arguments, with their files read, and putting them on a device.

use std::collections::BTreeSet;
use std::path::PathBuf;

use warpcall_cuda::{PortClientArgument, RingClientArgument};
use warpcall_sim::Placement;

use crate::argument::{ADDRESS_BYTES, Argument, BUFFER_BYTES_MAX, Content, lay_out};
use crate::binding::{Given, NamedBuffer};
use crate::signature::Client;
use crate::{Error, Outputs, input, output};

const ALL_BUFFERS_BYTES_MAX: u64 = 4 << 30;

pub(crate) type Clients = (RingClientArgument, PortClientArgument);

/// Memory that a kernel is given the address of.
pub(crate) struct Buffer {
    /// What reports call it.
    pub(crate) name: String,
    pub(crate) placement: Placement,
    pub(crate) size: usize,
    /// Its first bytes. The rest are zero.
    start: Box<Value>,
    output: Option<PathBuf>,
}

enum Value {
    Bytes(Vec<u8>),
    Address(Buffer),
    /// A named buffer's index, and an offset.
    Within(usize, usize),
    /// Its size, and each field at its offset.
    Struct(usize, Vec<(usize, Value)>),
    Client(Client),
}

/// The named buffers, and then a value for each parameter.
#[derive(Default)]
pub(crate) struct Values {
    named: Vec<(String, Buffer)>,
    parameters: Vec<Value>,
    pub(crate) clients: Vec<Client>,
    total_bytes: u64,
    pub(crate) inputs: Vec<PathBuf>,
    outputs: BTreeSet<PathBuf>,
}

impl Values {
    pub(crate) fn add_named(&mut self, named: NamedBuffer) -> Result<(), Error> {
        let NamedBuffer { name, placement, content } = named;
        if self.named.iter().any(|(known, _)| *known == name) {
            return Err(Error(format!("two buffers are called {name}")));
        }
        let buffer = self.buffer(format!("`{name}`"), placement, content)?;
        self.named.push((name, buffer));
        Ok(())
    }

    pub(crate) fn add_parameter(&mut self, Given { label, argument }: Given) -> Result<(), Error> {
        let index = self.parameters.len();
        let name = match argument {
            Argument::Struct(_) => format!("parameter {index}"),
            _ => format!("parameter {index}'s buffer ({label})"),
        };
        let value = self.value(name, argument)?;
        self.parameters.push(value);
        Ok(())
    }

    /// `name` is that of the buffer, if `argument` is one.
    fn value(&mut self, name: String, argument: Argument) -> Result<Value, Error> {
        Ok(match argument {
            Argument::Integer(bytes) | Argument::Float(bytes) | Argument::Bytes(bytes) => {
                Value::Bytes(bytes)
            }
            Argument::Buffer(placement, content) => {
                Value::Address(self.buffer(name, placement, content)?)
            }
            Argument::Named(name, offset) => self.within(&name, offset)?,
            Argument::Struct(fields) => {
                self.structure(fields, |index| format!("the buffer in field {index} of {name}"))?
            }
            Argument::Texts(texts) => {
                let word = |text| Argument::Buffer(Placement::Device, Content::Text(text));
                let null = Argument::Integer(vec![0; ADDRESS_BYTES]);
                let words: Vec<_> = texts.into_iter().map(word).chain([null]).collect();
                let size = words.len() * ADDRESS_BYTES;
                let start = self.structure(words, |index| format!("argv[{index}]"))?.into();
                let (name, placement) = ("argv".to_owned(), Placement::Device);
                Value::Address(Buffer { name, placement, size, start, output: None })
            }
            Argument::Client(client) => {
                self.clients.push(client);
                Value::Client(client)
            }
        })
    }

    fn structure(
        &mut self,
        fields: Vec<Argument>,
        name: impl Fn(usize) -> String,
    ) -> Result<Value, Error> {
        let (offsets, (size, _)) = lay_out(fields.iter().map(Argument::shape));
        let values = fields.into_iter().enumerate().map(|(index, it)| self.value(name(index), it));
        let values: Vec<_> = values.collect::<Result<_, _>>()?;
        Ok(Value::Struct(size, offsets.into_iter().zip(values).collect()))
    }

    fn within(&self, name: &str, offset: usize) -> Result<Value, Error> {
        let Some(index) = self.named.iter().position(|(known, _)| known == name) else {
            let known: String = self.named.iter().map(|(known, _)| format!(" @{known}")).collect();
            let known =
                if known.is_empty() { known } else { format!(". So far there are:{known}") };
            return Err(Error(format!("@{name} needs an earlier --buffer {name}=SPEC{known}")));
        };
        match self.named[index].1.size {
            size if offset > size => {
                Err(Error(format!("@{name}+{offset} is beyond its {size} bytes")))
            }
            _ => Ok(Value::Within(index, offset)),
        }
    }

    fn buffer(
        &mut self,
        name: String,
        placement: Placement,
        content: Content,
    ) -> Result<Buffer, Error> {
        let holding = |bytes: Vec<u8>| (bytes.len(), Value::Bytes(bytes), None);
        let (size, start, output) = match content {
            Content::Zeroed(size) => (size, Value::Bytes(Vec::new()), None),
            Content::Output(path, size) => (size, Value::Bytes(Vec::new()), Some(path)),
            Content::Input(path) => {
                let bytes = input::read(&path, BUFFER_BYTES_MAX)?;
                self.inputs.push(path);
                holding(bytes)
            }
            Content::Text(text) => holding([&text[..], b"\0"].concat()),
            Content::Value(value) => {
                let is_struct = matches!(*value, Argument::Struct(_));
                let inner = if is_struct { name.clone() } else { format!("the buffer in {name}") };
                (value.shape().0, self.value(inner, *value)?, None)
            }
        };
        self.total_bytes += size as u64;
        if self.total_bytes > ALL_BUFFERS_BYTES_MAX {
            let limit = ALL_BUFFERS_BYTES_MAX >> 30;
            return Err(Error(format!("the buffers are over the limit of {limit} GiB in all")));
        }
        if let Some(path) = &output
            && output::check(path)?.is_some_and(|target| !self.outputs.insert(target))
        {
            return Err(Error(format!("two buffers would be written to {}", path.display())));
        }
        Ok(Buffer { name, placement, size, start: start.into(), output })
    }

    /// Allocates the buffers, and makes each parameter's bytes.
    pub(crate) fn place<A: Allocator>(
        &self,
        allocator: A,
        clients: Clients,
    ) -> Result<(Placed<A>, Vec<Vec<u8>>), Error> {
        let mut placed = Placed { allocator, clients, named: Vec::new(), allocations: Vec::new() };
        for (_, buffer) in &self.named {
            let address = placed.address_of(buffer)?;
            placed.named.push(address);
        }
        let arguments =
            self.parameters.iter().map(|it| placed.bytes_of(it)).collect::<Result<_, _>>()?;
        Ok((placed, arguments))
    }
}

/// A device's memory.
pub(crate) trait Allocator {
    type Allocation;

    /// Allocates `buffer`, whose first bytes are `start`, and gives its address.
    fn allocate(&mut self, buffer: &Buffer, start: &[u8])
    -> Result<(u64, Self::Allocation), Error>;

    /// The first `size` bytes of an allocation that no kernel is using.
    fn read(&self, allocation: &Self::Allocation, size: usize) -> Result<Vec<u8>, Error>;
}

/// Buffers that are on a device.
pub(crate) struct Placed<A: Allocator> {
    allocator: A,
    clients: Clients,
    named: Vec<u64>,
    /// Each with its size, and its file if it is an output.
    allocations: Vec<(A::Allocation, usize, Option<PathBuf>)>,
}

impl<A: Allocator> Placed<A> {
    fn address_of(&mut self, buffer: &Buffer) -> Result<u64, Error> {
        let (address, allocation) = match &*buffer.start {
            Value::Bytes(start) => self.allocator.allocate(buffer, start)?,
            value => {
                let start = self.bytes_of(value)?;
                self.allocator.allocate(buffer, &start)?
            }
        };
        self.allocations.push((allocation, buffer.size, buffer.output.clone()));
        Ok(address)
    }

    /// The address of one more buffer of device memory, which holds `bytes`.
    pub(crate) fn add(&mut self, name: &str, bytes: &[u8]) -> Result<u64, Error> {
        let (name, placement, size) = (name.to_owned(), Placement::Device, bytes.len());
        let start = Value::Bytes(bytes.to_vec()).into();
        self.address_of(&Buffer { name, placement, size, start, output: None })
    }

    fn bytes_of(&mut self, value: &Value) -> Result<Vec<u8>, Error> {
        Ok(match *value {
            Value::Bytes(ref bytes) => bytes.clone(),
            Value::Address(ref buffer) => self.address_of(buffer)?.to_le_bytes().into(),
            Value::Within(index, offset) => {
                (self.named[index] + offset as u64).to_le_bytes().into()
            }
            Value::Struct(size, ref fields) => {
                let mut bytes = Vec::new();
                for (offset, field) in fields {
                    bytes.resize(*offset, 0);
                    bytes.extend(self.bytes_of(field)?);
                }
                bytes.resize(size, 0);
                bytes
            }
            Value::Client(Client::Ring) => self.clients.0.to_bytes(),
            Value::Client(Client::Ports) => self.clients.1.to_bytes(),
        })
    }

    pub(crate) fn outputs(&self) -> Result<Outputs, Error> {
        let outputs = self.allocations.iter().filter_map(|(allocation, size, path)| {
            let path = path.clone()?;
            Some(self.allocator.read(allocation, *size).map(|bytes| (path, bytes)))
        });
        outputs.collect::<Result<_, _>>().map(Outputs)
    }
}
