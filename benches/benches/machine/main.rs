//! Thread-instructions a second in the PTX machine, with race detection on, and the memory that
//! 65,536 live threads take. The peer is the same result computed by a native loop.

use std::fs;
use std::hint::black_box;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use warpcall_ptx::{Launch, Machine, Module};
use warpcall_sim::{Placement, SimMemory, Simulation};

const SIDE: usize = 256;
const THREADS: usize = SIDE * SIDE;

type Native = fn(&[u32], &mut [u32]);

const KERNELS: [(&str, Native); 8] = [
    // It comes first, so that the process's peak memory is its own.
    ("mirror", |input, out| out.iter_mut().zip(input.iter().rev()).for_each(|(to, &it)| *to = it)),
    ("hash", |input, out| {
        let mix =
            |value: u32, round| (value ^ value >> 15).wrapping_mul(0x2C1B_3C6D).wrapping_add(round);
        out.iter_mut().zip(input).for_each(|(to, &it)| *to = (0..100).fold(it, mix));
    }),
    ("add", |input, out| out.iter_mut().zip(input).for_each(|(to, it)| *to = it.wrapping_mul(3))),
    ("multiply", square),
    ("multiply_tiled", square),
    ("sum_by_barriers", sum_blocks),
    ("sum_by_shuffles", sum_blocks),
    ("histogram", |input, out| input.iter().for_each(|&it| out[it as usize % SIDE] += 1)),
];

fn square(input: &[u32], out: &mut [u32]) {
    for (index, to) in out.iter_mut().enumerate() {
        let term =
            |k: usize| input[index / SIDE * SIDE + k].wrapping_mul(input[k * SIDE + index % SIDE]);
        *to = (0..SIDE).map(term).fold(0, u32::wrapping_add);
    }
}

fn sum_blocks(input: &[u32], out: &mut [u32]) {
    for (to, block) in out.iter_mut().zip(input.chunks(SIDE)) {
        *to = block.iter().copied().fold(0, u32::wrapping_add);
    }
}

fn bytes_of(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn natively(kernel: Native, input: &[u32]) -> Vec<u32> {
    let mut out = vec![0; THREADS];
    kernel(black_box(input), &mut out);
    out
}

/// Returns what the kernel left, and how many instructions that took.
fn simulate(
    module: &Module,
    kernel: &'static str,
    input: &[u32],
    seed: Option<u64>,
) -> (Vec<u8>, u64) {
    let (module, input) = (module.clone(), bytes_of(input));
    let simulation = seed.map_or_else(|| Simulation::departing(Vec::new()), Simulation::seeded);
    let report = simulation.resident_blocks(SIDE as u32).run(move || {
        let machine = Machine::new(|_| ());
        let input = SimMemory::new(input, Placement::Device, |at| format!("byte {at} of in"));
        let out = SimMemory::zeroed("out", 4 * THREADS, Placement::Device);
        let mut launch = Launch::new([SIDE as u32, 1, 1], [SIDE as u32, 1, 1]);
        for memory in [input, out] {
            launch.arguments.push(machine.map(memory).expect("there is room").to_le_bytes().into());
        }
        let loaded = machine.load(&module).expect("there is room");
        loaded.launch(kernel, &launch).expect("the launch is legal").wait();
        let mut left = vec![0; 4 * THREADS];
        out.peek(0, &mut left);
        (left, machine.instructions())
    });
    report.value.unwrap_or_else(|| panic!("{kernel}: {:?}", report.finding))
}

fn peak_memory() -> Option<String> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    Some(status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim().to_owned())
}

fn kernels(criterion: &mut Criterion) {
    let module = Module::parse("kernels.ptx", include_str!("kernels.ptx")).expect("nvcc made it");
    let input: Vec<u32> = (0..THREADS as u32).map(|it| it.wrapping_mul(0x9E37_79B9) >> 7).collect();
    for (name, native) in KERNELS {
        let (left, instructions) = simulate(&module, name, &input, None);
        assert!(left == bytes_of(&natively(native, &input)), "{name} is wrong");
        if let Some(peak) = peak_memory().filter(|_| name == "mirror") {
            println!("{THREADS} live threads: a peak of {peak}\n");
        }
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Elements(instructions)).sampling_mode(SamplingMode::Flat);
        group
            .sample_size(10)
            .warm_up_time(Duration::from_millis(200))
            .measurement_time(Duration::from_secs(2));
        group.bench_function("native", |bencher| bencher.iter(|| natively(native, &input)));
        group.bench_function("plain", |bencher| {
            bencher.iter(|| simulate(&module, name, &input, None))
        });
        let mut seeds = 0..;
        group.bench_function("seeded", |bencher| {
            bencher.iter(|| simulate(&module, name, &input, seeds.next()))
        });
        group.finish();
    }
}

criterion_group!(benches, kernels);
criterion_main!(benches);
