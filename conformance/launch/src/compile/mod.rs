//! Turning a `.cu` file into PTX, with nvcc or else NVRTC.

mod nvcc;
mod nvrtc;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use warpcall_cuda::Nvrtc;

use crate::Error;

/// The oldest architecture that has every warp operation. Libraries use clusters on later ones.
const ARCHITECTURE: i32 = 80;
const LOOK_INTERVAL: Duration = Duration::from_millis(5);

/// How a `.cu` file is compiled.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Compiler {
    /// What the compiler is given last. An architecture or a standard here replaces the default.
    pub flags: Vec<OsString>,
    /// The compute capability of the GPU that must run the result, if any must.
    pub capability: Option<(i32, i32)>,
    /// Once it is set, the compiler is given up with an error.
    pub interrupt: Arc<AtomicBool>,
}

impl Compiler {
    /// The nvcc that is used: `$NVCC`, or one in `PATH` or in a toolkit. Without one, NVRTC is.
    pub fn nvcc() -> Option<PathBuf> {
        nvcc::find()
    }

    pub(crate) fn compile(&self, path: &Path, source: &str) -> Result<String, Error> {
        if let Some(nvcc) = nvcc::find() {
            return nvcc::compile(&nvcc, path, source, self);
        }
        let library = Nvrtc::load().map_err(|_| {
            Error(format!(
                "{} needs a compiler, and neither nvcc nor NVRTC was found. Set NVCC or CUDA_HOME, \
                 put nvcc in PATH or libnvrtc.so in LD_LIBRARY_PATH, or name a .ptx file.",
                path.display()
            ))
        })?;
        nvrtc::compile(library, path, source, self)
    }

    fn wait_until(&self, mut has_ended: impl FnMut() -> bool) -> Result<(), Error> {
        // Relaxed: the flag publishes nothing.
        while !self.interrupt.load(Ordering::Relaxed) {
            if has_ended() {
                return Ok(());
            }
            thread::sleep(LOOK_INTERVAL);
        }
        Err(Error("the compiler was interrupted".to_owned()))
    }

    fn all_flags(&self) -> Vec<OsString> {
        let architecture =
            self.capability.map_or(ARCHITECTURE, |(major, minor)| 10 * major + minor);
        let defaults: [(String, &[&str]); 3] = [
            (
                format!("-arch=compute_{}", architecture.min(ARCHITECTURE)),
                &["-arch", "--gpu-architecture", "-gencode", "--generate-code"],
            ),
            ("-std=c++17".to_owned(), &["-std", "--std"]),
            (
                "-lineinfo".to_owned(),
                &["-lineinfo", "--generate-line-info", "-G", "--device-debug"],
            ),
        ];
        let is_given = |name: &&str| {
            self.flags.iter().any(|flag| flag.to_string_lossy().split('=').next() == Some(name))
        };
        let kept = defaults.into_iter().filter(|(_, rivals)| !rivals.iter().any(is_given));
        kept.map(|(flag, _)| flag.into()).chain(self.flags.iter().cloned()).collect()
    }
}

/// The folder that holds `path`, as the user would write it.
fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn does_not_compile(path: &Path, log: &str) -> Error {
    Error(format!("{} does not compile:\n{}", path.display(), log.trim_end()))
}

fn no_scratch_folder(error: std::io::Error) -> Error {
    Error(format!("cannot prepare a temporary folder for the compiler: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flags(given: &[&str], capability: Option<(i32, i32)>) -> String {
        let flags = given.iter().map(Into::into).collect();
        let compiler = Compiler { flags, capability, ..Compiler::default() };
        compiler.all_flags().join(" ".as_ref()).into_string().unwrap()
    }

    #[test]
    fn both_devices_get_the_same_flags_unless_the_gpu_is_too_old() {
        assert_eq!(flags(&[], None), "-arch=compute_80 -std=c++17 -lineinfo");
        assert_eq!(flags(&[], Some((9, 0))), flags(&[], None));
        assert_eq!(flags(&[], Some((7, 5))), "-arch=compute_75 -std=c++17 -lineinfo");
    }

    #[test]
    fn a_users_flag_replaces_its_default() {
        assert_eq!(
            flags(&["-arch", "sm_90", "--std=c++20"], None),
            "-lineinfo -arch sm_90 --std=c++20"
        );
        assert_eq!(flags(&["-G", "-Darch"], None), "-arch=compute_80 -std=c++17 -G -Darch");
    }
}
