//! A case's files, and the ways in which they can be awkward.

use std::ffi::c_int;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io, ptr};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use warpcall_cufile_abi::Code;
use warpcall_cufile_abi::types::{FileDescription, Handle};
use warpcall_storage::{BLOCK_BYTES, Descriptor, Error};
use warpcall_world::{Metadata, os_file};

use super::Rig;
use super::gate::Gate;
use crate::program::Bench;
use crate::{Device, Rule};

/// An open file, which may have been registered.
#[derive(Clone)]
pub(crate) struct File {
    pub(super) name: String,
    /// The case's own way to the bytes, which the library never sees.
    witness: Arc<fs::File>,
    pub(crate) descriptor: Arc<OwnedFd>,
    number: c_int,
    pub(crate) handle: usize,
}

impl File {
    pub(crate) fn pointer(&self) -> Handle {
        ptr::without_provenance_mut(self.handle)
    }

    pub(crate) fn description(&self) -> FileDescription {
        FileDescription::of(self.number)
    }

    /// Up to `length` bytes at `offset`, by way of `std::fs`.
    pub(crate) fn range(&self, offset: u64, length: usize) -> Vec<u8> {
        let size = self.witness.metadata().map_or(0, |metadata| metadata.len());
        let mut bytes = vec![0; size.saturating_sub(offset).min(length as u64) as usize];
        self.witness.read_exact_at(&mut bytes, offset).map_or(Vec::new(), |()| bytes)
    }

    pub(crate) fn contents(&self) -> Vec<u8> {
        self.range(0, usize::MAX)
    }
}

/// What our library meets behind one descriptor.
#[derive(Clone)]
pub(super) struct Quirks {
    descriptor: std::sync::Weak<OwnedFd>,
    /// The simulator plays `O_DIRECT` itself, so that a run does not depend on the file system.
    plays_direct: bool,
    gate: Option<Gate>,
    size_limit: u64,
    flaw: Option<(u64, Flaw)>,
}

/// What a read meets at one byte of a file. Those that start after it are as usual.
#[derive(Clone, Copy)]
pub(crate) enum Flaw {
    /// The end, as if the file grew just afterwards.
    End,
    /// `EIO`.
    Unreadable,
}

impl Quirks {
    pub(super) fn descriptor(&self, bench: &Bench) -> Result<Descriptor, Error> {
        let descriptor = self.descriptor.upgrade().ok_or(Error::InvalidValue)?;
        let quirky = |inner, is_direct| {
            Box::new(Quirky { inner, is_direct, quirks: self.clone(), bench: bench.clone() }) as _
        };
        let mut file =
            Descriptor::of(descriptor.as_fd())?.wrapped(|inner| quirky(bench.adopt(inner), false));
        if self.plays_direct {
            file = file
                .with_direct(quirky(bench.adopt(os_file(descriptor.try_clone()?.into())), true));
        }
        Ok(file)
    }
}

struct Quirky {
    inner: Box<dyn warpcall_world::File>,
    is_direct: bool,
    quirks: Quirks,
    bench: Bench,
}

impl Quirky {
    fn admit(&self, bytes: &[u8], offset: u64) {
        let numbers = [bytes.as_ptr().addr(), bytes.len(), offset as usize];
        if self.is_direct && !numbers.iter().all(|number| number.is_multiple_of(BLOCK_BYTES)) {
            let call = format!("{} bytes at {offset}", bytes.len());
            self.bench.fail(Rule::Range, format_args!("O_DIRECT is asked for {call}, unaligned"));
        }
        self.quirks.gate.iter().for_each(Gate::pass);
    }
}

impl warpcall_world::File for Quirky {
    fn read_at(&self, into: &mut [u8], offset: u64) -> io::Result<usize> {
        self.admit(into, offset);
        let range = offset..offset + into.len() as u64;
        match self.quirks.flaw.filter(|(at, _)| range.contains(at)) {
            Some((at, _)) if at > offset => {
                self.inner.read_at(&mut into[..(at - offset) as usize], offset)
            }
            Some((_, Flaw::End)) => Ok(0),
            Some((_, Flaw::Unreadable)) => Err(Errno::IO.into()),
            None => self.inner.read_at(into, offset),
        }
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        self.admit(bytes, offset);
        match self.quirks.size_limit.saturating_sub(offset).min(bytes.len() as u64) {
            0 => Err(Errno::FBIG.into()),
            room => self.inner.write_at(&bytes[..room as usize], offset),
        }
    }

    fn append(&self, bytes: &[u8], gap: u64) -> io::Result<usize> {
        self.inner.append(bytes, gap)
    }

    fn size(&self) -> io::Result<u64> {
        self.inner.size()
    }

    fn metadata(&self) -> io::Result<Metadata> {
        self.inner.metadata()
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        self.inner.set_size(size)
    }

    fn sync(&self) -> io::Result<()> {
        self.inner.sync()
    }
}

