//! An image on the simulated GPU, and its kernels.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use warpcall_ptx::{Launch, Loaded, Prepared};

use super::{Buffer, Gpu, HostThread, Parameter, or_refuse};
use crate::Error;
use crate::Image;
use crate::image::Ptx;
use crate::plan::usual_dynamic_shared_bytes;
use crate::signature::Signature;

struct State {
    gpu: Gpu,
    image: Image,
    loaded: Loaded,
    has_code: Cell<bool>,
    /// How many times each entry has been launched.
    launches: RefCell<BTreeMap<String, u32>>,
}

/// An [`Image`] on one run's GPU. Clones are the same one.
#[derive(Clone)]
pub struct Module(Rc<State>);

impl Module {
    #[track_caller]
    pub(super) fn new(gpu: &Gpu, image: &Image) -> Self {
        let load = |ptx: &Ptx| gpu.0.machine.load(&ptx.module).map_err(Error::new);
        let loaded = or_refuse(image.ptx().and_then(load), "load the image");
        let (has_code, launches) = Default::default();
        Self(Rc::new(State { gpu: gpu.clone(), image: image.clone(), loaded, has_code, launches }))
    }

    /// Loads its code now, as `CUDA_MODULE_LOADING=EAGER` does at the start. That waits for all the
    /// work that has been enqueued.
    #[track_caller]
    pub fn preload(&self) {
        self.load_for("later");
    }

    #[track_caller]
    pub(super) fn load_for(&self, purpose: &str) {
        if !self.0.has_code.get() {
            for piece in self.0.gpu.work() {
                // Eager loading would not wait, so a program must not rely on this for order.
                piece.end.outlast(&format!(
                    "loads a module for {purpose}, and so waits for {}",
                    piece.what
                ));
            }
            self.0.has_code.set(true);
        }
    }

    /// The entry of this name, mangled or not.
    #[track_caller]
    pub fn kernel(&self, name: &str) -> Kernel {
        let signature =
            or_refuse(Signature::find(&self.0.image, Some(name), &[]), "find its kernel");
        let dynamic_shared_bytes = usual_dynamic_shared_bytes(&signature.entry);
        Kernel { module: self.clone(), signature: Rc::new(signature), dynamic_shared_bytes }
    }

    /// The `__device__` or `__constant__` variable that has this name in the PTX.
    #[track_caller]
    pub fn variable(&self, name: &str) -> Buffer {
        let found = self.0.loaded.variable(name).ok_or("the module has none of that name");
        let (address, memory) = or_refuse(found, &format!("find the variable `{name}`"));
        Buffer::whole(address, memory)
    }
}

fn bytes_of(arguments: &[&dyn Parameter]) -> Vec<Vec<u8>> {
    arguments.iter().map(|argument| argument.bytes()).collect()
}

/// An entry of a [`Module`].
#[derive(Clone)]
pub struct Kernel {
    pub(super) module: Module,
    signature: Rc<Signature>,
    dynamic_shared_bytes: u32,
}

impl Kernel {
    /// Sets each block's dynamic shared memory: 48 KiB by default, if the kernel has any.
    #[must_use]
    pub fn with_shared_bytes(self, dynamic_shared_bytes: u32) -> Self {
        Self { dynamic_shared_bytes, ..self }
    }

    /// Runs it as one CPU thread, as `--host-kernel` does.
    #[track_caller]
    pub fn spawn_on_host(&self, arguments: &[&dyn Parameter]) -> HostThread<()> {
        let Signature { entry, name, .. } = &*self.signature;
        let running = self.module.0.loaded.run_on_host(&entry.name, name, &bytes_of(arguments));
        let running =
            or_refuse(running.map_err(|it| self.signature.refuse(it)), "start a host thread");
        self.module.0.gpu.spawn(name, |_| running.wait())
    }

    /// A launch, and what reports call it.
    #[track_caller]
    pub(super) fn prepare(
        &self,
        grid: [u32; 3],
        block: [u32; 3],
        arguments: &[&dyn Parameter],
    ) -> (Prepared, String) {
        let Signature { entry, name, .. } = &*self.signature;
        let mut launch = Launch::new(grid, block);
        (launch.dynamic_shared_bytes, launch.arguments) =
            (self.dynamic_shared_bytes, bytes_of(arguments));
        let prepared = self.module.0.loaded.prepare(&entry.name, &launch);
        let prepared = or_refuse(prepared.map_err(|it| self.signature.refuse(it)), "launch");
        let mut launches = self.module.0.launches.borrow_mut();
        match *launches.entry(entry.name.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => (prepared, format!("`{name}`")),
            count => (prepared, format!("launch {count} of `{name}`")),
        }
    }
}
