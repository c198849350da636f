//! Compiles a kernel at run time, with the device headers in memory.
//!
//! cudarc's loader knows neither NVRTC 13's file name nor a toolkit's folders, so this has its own.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, OsStr, OsString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, mem, ptr};

use cudarc::nvrtc::Ptx;
use libloading::Library;

use crate::{GpuError, HEADERS};

const LIBRARY_NAMES: [&str; 4] =
    ["libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2"];

type Program = *mut c_void;
type Strings = *const *const c_char;
/// The calls that give the size of a text with its NUL, and the text.
type TextCalls = (
    unsafe extern "C" fn(Program, *mut usize) -> c_int,
    unsafe extern "C" fn(Program, *mut u8) -> c_int,
);

/// Where a CUDA toolkit may be: `$CUDA_HOME`, `$CUDA_PATH` and `/usr/local/cuda`.
pub fn toolkit_folders() -> impl Iterator<Item = PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os);
    named.filter(|folder| !folder.is_empty()).chain(["/usr/local/cuda".into()]).map(PathBuf::from)
}

/// Compiles C++17 `source`, which may include `<warpcall/...>`, for a GPU of this compute
/// capability. It needs NVRTC, and no GPU.
pub fn compile(source: &str, capability: (i32, i32)) -> Result<Ptx, GpuError> {
    let nvrtc = Nvrtc::load()?;
    let target = format!("-arch=compute_{}", nvrtc.target(capability)?);
    nvrtc.compile("kernel.cu", source, &[target.into(), "-std=c++17".into()]).map(Ptx::from_src)
}

/// NVIDIA's run-time compiler.
pub struct Nvrtc {
    count_targets: unsafe extern "C" fn(*mut c_int) -> c_int,
    list_targets: unsafe extern "C" fn(*mut c_int) -> c_int,
    create: unsafe extern "C" fn(
        *mut Program,
        *const c_char,
        *const c_char,
        c_int,
        Strings,
        Strings,
    ) -> c_int,
    compile: unsafe extern "C" fn(Program, c_int, Strings) -> c_int,
    destroy: unsafe extern "C" fn(*mut Program) -> c_int,
    log: TextCalls,
    ptx: TextCalls,
}

impl Nvrtc {
    /// Loads it from the loader's path, or else from one of the [`toolkit_folders`].
    pub fn load() -> Result<Self, GpuError> {
        let in_toolkits = toolkit_folders().flat_map(|it| [it.join("lib64"), it.join("lib")]);
        let folders = [PathBuf::new()].into_iter().chain(in_toolkits);
        let mut paths = folders.flat_map(|folder| LIBRARY_NAMES.map(|name| folder.join(name)));
        paths.find_map(|path| Self::open(&path).ok()).ok_or(GpuError::NoCompiler)
    }

    fn open(path: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: NVIDIA's library has initialisers with no preconditions, and these are the types
        // in nvrtc.h. It is never unloaded, so the functions stay valid.
        unsafe {
            let library = mem::ManuallyDrop::new(Library::new(path)?);
            Ok(Self {
                count_targets: *library.get("nvrtcGetNumSupportedArchs")?,
                list_targets: *library.get("nvrtcGetSupportedArchs")?,
                create: *library.get("nvrtcCreateProgram")?,
                compile: *library.get("nvrtcCompileProgram")?,
                destroy: *library.get("nvrtcDestroyProgram")?,
                log: (*library.get("nvrtcGetProgramLogSize")?, *library.get("nvrtcGetProgramLog")?),
                ptx: (*library.get("nvrtcGetPTXSize")?, *library.get("nvrtcGetPTX")?),
            })
        }
    }

    /// The folder above the library's, which has its toolkit's headers if it came with any.
    pub fn toolkit_folder(&self) -> Option<PathBuf> {
        let mut found = mem::MaybeUninit::<libc::Dl_info>::uninit();
        // SAFETY: `dladdr` fills `found` unless it returns 0, and the name lives with the library.
        let file = unsafe {
            if libc::dladdr(self.create as *const c_void, found.as_mut_ptr()) == 0 {
                return None;
            }
            CStr::from_ptr(found.assume_init().dli_fname)
        };
        let file = Path::new(OsStr::from_bytes(file.to_bytes())).canonicalize().ok()?;
        Some(file.parent()?.parent()?.to_owned())
    }

