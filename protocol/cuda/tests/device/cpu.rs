//! The test kernels on CPU threads, built by the C++ compiler from the same headers.

#![allow(unsafe_code)]

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::NonNull;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, LazyLock};
use std::{env, fs, thread};

use libloading::Library;
use warpcall_cuda::{
    Host, PortAddresses, PortClientArgument, RingAddresses, RingClientArgument, write_headers,
};
use warpcall_server::{Builder, Server, Summary, Survey};
use warpcall_wire::ports::PortLayout;
use warpcall_wire::ring::{RingLayout, RingMemory};
use warpcall_world::{Memory, Order, OsThreads, Scope, SharedMemory};

use crate::rig::{Attached, PATIENCE, SOURCE, Setup, Shape};

/// Builds `source`, which may include the headers, into a shared library in `folder`.
pub fn build_library(source: &str, folder: &Path) -> PathBuf {
    write_headers(folder).unwrap();
    fs::write(folder.join("warpcall/ptx.cuh"), include_str!("kernels/cpu_ptx.cuh")).unwrap();
    fs::write(folder.join("source.cpp"), source).unwrap();
    let compiler = env::var_os("CXX").unwrap_or_else(|| "c++".into());
    let output = Command::new(&compiler)
        .args(["-std=c++17", "-O1", "-shared", "-fPIC", "-I.", "source.cpp", "-o", "library.so"])
        .current_dir(folder)
        .output()
        .unwrap_or_else(|error| panic!("cannot start {compiler:?}; install g++: {error}"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    folder.join("library.so")
}

static KERNELS: LazyLock<Library> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    // SAFETY: the library has no initialisers.
    unsafe { Library::new(build_library(SOURCE, folder.path())) }.unwrap()
});

/// Zeroed memory, and its address for the kernels.
#[derive(Clone)]
struct Region(Arc<SharedMemory>, u64);

impl Region {
    fn new(bytes: usize) -> Self {
        let mut owner = vec![0_u128; bytes.div_ceil(16)];
        let base = NonNull::new(owner.as_mut_ptr().cast::<u8>()).unwrap();
        // SAFETY: the vector holds that many bytes, and is not used again until it is dropped.
        let memory = unsafe { SharedMemory::from_raw(base, bytes, owner) };
        Self(Arc::new(memory), base.as_ptr().expose_provenance() as u64)
    }

    fn raise(&self) {
        warpcall_cuda::set_stop_word(&*self.0, true);
    }
}

type Kernel = unsafe extern "C" fn();
type RunThread =
    unsafe extern "C" fn(Kernel, &RingClientArgument, &PortClientArgument, u64, u64, u32, u32);

pub struct OnCpu {
    server: Server,
    ring: RingClientArgument,
    ports: PortClientArgument,
    laps: Region,
    stop: Region,
    _kept: [Region; 2],
}

impl OnCpu {
    pub fn new(host: Host, setup: &Setup, configure: impl FnOnce(Builder) -> Builder) -> Self {
        let ring_layout = RingLayout::new(setup.slots).unwrap();
        let port_layout = PortLayout::new(setup.release, Setup::PORTS, 1).unwrap();
        let port_layout = if setup.is_packed { port_layout.packed() } else { port_layout };
        let [ring, up, down, laps, ports, locks, heap, stop] = [
            ring_layout.ring_bytes(),
            Setup::RING_HEAP_BYTES,
            Setup::RING_HEAP_BYTES,
            ring_layout.lap_bytes(),
            port_layout.region_bytes(),
            port_layout.lock_bytes(),
            Setup::DEVICE_HEAP_BYTES,
            warpcall_cuda::STOP_BYTES,
        ]
        .map(Region::new);
        let ring_addresses =
            RingAddresses { ring: ring.1, up: up.1, down: down.1, laps: laps.1, stop: stop.1 };
        let port_addresses = PortAddresses { region: ports.1, locks: locks.1, stop: stop.1 };
        let heap_bytes = Setup::RING_HEAP_BYTES;
        let on_exit = stop.clone();
        Self {
            ring: RingClientArgument::new(ring_layout, ring_addresses, heap_bytes, heap_bytes),
            ports: PortClientArgument::new(port_layout, port_addresses),
            server: configure(Server::builder(host, Arc::new(OsThreads)))
                .ring(ring_layout, RingMemory { ring: ring.0, up: up.0, down: down.0 })
                .ports(port_layout, ports.0)
                .device_heap(heap.1, Setup::DEVICE_HEAP_BYTES as u64)
                .watch_exit(move |_| on_exit.raise())
                .start()
                .unwrap(),
            laps,
            stop,
            _kept: [locks, heap],
        }
    }

    fn launch(&self, name: &str, threads: u32, failed_line: u64, data: u64) {
        // SAFETY: the prelude gives `run_thread` this type, and a kernel is only passed back to it.
        let (run_thread, kernel) = unsafe {
            (*KERNELS.get::<RunThread>("run_thread").unwrap(), *KERNELS.get(name).unwrap())
        };
        let (running, ended) = mpsc::channel::<()>();
        thread::scope(|scope| {
            for thread in 0..threads {
                let (running, ring, ports) = (running.clone(), &self.ring, &self.ports);
                scope.spawn(move || {
                    // SAFETY: the regions outlive the scope, and the kernel's test sized `data`.
                    unsafe { run_thread(kernel, ring, ports, failed_line, data, thread, threads) };
                    drop(running);
                });
            }
            drop(running);
            if ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
                let survey = self.server.status();
                self.stop.raise();
                panic!("{name} is stuck:\n{survey}");
            }
        });
    }
}

impl Attached for OnCpu {
    /// Each warp of `shape` is one thread.
    fn run(&self, name: &str, Shape(blocks, threads): Shape, data: &mut [u8]) -> u32 {
        let (failed_line, copy) = (Region::new(4), Region::new(data.len()));
        copy.0.write(0, data);
        let Ok(()) = self.server.rerun::<Infallible>(|| {
            self.launch(name, blocks * threads.div_ceil(32), failed_line.1, copy.1);
            Ok(())
        });
        copy.0.read(0, data);
        // Relaxed: the threads have been joined.
        failed_line.0.load(0, Order::Relaxed, Scope::System)
    }

    fn status(&self) -> Survey {
        self.server.status()
    }

    fn reset(&mut self) {
        self.server.reset();
        self.laps.0.write(0, &vec![0; self.laps.0.size()]);
    }

    fn finish(self: Box<Self>) -> Summary {
        self.server.shutdown()
    }
}
