//! Reads from a cached file to device memory, on warpcall's storage and on another cuFile library.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;
use std::{ptr, thread};

use anyhow::{Context, anyhow, ensure};
use warpcall_cuda::cudarc::driver::result;
use warpcall_cuda::{Gpu, ProcessGpus};
use warpcall_cufile_abi::types::{FileDescription, Handle, IoEvent, IoParameters, Status};
use warpcall_cufile_abi::{Code, CuFile, Interface, Loaded, Process};
use warpcall_storage::Storage;
use warpcall_world::{DeviceError, Place, Stream};

use crate::{Row, Unit, alternate};

const MIB: usize = 1 << 20;
/// Larger than a processor's caches.
const FILE_BYTES: usize = 1024 * MIB;
const THREADS: usize = 8;
const BLOCK_BYTES: usize = 4096;
const BATCH_ENTRIES: usize = 128;
/// A prime, so that batches jump about the file and read no block twice.
const BLOCK_STRIDE: usize = 7919;

/// Reports two rows: blocking reads of 1 MiB from 8 threads, and batches of 128 reads of 4 KiB.
///
/// `peer_library` is loaded and run. The file, of 1 GiB, is made in `folder`, which should be on tmpfs.
pub fn compare(
    gpu: &Gpu,
    peer_library: &Path,
    folder: &Path,
    report: &mut dyn FnMut(Row),
) -> anyhow::Result<()> {
    // SAFETY: running this library is what the caller has asked for.
    let peer = unsafe { Loaded::open(peer_library.as_os_str()) }
        .map_err(|problem| anyhow!("cannot load {peer_library:?}: {problem}"))?;
    let ours = Interface::new(Arc::new(Storage::builder().build()), Arc::new(Program::default()));
    let scene = Scene::new(gpu, folder, FILE_BYTES)?;
    let (ours, peer) = (Reader::open(&ours, &scene)?, Reader::open(&peer, &scene)?);
    let peer_name = peer.name()?;

    let [own, other] = alternate([&mut || ours.large_reads(), &mut || peer.large_reads()])?;
    report(Row::new("storage/reads_of_1_mib", Unit::Bytes, own, (&peer_name, other)));
    let [own, other] = alternate([&mut || ours.batches(), &mut || peer.batches()])?;
    report(Row::new("storage/batches_of_4_kib", Unit::Calls, own, (&peer_name, other)));
    Ok(())
}

/// Pointers are looked up in the driver, as `libcufile.so.0` does.
#[derive(Default)]
struct Program(ProcessGpus);

impl Process for Program {
    unsafe fn locate(&self, address: u64) -> Result<Option<Place>, DeviceError> {
        // SAFETY: the contracts are the same.
        unsafe { self.0.locate(address) }
    }

    unsafe fn stream(&self, _: Handle) -> Result<Option<Arc<dyn Stream>>, DeviceError> {
        Ok(None)
    }
}

/// The file's words from byte `offset` on. No two are alike, and none is zero.
fn words_from(offset: usize) -> impl Iterator<Item = u64> {
    (offset as u64 / 8 + 1..).map(|index| index.wrapping_mul(0x9E37_79B9_7F4A_7C15))
}

/// Memory as `cudaMalloc` gives it, which is all that NVIDIA's guide allows.
struct Buffer {
    address: u64,
    size: usize,
}

impl Buffer {
    fn new(size: usize) -> anyhow::Result<Self> {
        // SAFETY: it is cleared before it is read.
        Ok(Self { address: unsafe { result::malloc_sync(size) }?, size })
    }

    fn pointer(&self) -> Handle {
        ptr::without_provenance_mut(self.address as usize)
    }

    fn clear(&self) -> anyhow::Result<()> {
        // SAFETY: the range is the allocation.
        unsafe { result::memset_d8_sync(self.address, 0, self.size) }?;
        Ok(result::ctx::synchronize()?)
    }

