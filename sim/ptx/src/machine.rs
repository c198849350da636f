//! A simulated GPU's memory, the modules on it, and their launches.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use warpcall_sim::{
    Grid, Kernel, Listing, Origin, Placement, Processor, SimMemory, launch_processors_as,
};

use warpcall_world::Memory;

use crate::address::{Allocations, Use};
use crate::code::{Callee, Extent};
use crate::module::{Program, Variable};
use crate::origin::demangled;
use crate::shortcut::{Shortcut, is_long_stretch};
use crate::thread::{Identity, Rehearsals, Thread};
use crate::{Entry, Launch, LaunchError, Module};

/// What cooperative groups' grid barrier is given.
const WORKSPACE_BYTES: usize = 64;

type Print = Box<dyn Fn(&[u8])>;

/// What all threads on one GPU share.
pub(crate) struct Device {
    pub(crate) allocations: RefCell<Allocations>,
    pub(crate) print: Print,
    pub(crate) instructions: Cell<u64>,
    pub(crate) heap_bytes: Cell<usize>,
    /// What the live threads' registers and stacks take.
    pub(crate) thread_bytes: Cell<usize>,
    #[allow(clippy::vec_box, reason = "the boxes are what is used again")]
    pub(crate) spare_threads: RefCell<Vec<Box<Thread>>>,
    launches: Cell<u64>,
}

/// What all threads of one launch share.
pub(crate) struct Context {
    pub(crate) device: Rc<Device>,
    pub(crate) program: Arc<Program>,
    /// The program's, one load nearer.
    pub(crate) shortcuts: Arc<[Shortcut]>,
    pub(crate) listing: Listing,
    pub(crate) variables: Rc<[(u64, SimMemory)]>,
    pub(crate) entry: Entry,
    pub(crate) launch: Launch,
    pub(crate) is_on_host: bool,
    pub(crate) starts_with_long_stretch: bool,
    pub(crate) rehearsals: RefCell<Rehearsals>,
    pub(crate) number: u64,
    pub(crate) workspace: u64,
    /// The arguments end to end, and where each lies.
    pub(crate) arguments: Vec<u8>,
    pub(crate) argument_extents: Vec<Extent>,
}

/// The address space of a simulated GPU. Make it inside a run, and let it end with the run.
#[derive(Clone)]
pub struct Machine(Rc<Device>);

impl Machine {
    /// A GPU whose `printf` calls `print`, once for each call. That happens within a thread's step,
    /// so `print` must not use anything simulated.
    pub fn new(print: impl Fn(&[u8]) + 'static) -> Self {
        Self(Rc::new(Device {
            allocations: RefCell::default(),
            print: Box::new(print),
            instructions: Cell::new(0),
            heap_bytes: Cell::new(0),
            thread_bytes: Cell::new(0),
            spare_threads: RefCell::default(),
            launches: Cell::new(0),
        }))
    }

    /// Gives `memory` an address, far from every other allocation's.
    pub fn map(&self, memory: SimMemory) -> Result<u64, LaunchError> {
        self.place(memory, Use::Global)
    }

    /// Makes every later access of a kernel to `memory` a fault.
    pub fn unmap(&self, memory: SimMemory) {
        self.0.allocations.borrow_mut().unmap(memory);
    }

    /// The allocation that holds the `length` bytes from `address`, and where in it they start.
    pub fn locate(&self, address: u64, length: usize) -> Option<(SimMemory, usize)> {
        let (allocation, offset) = self.0.allocations.borrow().find(address)?;
        let (memory, start) = (allocation.memory, usize::try_from(offset).ok()?);
        (start.checked_add(length)? <= memory.size()).then_some((memory, start))
    }

    fn place(&self, memory: SimMemory, used_as: Use) -> Result<u64, LaunchError> {
        self.0.allocations.borrow_mut().add(memory, used_as).ok_or_else(|| {
            let limits = "a million allocations of up to 16 MiB, and 1,024 of up to 16 GiB";
            LaunchError(format!("the simulated GPU has room for {limits}"))
        })
    }

    /// Allocates and initialises a module's variables.
    pub fn load(&self, module: &Module) -> Result<Loaded, LaunchError> {
        let program = module.0.clone();
        let allocate = |(index, variable): (usize, &Variable)| {
            let program = program.clone();
            let placement = if variable.is_managed { Placement::Pinned } else { Placement::Device };
            let memory = SimMemory::new(vec![0; variable.bytes], placement, move |at| {
                format!("byte {at} of `{}`", demangled(&program.variables[index].name))
            });
            let used_as = match variable.is_constant {
                true => Use::Constant,
                false if variable.is_literal() => Use::Literal,
                false => Use::Global,
            };
            Ok((self.place(memory, used_as)?, memory))
        };
        let variables: Rc<[_]> =
            program.variables.iter().enumerate().map(allocate).collect::<Result<_, _>>()?;
        for (variable, (_, memory)) in program.variables.iter().zip(&*variables) {
            for patch in &variable.initialiser {
                let base = patch.variable.map_or(0, |index| variables[index as usize].0);
                let value = base.wrapping_add(patch.value) >> (8 * patch.skipped_bytes);
                memory.poke(patch.at, &value.to_le_bytes()[..patch.bytes]);
            }
        }
        let described = program.clone();
        let listing = Listing::new(program.steps.len() as u32, move |index| {
            described.origins[index as usize].describe(&described.file, &described.sources)
        });
        let listing =
            listing.ok_or_else(|| LaunchError("too many modules are loaded".to_owned()))?;
        Ok(Loaded { machine: self.clone(), program, variables, listing })
    }

