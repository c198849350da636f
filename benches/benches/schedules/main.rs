//! Schedules a second: of whole conformance cases, and of the engine beside shuttle.
//!
//! For the comparison both run the same client and the same server. shuttle's atomics are
//! sequentially consistent and it looks for no races, so it does less in each schedule.

mod shuttle_world;

use std::hint::black_box;
use std::num::{NonZeroU64, NonZeroUsize};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use shuttle_world::{ShuttleMemory, ShuttleThreads};
use warpcall_server::Server;
use warpcall_sim::{Grid, Placement, SimMemory, SimThreads, Simulation, launch};
use warpcall_suite::{Runner, builtin_cases, select};
use warpcall_wire::ports::{Packet, PortClient, PortLayout, Release, opcodes};
use warpcall_world::{Host, Lane, LaneMask, Memory, Round, Threads, run_warp};

const CALLS: u64 = 4;

fn layout(clients: u32) -> PortLayout {
    PortLayout::new(Release::Llvm23, clients, 1).expect("the layout is legal")
}

/// A server and its client, on one port for each of `clients`.
fn connect(
    clients: u32,
    host: Host,
    threads: impl Threads + 'static,
    allocate: impl Fn(usize, Placement) -> Arc<dyn Memory>,
) -> (Server, Arc<PortClient>) {
    let layout = layout(clients);
    let region = allocate(layout.region_bytes(), Placement::Pinned);
    let client =
        PortClient::new(layout, region.clone(), allocate(layout.lock_bytes(), Placement::Device));
    let server = Server::builder(host, Arc::new(threads)).workers(0).ports(layout, region).start();
    (server.expect("the server starts"), Arc::new(client.expect("the memory fits")))
}

async fn increments(client: Arc<PortClient>, lane: impl Lane) {
    let opcode = opcodes::TEST_INCREMENT.number.in_release(Release::Llvm23).expect("23 has it");
    for value in 0..CALLS {
        let mut port = client.open_as(&lane, LaneMask::only(0), opcode).await;
        port.send(&Packet::of(value)).await;
        assert_eq!(port.recv().await.word(0), value + 1);
        port.close().await;
    }
}

fn in_the_simulator(clients: u32, host: Host, seed: u64) {
    let report = Simulation::seeded(seed).resident_blocks(clients).run(move || {
        let allocate =
            |size, placement| Arc::new(SimMemory::zeroed("memory", size, placement)) as _;
        let (server, client) = connect(clients, host, SimThreads, allocate);
        launch(Grid::new(clients, 1), move |lane| increments(client.clone(), lane)).wait();
        server.shutdown();
    });
    assert_eq!(report.finding, None);
}

fn under_shuttle(clients: u32, host: Host) {
    let (server, client) =
        connect(clients, host, ShuttleThreads, |size, _| Arc::new(ShuttleMemory::new(size)));
    let spawn = |warp| {
        let client = client.clone();
        let between_rounds = |round| {
            if round == Round::Waiting {
                shuttle::thread::yield_now();
            }
            ControlFlow::Continue(())
        };
        shuttle::thread::spawn(move || {
            run_warp(
                warp,
                LaneMask::only(0),
                |lane| increments(client.clone(), lane),
                between_rounds,
            )
        })
    };
    for warp in (0..clients).map(spawn).collect::<Vec<_>>() {
        assert_eq!(warp.join().expect("no client panics"), Ok(LaneMask::EMPTY));
    }
    server.shutdown();
}

fn engine(criterion: &mut Criterion) {
    let host = Host::os(env!("CARGO_TARGET_TMPDIR")).expect("cargo makes this folder");
    let mut group = criterion.benchmark_group("engine");
    group.throughput(Throughput::Elements(1));
    for clients in [2, 64] {
        group.bench_function(BenchmarkId::new("warpcall", clients), |bencher| {
            let mut seeds = 0..;
            bencher.iter(|| in_the_simulator(clients, host.clone(), seeds.next().unwrap_or(0)));
        });
        // One runner for all iterations, so that shuttle pools its stacks too.
        group.bench_function(BenchmarkId::new("shuttle", clients), |bencher| {
            bencher.iter_custom(|schedules| {
                let (host, started) = (host.clone(), Instant::now());
                shuttle::check_random(
                    move || under_shuttle(clients, host.clone()),
                    schedules as usize,
                );
                started.elapsed()
            });
        });
    }
}

/// On one core, with the temporary folder, the checkers and the golden file.
fn cases(criterion: &mut Criterion) {
    const SEEDS: NonZeroU64 = NonZeroU64::new(30).unwrap();
    let mut group = criterion.benchmark_group("case");
    group.throughput(Throughput::Elements(SEEDS.get())).sample_size(20);
    for name in [
        "ports/test_increment/one_lane",
        "ports/test_stream/uneven_lanes",
        "ring/tickets/wrap_at_slot_count",
        "ring/read/block_stream_progress",
    ] {
        let case = select(builtin_cases(), &[name]).expect("the case exists");
        let runner = Runner::new().jobs(NonZeroUsize::MIN).seeds(SEEDS);
        group.bench_function(name, |bencher| {
            bencher.iter(|| assert!(black_box(runner.run(&case)).expect("it runs").passed()));
        });
    }
}

criterion_group!(benches, engine, cases);
criterion_main!(benches);