    /// Requires each piece to hold the bytes at the offset that `source` gives for its number.
    fn check(&self, piece_bytes: usize, source: impl Fn(usize) -> usize) -> anyhow::Result<()> {
        let mut words = vec![0u64; MIB / 8];
        for at in (0..self.size).step_by(MIB) {
            // SAFETY: the allocation is a whole number of MiB.
            unsafe { result::memcpy_dtoh_sync(&mut words, self.address + at as u64) }?;
            for (number, piece) in (at / piece_bytes..).zip(words.chunks(piece_bytes / 8)) {
                let expected = words_from(source(number)).take(piece.len());
                ensure!(piece.iter().copied().eq(expected), "read {number} brought wrong bytes");
            }
        }
        Ok(())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: it is freed once, and every reader borrows it.
        _ = unsafe { result::free_sync(self.address) };
    }
}

/// The file, and a buffer for each thread. Together those hold all of it, so every read is checked.
struct Scene<'a> {
    gpu: &'a Gpu,
    file: tempfile::NamedTempFile,
    file_bytes: usize,
    buffers: Vec<Buffer>,
}

impl<'a> Scene<'a> {
    fn new(gpu: &'a Gpu, folder: &Path, file_bytes: usize) -> anyhow::Result<Self> {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        let mut piece = vec![[0; 8]; MIB / 8];
        for offset in (0..file_bytes).step_by(MIB) {
            piece.iter_mut().zip(words_from(offset)).for_each(|(to, it)| *to = it.to_ne_bytes());
            file.write_all(piece.as_flattened()).context("cannot write the file")?;
        }
        gpu.stream().context().bind_to_thread()?;
        let buffers = (0..THREADS).map(|_| Buffer::new(file_bytes / THREADS));
        Ok(Self { gpu, file, file_bytes, buffers: buffers.collect::<Result<_, _>>()? })
    }

    /// Runs `work` on a thread for each buffer, which it is given with its number.
    fn in_threads(
        &self,
        work: impl Fn(usize, &Buffer) -> anyhow::Result<()> + Sync,
    ) -> anyhow::Result<()> {
        let work = &|number, buffer| {
            self.gpu.stream().context().bind_to_thread()?;
            work(number, buffer)
        };
        thread::scope(|scope| {
            let start = |(number, buffer)| scope.spawn(move || work(number, buffer));
            let threads = Vec::from_iter(self.buffers.iter().enumerate().map(start));
            threads.into_iter().try_for_each(|it| it.join().map_err(|_| anyhow!("it panicked"))?)
        })
    }
}

fn require(call: &str, status: Status) -> anyhow::Result<()> {
    ensure!(status.code == Code::SUCCESS, "{call} fails with {:?}", status.code);
    Ok(())
}

/// A library with which the scene is registered.
struct Reader<'a> {
    library: &'a dyn CuFile,
    scene: &'a Scene<'a>,
    descriptor: File,
    file: Handle,
    batch: Handle,
}

// SAFETY: cuFile lets any thread use a handle, and several at once.
unsafe impl Sync for Reader<'_> {}

impl<'a> Reader<'a> {
    fn open(library: &'a dyn CuFile, scene: &'a Scene) -> anyhow::Result<Self> {
        let descriptor = File::open(&scene.file)?;
        // SAFETY: it has no arguments.
        require("opening the driver", unsafe { library.driver_open() })?;
        let (file, batch) = (ptr::null_mut(), ptr::null_mut());
        let mut reader = Self { library, scene, descriptor, file, batch };
        let description = FileDescription::of(reader.descriptor.as_raw_fd());
        // SAFETY: the pointers are to locals, and to buffers that outlive their registrations.
        unsafe {
            let status = library.register_file(&raw mut reader.file, &raw const description);
            require("registering the file, which NVIDIA's library wants on tmpfs,", status)?;
            for buffer in &scene.buffers {
                let status = library.register_buffer(buffer.pointer(), buffer.size, 0);
                require("registering a buffer", status)?;
            }
            let status = library.create_batch(&raw mut reader.batch, BATCH_ENTRIES as u32);
            require("making a batch", status)?;
        }
        Ok(reader)
    }