    /// How many instructions its threads have executed, all together.
    pub fn instructions(&self) -> u64 {
        self.0.instructions.get()
    }
}

/// A module on a [`Machine`].
pub struct Loaded {
    machine: Machine,
    program: Arc<Program>,
    variables: Rc<[(u64, SimMemory)]>,
    listing: Listing,
}

impl Loaded {
    /// The address and the memory of a global or constant variable.
    pub fn variable(&self, name: &str) -> Option<(u64, SimMemory)> {
        Some(self.variables[self.program.variables.iter().position(|it| it.name == name)?])
    }

    /// Its `__managed__` variables, which are as pinned memory is.
    pub fn managed(&self) -> impl Iterator<Item = SimMemory> {
        let all = self.program.variables.iter().zip(&*self.variables);
        all.filter_map(|(variable, &(_, memory))| variable.is_managed.then_some(memory))
    }

    /// Starts the entry of this name.
    pub fn launch(&self, entry: &str, launch: &Launch) -> Result<Kernel, LaunchError> {
        Ok(self.prepare(entry, launch)?.start(&Origin::Kernel(None)))
    }

    /// Starts it as one CPU thread, which reports call `name`. All its accesses and fences are at
    /// system scope, and it cannot touch device memory. It sees itself as thread 0 of block 0, and
    /// meets nobody at a barrier.
    pub fn run_on_host(
        &self,
        entry: &str,
        name: &str,
        arguments: &[Vec<u8>],
    ) -> Result<Kernel, LaunchError> {
        let launch = Launch { arguments: arguments.to_vec(), ..Launch::new([1; 3], [1; 3]) };
        let entry = Entry { block_required: None, ..self.entry(entry)?.clone() };
        Ok(self.prepare_entry(&entry, &launch, true)?.start(&Origin::Host(name.to_owned())))
    }

    /// [`launch`](Self::launch) in pieces, for a caller that wraps the threads or starts them later.
    pub fn prepare(&self, entry: &str, launch: &Launch) -> Result<Prepared, LaunchError> {
        self.prepare_entry(self.entry(entry)?, launch, false)
    }

    fn entry(&self, name: &str) -> Result<&Entry, LaunchError> {
        let found = self.program.entries.iter().find(|it| it.name == name);
        found.ok_or_else(|| LaunchError(format!("no kernel is called `{name}`")))
    }

    fn prepare_entry(
        &self,
        entry: &Entry,
        launch: &Launch,
        is_on_host: bool,
    ) -> Result<Prepared, LaunchError> {
        entry.check(launch)?;
        let (grid, device) = (launch.simulated_grid()?, self.machine.0.clone());
        let mut workspace = 0;
        if entry.is_cooperative {
            let name = "the grid's barrier";
            workspace =
                self.machine.map(SimMemory::zeroed(name, WORKSPACE_BYTES, Placement::Device))?;
        }
        let argument_extents = launch.arguments.iter().scan(0, |end, argument| {
            let bytes = argument.len() as u32;
            Some(Extent { start: std::mem::replace(end, *end + bytes), bytes })
        });
        device.launches.update(|launches| launches + 1);
        let context = Context {
            number: device.launches.get(),
            device,
            program: self.program.clone(),
            shortcuts: self.program.shortcuts.clone(),
            listing: self.listing,
            variables: self.variables.clone(),
            entry: entry.clone(),
            is_on_host,
            starts_with_long_stretch: matches!(&self.program.functions[entry.function],
                Callee::Kernel(body) if is_long_stretch(&self.program.shortcuts, body.start as usize)),
            rehearsals: RefCell::default(),
            workspace,
            arguments: launch.arguments.concat(),
            argument_extents: argument_extents.collect(),
            launch: launch.clone(),
        };
        Ok(Prepared { grid, context: Rc::new(context) })
    }
}

/// A launch that has been checked.
pub struct Prepared {
    /// Its shape.
    pub grid: Grid,
    context: Rc<Context>,
}

impl Prepared {
    /// Launches it.
    pub fn start(self, origin: &Origin) -> Kernel {
        launch_processors_as(origin, self.grid, move |block, thread| self.thread(block, thread))
    }

    /// One of its threads, by the block's number and its own within the block. Make each only once.
    pub fn thread(&self, block: u32, thread: u32) -> Box<dyn Processor> {
        Thread::new(self.context.clone(), Identity { block, thread })
    }
}