    /// The newest architecture that NVRTC knows and that such a GPU runs.
    fn target(&self, (major, minor): (i32, i32)) -> Result<i32, GpuError> {
        let mut count = 0;
        // SAFETY: it writes one integer.
        check(unsafe { (self.count_targets)(&raw mut count) })?;
        let mut known = vec![0; usize::try_from(count).unwrap_or(0)];
        // SAFETY: it writes as many integers as it has just said.
        check(unsafe { (self.list_targets)(known.as_mut_ptr()) })?;
        let runs = |known: &i32| *known >= 70 && (known / 10, known % 10) <= (major, minor);
        known.into_iter().filter(runs).max().ok_or(GpuError::NoTarget(major, minor))
    }

    /// Gives the PTX of `source`, which may include `<warpcall/...>` and which messages call `name`.
    pub fn compile(
        &self,
        name: &str,
        source: &str,
        options: &[OsString],
    ) -> Result<String, GpuError> {
        let (name, source) = (terminated(name.as_bytes())?, terminated(source.as_bytes())?);
        let options = CStrings::new(options.iter().map(|option| option.as_bytes()))?;
        let names = CStrings::new(HEADERS.iter().map(|(name, _)| name.as_bytes()))?;
        let texts = CStrings::new(HEADERS.iter().map(|(_, text)| text.as_bytes()))?;
        let mut program = ptr::null_mut();
        // SAFETY: the strings are terminated and outlive the calls, and each array has the length
        // that is given with it. The program is used only until it is destroyed, once.
        unsafe {
            check((self.create)(
                &raw mut program,
                source.as_ptr(),
                name.as_ptr(),
                texts.count(),
                texts.pointers.as_ptr(),
                names.pointers.as_ptr(),
            ))?;
            let compiled =
                check((self.compile)(program, options.count(), options.pointers.as_ptr()));
            let outcome = match (compiled, fetch(program, self.log)) {
                (Ok(()), _) => fetch(program, self.ptx),
                (Err(_), Ok(log)) if !log.is_empty() => Err(GpuError::Source(log)),
                (Err(error), _) => Err(error),
            };
            (self.destroy)(&raw mut program);
            outcome
        }
    }
}

fn check(code: c_int) -> Result<(), GpuError> {
    if code == 0 { Ok(()) } else { Err(GpuError::Compiler(code)) }
}

/// # Safety
///
/// `program` is alive.
unsafe fn fetch(program: Program, (measure, copy): TextCalls) -> Result<String, GpuError> {
    let mut size = 0;
    // SAFETY: it writes one integer.
    check(unsafe { measure(program, &raw mut size) })?;
    let mut bytes = vec![0; size.max(1)];
    // SAFETY: it writes as many bytes as it has just said.
    check(unsafe { copy(program, bytes.as_mut_ptr()) })?;
    Ok(text_before_nul(&bytes))
}

pub(crate) fn text_before_nul(bytes: &[u8]) -> String {
    let text = CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes);
    String::from_utf8_lossy(text).trim_end().to_owned()
}

pub(crate) fn terminated(text: &[u8]) -> Result<CString, GpuError> {
    CString::new(text).map_err(|_| GpuError::Source("its source holds a NUL".to_owned()))
}

/// An array of C strings.
struct CStrings {
    pointers: Vec<*const c_char>,
    _owners: Vec<CString>,
}

impl CStrings {
    fn new<'a>(texts: impl Iterator<Item = &'a [u8]>) -> Result<Self, GpuError> {
        let owners = texts.map(terminated).collect::<Result<Vec<_>, _>>()?;
        Ok(Self { pointers: owners.iter().map(|it| it.as_ptr()).collect(), _owners: owners })
    }

    fn count(&self) -> c_int {
        self.pointers.len() as c_int
    }
}