    fn name(&self) -> anyhow::Result<String> {
        let mut version = 0;
        // SAFETY: it points to a local.
        require("asking for the version", unsafe { self.library.version(&raw mut version) })?;
        Ok(format!("libcufile {}.{}", version / 1000, version % 1000 / 10))
    }

    /// Bytes a second. The threads take the file's pieces in turn.
    fn large_reads(&self) -> anyhow::Result<f64> {
        let source = |thread, number| (number * THREADS + thread) * MIB;
        self.scene.buffers.iter().try_for_each(Buffer::clear)?;
        let started = Instant::now();
        self.scene.in_threads(|thread, buffer| {
            (0..buffer.size / MIB).try_for_each(|number| {
                let (at, skip) = (source(thread, number) as i64, (number * MIB) as i64);
                // SAFETY: the range lies in this thread's own buffer.
                let count =
                    unsafe { self.library.read(self.file, buffer.pointer(), MIB, at, skip) };
                ensure!(count == MIB as isize, "a read at {at} gives {count}");
                Ok(())
            })
        })?;
        let seconds = started.elapsed().as_secs_f64();
        self.scene.in_threads(|thread, buffer| buffer.check(MIB, |it| source(thread, it)))?;
        Ok(self.scene.file_bytes as f64 / seconds)
    }

    /// Reads a second. One batch at a time, they fill a buffer with blocks from all over the file.
    fn batches(&self) -> anyhow::Result<f64> {
        let (buffer, blocks) = (&self.scene.buffers[0], self.scene.file_bytes / BLOCK_BYTES);
        let source = |number| number * BLOCK_STRIDE % blocks * BLOCK_BYTES;
        let entry = |number: usize| IoParameters {
            mode: IoParameters::BATCH,
            base: buffer.pointer(),
            file_offset: source(number) as i64,
            buffer_offset: (number * BLOCK_BYTES) as i64,
            size: BLOCK_BYTES,
            file: self.file,
            opcode: IoParameters::READ,
            cookie: ptr::without_provenance_mut(number % BATCH_ENTRIES),
        };
        buffer.clear()?;
        let (reads, started) = (buffer.size / BLOCK_BYTES, Instant::now());
        for first in (0..reads).step_by(BATCH_ENTRIES) {
            self.complete(&mut std::array::from_fn(|index| entry(first + index)))?;
        }
        let seconds = started.elapsed().as_secs_f64();
        buffer.check(BLOCK_BYTES, source)?;
        Ok(reads as f64 / seconds)
    }

    /// Submits `entries`, whose cookies are their positions, and requires a full event for each.
    fn complete(&self, entries: &mut [IoParameters; BATCH_ENTRIES]) -> anyhow::Result<()> {
        let (mut left, mut has_ended) = (BATCH_ENTRIES as u32, [false; BATCH_ENTRIES]);
        // SAFETY: the array has that many entries, whose ranges lie in a buffer.
        require("submitting", unsafe {
            self.library.submit(self.batch, left, entries.as_mut_ptr(), 0)
        })?;
        let mut events = [IoEvent { cookie: ptr::null_mut(), status: 0, result: 0 }; BATCH_ENTRIES];
        while left > 0 {
            let (mut count, into) = (left, events.as_mut_ptr());
            // SAFETY: the array has room for that many.
            require("collecting", unsafe {
                self.library.collect(self.batch, left, &raw mut count, into, ptr::null())
            })?;
            for event in &events[..count as usize] {
                let is_full = (event.status, event.result) == (IoEvent::COMPLETE, BLOCK_BYTES as _);
                let is_new = has_ended.get(event.cookie.addr()) == Some(&false);
                ensure!(is_full && is_new, "an entry ends as {event:?}");
                has_ended[event.cookie.addr()] = true;
            }
            left -= count;
        }
        Ok(())
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        // SAFETY: each handle is live, and the pointers are only keys.
        unsafe {
            if !self.batch.is_null() {
                self.library.destroy_batch(self.batch);
            }
            for buffer in &self.scene.buffers {
                self.library.deregister_buffer(buffer.pointer());
            }
            if !self.file.is_null() {
                self.library.deregister_file(self.file);
            }
            self.library.driver_close();
        }
    }
}
