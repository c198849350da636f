//! A kernel that is not the suite's own includes the headers, and calls both protocols.

use std::sync::Arc;

use cudarc::driver::{LaunchConfig, PushKernelArg};
use cudarc::nvrtc::{CompileOptions, compile_ptx_with_opts};
use warpcall_cuda::{Gpu, GpuPorts, GpuRing, write_headers};
use warpcall_server::Server;
use warpcall_wire::ports::{PortLayout, Release};
use warpcall_wire::ring::RingLayout;
use warpcall_world::{CapturedStreams, Host, OsThreads, Output};

const KERNEL: &str = r#"
#include <warpcall/ports.cuh>
#include <warpcall/ring.cuh>
using namespace warpcall;

// Each thread reads its own byte of a file through the ring, and prints it through a port.
extern "C" __global__ void letters(ring::Client ring, ports::Client ports) {
  const i32 thread = (blockIdx.x * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  ring.stage(8 * thread, "letters", 7);
  ring::Record read{};
  read.opcode = ring::READ;
  read.name[0] = 8 * thread;
  read.name[1] = 8 * thread + 7;
  read.offset = read.data[0] = thread;
  read.count = 1;
  char letter = '?';
  if (ring.call(read).status == ring::COMPLETE) ring.fetch(thread, &letter, 1);

  ports::Port port = ports::Port::open(ports, ports.libc_opcode(5));
  port.send_stream(&letter, 1);
  port.recv();
  port.close();
}
"#;

#[test]
#[ignore = "needs a GPU and NVRTC"]
#[allow(unsafe_code)]
fn a_users_kernel_reads_a_file_and_prints() {
    let folder = tempfile::tempdir().unwrap();
    let letters: Vec<u8> = (0..105).map(|index| b'a' + index % 26).collect();
    std::fs::write(folder.path().join("letters"), &letters).unwrap();
    write_headers(folder.path()).unwrap();
    let include_paths = vec![folder.path().display().to_string()];
    let options = CompileOptions { include_paths, arch: Some("compute_75"), ..Default::default() };
    let ptx = compile_ptx_with_opts(KERNEL, options).unwrap();

    let gpu = Gpu::open(0).unwrap();
    let kernel = gpu.stream().context().load_module(ptx).unwrap().load_function("letters").unwrap();
    let ring_layout = RingLayout::new(16).unwrap();
    let port_layout = PortLayout::new(Release::Llvm22, 2, 32).unwrap();
    let mut ring = GpuRing::new(&gpu, ring_layout, 1024, 1024).unwrap();
    let mut ports = GpuPorts::new(&gpu, port_layout).unwrap();
    let shape = LaunchConfig { grid_dim: (3, 1, 1), block_dim: (7, 5, 1), shared_mem_bytes: 0 };
    let launch = |ring: &GpuRing, ports: &GpuPorts| {
        // SAFETY: the arguments match the kernel's, and freeing their memory waits for it.
        unsafe {
            gpu.stream()
                .launch_builder(&kernel)
                .arg(&ring.client())
                .arg(&ports.client())
                .launch(shape)
        }
        .unwrap();
    };

    // The small ring lets a warp's lanes out in twos and threes, which then meet at the ports. How
    // they meet differs from one launch to the next.
    for _ in 0..50 {
        let streams = Arc::new(CapturedStreams::default());
        let host = Host::os(folder.path()).unwrap().with_streams(streams.clone());
        let server = Server::builder(host, Arc::new(OsThreads))
            .ring(ring_layout, ring.memory())
            .ports(port_layout, ports.region())
            .start()
            .unwrap();
        launch(&ring, &ports);
        gpu.stream().synchronize().unwrap();
        server.shutdown();

        let sorted = |mut bytes: Vec<u8>| (bytes.sort_unstable(), bytes).1;
        let expected = letters.iter().flat_map(|&letter| [letter, b'\n']).collect();
        assert_eq!(sorted(streams.written(Output::Stdout)), sorted(expected));
        ring.reset().and(ports.reset()).unwrap();
    }

    // With no server the kernel waits on the ring, until that is dropped.
    launch(&ring, &ports);
    std::thread::sleep(std::time::Duration::from_millis(50));
    assert!(!gpu.is_idle().unwrap());
    drop(ring);
    gpu.stream().synchronize().unwrap();
}
