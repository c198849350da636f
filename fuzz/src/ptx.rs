//! Any text as PTX. It is refused with a line and a cause, or else its kernels run for a while.

use warpcall_ptx::{Entry, Launch, Machine, Module};
use warpcall_sim::{Placement, SimMemory, Simulation};

const KERNELS_MAX: usize = 2;
const STEPS_MAX: u64 = 2000;
/// One whole warp, and part of another.
const BLOCK: [u32; 3] = [34, 1, 1];
const BUFFER_BYTES: usize = 1024;
/// How the simulator reports a panic that it has caught.
const PANIC_MARK: &str = "panicked";

/// Requires that nothing panics. What a kernel does wrong is its own affair.
pub fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let module = match Module::parse("input.ptx", &text) {
        Ok(module) => module,
        Err(error) => {
            let lines = 1..=text.split('\n').count();
            assert!(lines.contains(&(error.line as usize)) && !error.cause.is_empty(), "{error}");
            return;
        }
    };
    for entry in module.entries().iter().take(KERNELS_MAX) {
        let simulation = match input.len() % 2 {
            0 => Simulation::departing(Vec::new()),
            _ => Simulation::seeded(input.len() as u64),
        };
        let (module, entry) = (module.clone(), entry.clone());
        let report = simulation.steps_max(STEPS_MAX).run(move || launch(&module, &entry));
        // A finding quotes names from the input.
        if let Some(finding) = report.finding.filter(|_| !text.contains(PANIC_MARK)) {
            assert!(!finding.message.contains(PANIC_MARK), "{}", finding.message);
        }
    }
}

/// Every argument starts with as much of a buffer's address as it has room for.
fn launch(module: &Module, entry: &Entry) {
    let machine = Machine::new(|_| ());
    let buffer = SimMemory::zeroed("buffer", BUFFER_BYTES, Placement::Device);
    let address = machine.map(buffer).expect("the first allocation has room");
    let mut launch = Launch::new([2, 1, 1], entry.block_required.unwrap_or(BLOCK));
    launch.dynamic_shared_bytes = BUFFER_BYTES as u32;
    for parameter in &entry.parameters {
        let mut argument = address.to_le_bytes().to_vec();
        argument.resize(parameter.bytes, 0);
        launch.arguments.push(argument);
    }
    if let Ok(kernel) = machine.load(module).and_then(|it| it.launch(&entry.name, &launch)) {
        kernel.wait();
    }
}
