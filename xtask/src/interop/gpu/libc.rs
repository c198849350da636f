//! Enough of LLVM's libc for GPUs to link programs that do I/O, built from its sources.
//!
//! Its own build takes minutes, nearly all of them for the maths library.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context as _;

use crate::interop::context::Context;
use crate::interop::process::Run;

const HEADERS: &str = "assert ctype errno features float inttypes limits locale stdint stdio stdlib string strings time wchar";
/// Folders and files under `libc/src`. Each release lacks some of them.
const SOURCES: &str = "__support/GPU __support/OSUtil/gpu __support/RPC assert/gpu stdio/gpu stdlib/gpu \
    errno/libc_errno.cpp stdlib/abort.cpp stdlib/atexit.cpp stdlib/atoi.cpp stdlib/exit.cpp \
    stdlib/exit_handler.cpp stdlib/getenv.cpp string/bcmp.cpp string/bzero.cpp strings/bcmp.cpp \
    strings/bzero.cpp string/memcmp.cpp string/memcpy.cpp string/memmove.cpp string/memset.cpp \
    string/strcmp.cpp string/strlen.cpp";

/// What every program is compiled and linked with. `docs/llvm-programs.md` gives the same.
const FOR_ANY_CODE: &str = "--target=nvptx64-nvidia-cuda -march=sm_80 --cuda-feature=+ptx70 -O2 -gline-tables-only -flto -nostdlibinc";
/// What code needs that includes libc's inner headers.
const FOR_ITS_OWN_CODE: &str = "-std=c++20 -w -nogpulib -ffreestanding -fconvergent-functions -fvisibility=hidden \
    -fno-exceptions -fno-rtti -fno-use-cxa-atexit -DLIBC_NAMESPACE=__llvm_libc -DLIBC_FULL_BUILD \
    -DLIBC_ERRNO_MODE=LIBC_ERRNO_MODE_SHARED -DLIBC_THREAD_MODE=LIBC_THREAD_MODE_SINGLE";

pub struct Libc<'a> {
    context: &'a Context,
    release: u32,
    /// The `libc` folder of LLVM's tree.
    pub source: PathBuf,
    /// It holds `include`, `lib/libc.a` and `lib/crt1.o`.
    pub root: PathBuf,
}

impl<'a> Libc<'a> {
    pub fn get(context: &'a Context, release: u32) -> anyhow::Result<Self> {
        let tree = context.source(release)?;
        let at =
            |root: &Path| Self { context, release, source: tree.join("libc"), root: root.into() };
        let name = format!("gpu-libc-{release}");
        let root =
            context.cached(&name, include_str!("libc.rs"), &[&tree], |root| at(root).build())?;
        context.publish_folder(&root, &format!("llvm{release}/libc"))?;
        Ok(at(&root))
    }

    /// Debian 12 has no clang 23, and 22 builds that release.
    fn tool(&self, name: &str) -> anyhow::Result<Command> {
        self.context.program(&format!("{name}-{}", self.release.min(22)))
    }

    fn clang(&self) -> anyhow::Result<Command> {
        let mut clang = self.tool("clang")?;
        clang.args(FOR_ANY_CODE.split_whitespace()).arg("-I").arg(self.root.join("include"));
        Ok(clang)
    }

    pub fn clang_for_its_own_code(&self) -> anyhow::Result<Command> {
        let mut clang = self.clang()?;
        clang.args(FOR_ITS_OWN_CODE.split_whitespace()).arg("-I").arg(&self.source);
        Ok(clang)
    }

    fn build(&self) -> anyhow::Result<()> {
        let [include, lib] = ["include", "lib"].map(|folder| self.root.join(folder));
        [&include, &lib].into_iter().try_for_each(fs::create_dir)?;
        self.generate_headers(&include)?;
        let compile = |source: &Path, object: &Path| {
            let mut clang = self.clang_for_its_own_code()?;
            clang.args(["-DLIBC_COPT_PUBLIC_PACKAGING", "-c"]).arg(source).arg("-o").arg(object);
            clang.succeed_within(300).map(drop)
        };
        let starts = ["gpu/nvptx/start.cpp", "gpu/start.cpp"];
        let start = starts
            .map(|it| self.source.join("startup").join(it))
            .into_iter()
            .find(|it| it.exists());
        compile(&start.context("found no start.cpp in libc/startup/gpu")?, &lib.join("crt1.o"))?;

        let (objects, mut archiver) = (self.context.scratch()?, self.tool("llvm-ar")?);
        archiver.arg("rcs").arg(lib.join("libc.a"));
        for (index, source) in self.sources().iter().enumerate() {
            let object = objects.path().join(format!("{index}.o"));
            compile(source, &object)?;
            archiver.arg(object);
        }
        archiver.succeed_within(60).map(drop)
    }

    fn sources(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for path in SOURCES.split_whitespace().map(|it| self.source.join("src").join(it)) {
            files.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|it| it.path()));
            files.push(path);
        }
        files.retain(|path| path.is_file() && path.extension().is_some_and(|it| it == "cpp"));
        files.sort();
        files
    }

    fn generate_headers(&self, include: &Path) -> anyhow::Result<()> {
        let of_libc = ["__llvm-libc-common.h", "llvm-libc-macros", "llvm-libc-types"];
        // These change with libc, so an older compiler's will not do.
        let of_clang = ["gpuintrin.h", "nvptxintrin.h"];
        for (folder, names) in [("include", &of_libc[..]), ("../clang/lib/Headers", &of_clang)] {
            for name in names {
                let original = self.source.join(folder).join(name);
                original.exists().then(|| symlink(original, include.join(name))).transpose()?;
            }
        }
        for name in HEADERS.split_whitespace() {
            let (mut python, header) =
                (self.context.python_with_yaml()?, include.join(format!("{name}.h")));
            let description = if self.release == 19 {
                python.args(["newhdrgen/yaml_to_classes.py", "--h_def_file"]);
                python.arg(format!("include/{name}.h.def")).arg("--output_dir").arg(header);
                self.source.join(format!("newhdrgen/yaml/{name}.yaml"))
            } else {
                python.args(["utils/hdrgen/main.py", "--output"]).arg(header);
                self.source.join(format!("include/{name}.yaml"))
            };
            if description.exists() {
                python.arg(description).current_dir(&self.source).succeed_within(60)?;
            }
        }
        Ok(())
    }

    /// Makes PTX of a C program, or of one of LLVM's tests.
    pub fn link(&self, sources: &[PathBuf], ptx: &Path) -> anyhow::Result<()> {
        let is_plain = sources.iter().all(|it| it.extension().is_some_and(|it| it == "c"));
        let mut clang = if is_plain { self.clang()? } else { self.clang_for_its_own_code()? };
        let lib = self.root.join("lib");
        // Unless it is told of lld, Debian's clang 19 gives the linker a plug-in that it cannot take.
        clang.args(sources).args([lib.join("crt1.o"), lib.join("libc.a")]).arg("-fuse-ld=lld");
        clang.args(["-nostdlib", "-Wl,--lto-emit-asm", "-o"]).arg(ptx);
        if self.release == 19 {
            clang.arg("-Wl,--feature,+ptx70,-mllvm,-nvptx-lower-global-ctor-dtor");
        }
        clang.succeed_within(300).map(drop)
    }
}
