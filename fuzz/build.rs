//! Builds the device headers for the CPU, under the `cxx` feature.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(fuzzing)");
    println!("cargo::rerun-if-changed=cxx");
    #[cfg(feature = "cxx")]
    build_device_code();
}

#[cfg(feature = "cxx")]
fn build_device_code() {
    use std::path::PathBuf;
    use std::{env, fs};

    const HEADERS: &str = "../protocol/cuda/include";
    const CPU_PTX: &str = "../protocol/cuda/tests/device/kernels/cpu_ptx.cuh";
    println!("cargo::rerun-if-changed={HEADERS}");
    println!("cargo::rerun-if-changed={CPU_PTX}");

    // This folder comes first on the include path, so its `ptx.cuh` hides the real one.
    let overrides = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::create_dir_all(overrides.join("warpcall")).expect("OUT_DIR is writable");
    fs::copy(CPU_PTX, overrides.join("warpcall/ptx.cuh")).expect("the device tests have it");

    let mut device = cc::Build::new();
    device.cpp(true).std("c++17").warnings(false).includes([overrides, HEADERS.into()]);
    // A trap needs no sanitizer runtime, which stable Rust would not link.
    device.flags(["-fsanitize=undefined", "-fsanitize-undefined-trap-on-error"]);
    if env::var_os("CARGO_CFG_FUZZING").is_some() {
        // Tracing comparisons as well would make each copied byte cost two calls.
        device.flag("-fsanitize-coverage=trace-pc");
        device.objects(cc::Build::new().file("cxx/coverage.c").compile_intermediates());
        println!("cargo::rustc-link-arg=-Wl,--wrap=__sanitizer_cov_trace_pc");
    }
    device.file("cxx/entries.cpp").compile("device");
}
