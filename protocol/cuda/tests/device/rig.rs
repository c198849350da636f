//! A server in a folder of its own, and a way to launch the test kernels on either device.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tempfile::TempDir;
use warpcall_cuda::{Host, Permission, Release};
use warpcall_server::{Builder, Event, Summary, Survey};
use warpcall_world::{CapturedStreams, Output};

use crate::{cpu, gpu};

/// A kernel that takes longer is stopped, and fails its test.
pub const PATIENCE: Duration = Duration::from_secs(30);

pub const SOURCE: &str = concat!(
    include_str!("kernels/prelude.cu"),
    include_str!("kernels/ring.cu"),
    include_str!("kernels/libc.cu"),
    include_str!("kernels/lz4.cu"),
);

#[derive(Clone, Copy, PartialEq)]
pub enum Device {
    Cpu,
    Gpu,
}

/// Blocks, and threads in each.
#[derive(Clone, Copy)]
pub struct Shape(pub u32, pub u32);

impl Shape {
    pub const ONE: Self = Self(1, 1);
    pub const WARP: Self = Self(1, 32);

    pub fn threads(self) -> u32 {
        self.0 * self.1
    }
}

impl Device {
    /// Many threads. On a GPU, each block ends in a warp that is not full.
    pub fn crowd(self) -> Shape {
        match self {
            Self::Cpu => Shape(6, 1),
            Self::Gpu => Shape(3, 77),
        }
    }
}

pub struct Setup {
    pub slots: u32,
    pub release: Release,
    pub is_packed: bool,
    pub allowed: &'static [Permission],
    pub input: &'static [u8],
    pub configure: fn(Builder) -> Builder,
}

impl Setup {
    pub const PORTS: u32 = 16;
    pub const RING_HEAP_BYTES: usize = 4 << 20;
    pub const DEVICE_HEAP_BYTES: usize = 4 << 20;

    pub fn allowing(allowed: &'static [Permission]) -> Self {
        Self { allowed, ..Self::default() }
    }
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            slots: 1024,
            release: Release::Llvm23,
            is_packed: false,
            allowed: &[],
            input: b"",
            configure: |server| server,
        }
    }
}

/// A server that is attached to one of the devices.
pub trait Attached {
    /// Runs a kernel, and again while it asks for that. Returns the line of a failed `CHECK`, or 0.
    fn run(&self, kernel: &str, shape: Shape, data: &mut [u8]) -> u32;
    fn status(&self) -> Survey;
    fn reset(&mut self);
    fn finish(self: Box<Self>) -> Summary;
}

pub struct Rig {
    attached: Box<dyn Attached>,
    streams: Arc<CapturedStreams>,
    events: Arc<Mutex<Vec<Event>>>,
    folder: TempDir,
}

impl Rig {
    pub fn new(device: Device, setup: Setup) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let streams = Arc::new(CapturedStreams::with_input(setup.input.to_vec()));
        let host = Host::os(folder.path()).unwrap().with_streams(streams.clone());
        let events = Arc::new(Mutex::new(Vec::new()));
        let heard = events.clone();
        let configure = |server: Builder| {
            let server = setup.allowed.iter().copied().fold(server, Builder::allow);
            (setup.configure)(server).on_event(move |event| heard.lock().unwrap().push(event))
        };
        let attached: Box<dyn Attached> = match device {
            Device::Cpu => Box::new(cpu::OnCpu::new(host, &setup, configure)),
            Device::Gpu => Box::new(gpu::OnGpu::new(host, &setup, configure)),
        };
        Self { attached, streams, events, folder }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn run(&self, kernel: &str, shape: Shape) {
        self.run_with(kernel, shape, &mut [0]);
    }

    pub fn run_with(&self, kernel: &str, shape: Shape, data: &mut [u8]) {
        if let Some(line) = self.attached.run(kernel, shape, data).checked_sub(1) {
            let check = SOURCE.lines().nth(line as usize).unwrap_or_default().trim();
            panic!("{kernel} failed `{check}`, after the events {:?}", self.events());
        }
    }

    pub fn written(&self, output: Output) -> String {
        String::from_utf8(self.streams.written(output)).unwrap()
    }

    pub fn events(&self) -> Vec<Event> {
        self.events.lock().unwrap().clone()
    }

    pub fn status(&self) -> Survey {
        self.attached.status()
    }

    pub fn reset(&mut self) {
        self.attached.reset();
    }

    pub fn finish(self) -> Summary {
        self.attached.finish()
    }
}

pub fn bytes_of(words: &[u32]) -> impl Iterator<Item = u8> {
    words.iter().flat_map(|word| word.to_le_bytes())
}

pub fn word(data: &[u8], index: usize) -> u32 {
    u32::from_le_bytes(data.as_chunks().0[index])
}
