//! What only `GpuServer` and the compiler do.

#![allow(unsafe_code)]

use std::thread;
use std::time::Duration;

use warpcall_cuda::cudarc::driver::{LaunchConfig, PushKernelArg};
use warpcall_cuda::{GpuError, GpuServer, HEADERS, Host, compile};

use crate::gpu::take_gpu;

const SLEEPER: &str = r#"
    #include <warpcall/ring_calls.cuh>
    extern "C" __global__ void sleeper(warpcall::ring::Client ring) {
      warpcall::ring::Io io = warpcall::ring::Io::for_thread(ring);
      io.timeout(60000000).wait();
    }"#;

#[test]
fn a_missing_compiler_is_an_error_and_no_panic() {
    assert!(matches!(compile("", (7, 5)), Ok(_) | Err(GpuError::NoCompiler)));
}

#[test]
#[ignore = "needs NVRTC"]
fn each_header_compiles_alone() {
    for (name, _) in HEADERS {
        compile(&format!("#include <{name}>"), (7, 5)).unwrap_or_else(|error| panic!("{error}"));
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn every_kernel_compiles() {
    for source in [
        crate::rig::SOURCE,
        include_str!("../../examples/echo/kernel.cu"),
        include_str!("../../examples/grep/kernel.cu"),
        include_str!("../../examples/hello/kernel.cu"),
    ] {
        let ptx = compile(source, (7, 5)).unwrap_or_else(|error| panic!("{error}"));
        assert!(ptx.to_src().contains(".entry"));
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn a_compile_error_names_its_line() {
    let source = "#include <warpcall/libc.cuh>
        struct Point {};
        __global__ void bad(warpcall::ports::Client ports) { warpcall::libc::printf(ports, \"\", Point{}); }";
    let error = compile(source, (7, 5)).unwrap_err().to_string();
    assert!(error.contains("line 3") && error.contains("Point"), "{error}");
    assert!(matches!(compile("", (6, 1)), Err(GpuError::NoTarget(6, 1))));
}

#[test]
#[ignore = "needs a GPU and NVRTC"]
fn stopping_or_dropping_ends_a_kernel_on_any_stream() {
    let (gpu, _) = &*take_gpu();
    let sleeper = gpu.compile(SLEEPER).unwrap().load_function("sleeper").unwrap();
    let other = warpcall_cuda::Gpu::from_stream(gpu.stream().context().new_stream().unwrap());
    let other = other.unwrap();
    for drops in [false, true] {
        let mut server = GpuServer::builder(gpu, Host::os(".").unwrap()).start().unwrap();
        let shape = LaunchConfig::for_num_elems(2048);
        let shape = LaunchConfig { block_dim: (64, 1, 1), ..shape };
        // SAFETY: the argument is the kernel's one parameter.
        unsafe { other.stream().launch_builder(&sleeper).arg(server.ring()).launch(shape) }
            .unwrap();
        thread::sleep(Duration::from_millis(100));
        assert!(!other.is_idle().unwrap());
        if drops {
            drop(server);
            assert!(other.is_idle().unwrap());
        } else {
            server.stop();
            assert!(matches!(server.reset(), Err(GpuError::Stopped)));
            assert_eq!(server.finish().unwrap().exit_code, None);
        }
    }
}

#[test]
#[ignore = "needs a GPU and NVRTC"]
fn impossible_sizes_are_errors() {
    let (gpu, _) = &*take_gpu();
    let builder = || GpuServer::builder(gpu, Host::os(".").unwrap());
    assert!(matches!(builder().ring_slots(3).start(), Err(GpuError::Layout(_))));
    assert!(matches!(builder().port_count(0).start(), Err(GpuError::Layout(_))));
    assert!(matches!(builder().device_heap(1 << 50).start(), Err(GpuError::Driver(_))));
    assert!(builder().device_heap(0).ring_heaps(0, 0).start().is_ok());
}
