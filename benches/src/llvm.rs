//! LLVM's own servers and clients, from a folder that `cargo xtask bench --build-peers` has filled.

#![allow(unsafe_code)]

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use anyhow::{Context, ensure};
use libloading::Library;
use warpcall_wire::ports::{PortLayout, Release};
use warpcall_world::{Memory, SharedMemory};

/// As many as LLVM's loaders have.
pub const LLVM_PORTS: u32 = 4096;

type Serve = unsafe extern "C" fn(*mut u8, u32, u32, *const AtomicBool);

/// One release's server.
pub struct LlvmServer {
    release: Release,
    library: Library,
}

struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        // Relaxed: joining the thread orders everything else.
        self.0.store(true, Ordering::Relaxed);
    }
}

impl LlvmServer {
    /// Loads `llvmNN.so`.
    pub fn load(peers: &Path, release: Release) -> anyhow::Result<Self> {
        let path = std::path::absolute(peers.join(format!("llvm{}.so", release.version())))?;
        // SAFETY: whoever names the folder vouches for what is in it.
        let library =
            unsafe { Library::new(&path) }.with_context(|| format!("cannot load {path:?}"))?;
        Ok(Self { release, library })
    }

    /// Its layout, with as many ports as its loaders have.
    pub fn layout(&self, lanes: u32) -> anyhow::Result<PortLayout> {
        Ok(PortLayout::new(self.release, LLVM_PORTS, lanes)?)
    }

    /// Serves `region`, which must be zeroed, on a thread of its own for as long as `work` runs.
    pub fn serving<T>(
        &self,
        layout: PortLayout,
        region: &SharedMemory,
        work: impl FnOnce() -> T,
    ) -> anyhow::Result<T> {
        ensure!(layout.release() == self.release && region.size() >= layout.region_bytes());
        // SAFETY: `peers/server.cpp` defines it with this signature.
        let serve = *unsafe { self.library.get::<Serve>(b"serve") }?;
        let stop = AtomicBool::new(false);
        Ok(thread::scope(|scope| {
            // SAFETY: the region has the layout's size, and both it and the flag outlive the thread.
            scope.spawn(|| unsafe {
                serve(region.base().as_ptr(), layout.ports(), layout.lanes(), &stop)
            });
            let _stop = StopOnDrop(&stop);
            work()
        }))
    }
}
