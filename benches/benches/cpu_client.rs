//! One client on the CPU, against warpcall's server and against LLVM 19's. That one is left out
//! unless `WARPCALL_PEERS` names a folder from `cargo xtask bench --build-peers`.

use std::env;
use std::sync::Arc;
use std::time::{Duration, Instant};

use criterion::{Bencher, Criterion, Throughput, criterion_group, criterion_main};
use warpcall_benches::{CpuClient, LLVM_PORTS, LlvmServer};
use warpcall_server::Server;
use warpcall_wire::ports::{PortLayout, Release};
use warpcall_world::{Host, OsThreads, SharedMemory};

const STREAM_BYTES: usize = 64 << 10;

fn compare(
    criterion: &mut Criterion,
    name: &str,
    throughput: Throughput,
    work: impl Fn(&CpuClient, u64) -> bool,
) -> anyhow::Result<()> {
    let layout = PortLayout::new(Release::Llvm19, LLVM_PORTS, 1)?;
    let connect = || {
        let region = Arc::new(SharedMemory::zeroed(layout.region_bytes()));
        CpuClient::new(layout, region.clone()).map(|client| (region, client))
    };
    let time = |bencher: &mut Bencher, client: &CpuClient| {
        bencher.iter_custom(|calls| {
            let started = Instant::now();
            assert!(work(client, calls), "an answer is wrong");
            started.elapsed()
        });
    };
    let mut group = criterion.benchmark_group(name);
    group.throughput(throughput).sample_size(20).measurement_time(Duration::from_secs(2));
    group.warm_up_time(Duration::from_millis(300));

    let (region, client) = connect()?;
    let server =
        Server::builder(Host::os(".")?, Arc::new(OsThreads)).ports(layout, region).start()?;
    group.bench_function("warpcall", |bencher| time(bencher, &client));
    server.shutdown();

    if let Some(peers) = env::var_os("WARPCALL_PEERS") {
        let (region, client) = connect()?;
        LlvmServer::load(peers.as_ref(), layout.release())?.serving(layout, &region, || {
            _ = group.bench_function("llvm19", |bencher| time(bencher, &client))
        })?;
    }
    Ok(())
}

fn servers(criterion: &mut Criterion) {
    let bytes = Vec::from_iter((0..STREAM_BYTES).map(|at| (at % 251) as u8));
    let both_ways = Throughput::Bytes(2 * STREAM_BYTES as u64);
    compare(criterion, "round_trip", Throughput::Elements(1), |client, calls| {
        client.increment(0, calls)
    })
    .and_then(|()| {
        compare(criterion, "stream", both_ways, |client, calls| client.echo(&bytes, calls))
    })
    .expect("both servers start");
}

criterion_group!(benches, servers);
criterion_main!(benches);