impl Rig {
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder().join(name)
    }

    /// Makes a file, and opens it with `flags`.
    #[track_caller]
    pub(crate) fn create(&self, name: &str, contents: &[u8], flags: OFlags) -> File {
        self.must("making a file", fs::write(self.path(name), contents));
        self.open(name, flags)
    }

    /// Where the file system refuses `O_DIRECT`, the file is opened without it.
    #[track_caller]
    pub(crate) fn open(&self, name: &str, flags: OFlags) -> File {
        let plays_direct = flags.contains(OFlags::DIRECT) && self.venue() == Device::Sim;
        let open =
            |flags| rustix::fs::open(self.path(name), flags | OFlags::CLOEXEC, Mode::empty());
        let real = if plays_direct { Err(Errno::INVAL) } else { open(flags) };
        let descriptor = self.must("opening", real.or_else(|_| open(flags - OFlags::DIRECT)));
        let file =
            self.adopt_descriptor(name, descriptor, self.must("opening", open(OFlags::RDONLY)));
        self.change_quirks(&file, |quirks| quirks.plays_direct = plays_direct);
        file
    }

    /// A file that was opened some other way. `witness` must read the same bytes.
    pub(crate) fn adopt_descriptor(
        &self,
        name: &str,
        descriptor: OwnedFd,
        witness: OwnedFd,
    ) -> File {
        let (number, descriptor) = (descriptor.as_raw_fd(), Arc::new(descriptor));
        let weak = Arc::downgrade(&descriptor);
        let quirks = Quirks {
            descriptor: weak,
            plays_direct: false,
            gate: None,
            size_limit: u64::MAX,
            flaw: None,
        };
        let _earlier = self.table.entries().files.insert(number, quirks);
        File {
            name: name.to_owned(),
            witness: Arc::new(witness.into()),
            descriptor,
            number,
            handle: 0,
        }
    }

    fn change_quirks(&self, file: &File, change: impl FnOnce(&mut Quirks)) {
        if let Some(quirks) = self.table.entries().files.get_mut(&file.number) {
            change(quirks);
        }
    }

    /// Makes every transfer on a file that is yet to be registered wait at a gate. Nothing can hold
    /// another library's back, so for that the gate is open.
    pub(crate) fn stall(&self, file: &File) -> Gate {
        let gate = Gate::new(self);
        self.change_quirks(file, |quirks| quirks.gate = Some(gate.clone()));
        if !self.is_ours() {
            gate.open();
        }
        gate
    }

    /// Keeps a file that is yet to be registered from growing beyond `bytes`. For another library
    /// that is the limit of its whole process.
    #[track_caller]
    pub(crate) fn limit_size(&self, file: &File, bytes: u64) {
        self.change_quirks(file, |quirks| quirks.size_limit = bytes);
        if !self.is_ours() {
            // SAFETY: ignoring a signal installs no handler.
            unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
            let limit = Rlimit { current: Some(bytes), ..getrlimit(Resource::Fsize) };
            self.must("limiting the size of files", setrlimit(Resource::Fsize, limit));
        }
    }

    /// Plants a flaw in a file that is yet to be registered.
    pub(crate) fn spoil(&self, file: &File, at: usize, flaw: Flaw) {
        if !self.is_ours() {
            self.skip("a flaw cannot be planted in another library's files");
        }
        self.change_quirks(file, |quirks| quirks.flaw = Some((at as u64, flaw)));
    }

    /// Makes `file` the library's descriptor 0. Ours shares its process with other cases, and is
    /// only told so.
    #[track_caller]
    pub(crate) fn make_standard_input(&self, file: &mut File) {
        if !self.is_ours() {
            self.must("replacing standard input", rustix::stdio::dup2_stdin(&file.descriptor));
        }
        let files = &mut self.table.entries().files;
        files.insert(0, files[&file.number].clone());
        file.number = 0;
    }

    /// Whether the descriptor that the library was given is still open on the same file.
    pub(crate) fn is_intact(&self, file: &File) -> bool {
        let is_standard_input = file.number == 0 && !self.is_ours();
        let given =
            if is_standard_input { rustix::stdio::stdin() } else { file.descriptor.as_fd() };
        let inode =
            |descriptor| rustix::fs::fstat(descriptor).ok().map(|it| (it.st_dev, it.st_ino));
        inode(given) == inode(file.witness.as_fd())
    }

    pub(crate) fn register_file(&self, file: &mut File) -> Code {
        let (mut handle, description) = (file.pointer(), file.description());
        // SAFETY: both point to locals.
        let status = unsafe { self.library.register_file(&raw mut handle, &raw const description) };
        file.handle = handle.expose_provenance();
        // Closing it would let the next file have its number.
        self.table.entries().kept.push(file.descriptor.clone());
        status.code
    }

    #[track_caller]
    pub(crate) fn registered(&self, mut file: File) -> File {
        self.given("registering a file", self.register_file(&mut file));

        file
    }

    pub(crate) fn deregister_file(&self, file: &File) {
        // SAFETY: a handle may be stale.
        unsafe { self.library.deregister_file(file.pointer()) }
    }
}
