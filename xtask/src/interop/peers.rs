//! Builds and fetches what the benchmarks are compared with.

use std::fs;
use std::path::Path;

use anyhow::Context as _;

use super::Arguments;
use super::context::Context;
use super::gpu::Libc;
use super::process::Run;

const CUFILE_PACKAGE: &str = "nvidia-cufile==1.20.1.14";

fn source(name: &str) -> std::path::PathBuf {
    crate::workspace().join("benches/peers").join(name)
}

fn server(context: &Context, release: u32, folder: &Path) -> anyhow::Result<()> {
    let mut cxx = context.cxx()?;
    cxx.args(["-O2", "-std=c++17", "-shared", "-fPIC", &format!("-DWARPCALL_LLVM={release}")]);
    cxx.arg(source("server.cpp")).arg("-o").arg(folder.join(format!("llvm{release}.so")));
    if release == 19 {
        let package = context.packaged_server()?;
        cxx.arg("-isystem")
            .arg(package.join("include"))
            .arg(package.join("lib/libllvmlibc_rpc_server.a"));
    } else {
        cxx.arg("-isystem").arg(context.source(release)?.join("libc"));
    }
    cxx.succeed_within(300).map(drop)
}

fn client(context: &Context, release: u32, folder: &Path) -> anyhow::Result<()> {
    let mut clang = Libc::get(context, release)?.clang_for_its_own_code()?;
    clang
        .args(["-fno-lto", "-g0", "-S", &format!("-DWARPCALL_LLVM={release}")])
        .arg(source("client.cpp"));
    clang.arg("-o").arg(folder.join(format!("llvm{release}.ptx"))).succeed_within(300).map(drop)
}

fn cufile(context: &Context, folder: &Path) -> anyhow::Result<()> {
    let package = context.cached("cufile", CUFILE_PACKAGE, &[], |root| {
        let mut pip = context.python()?;
        pip.args(["-m", "pip", "install", "--no-deps", CUFILE_PACKAGE, "--target"]).arg(root);
        pip.succeed_within(600).map(drop).context("pip could not fetch NVIDIA's libcufile")
    })?;
    fs::copy(package.join("nvidia/cu13/lib/libcufile.so.0"), folder.join("libcufile.so.0"))?;
    Ok(())
}

/// Puts LLVM 19's server in `folder`, and `for_a_gpu` the other servers, the clients and libcufile.
pub fn build(folder: &Path, for_a_gpu: bool) -> anyhow::Result<()> {
    let context = Context::new(&Arguments::default())?;
    fs::create_dir_all(folder).with_context(|| format!("cannot make {folder:?}"))?;
    if !for_a_gpu {
        return server(&context, 19, folder);
    }
    for release in [19, 22, 23] {
        server(&context, release, folder)?;
        client(&context, release, folder)?;
    }
    cufile(&context, folder)
}
