//! Building C programs as a user would, and running them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use tempfile::TempDir;

pub const WARPCALL: &str = env!("CARGO_BIN_EXE_warpcall");
pub const CUDA: &[&str] = &["-lcufile", "-lcudart", "-lcuda"];

/// What `warpcall libraries` writes.
pub static LIBRARIES: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("storage libraries");
    run(Command::new(WARPCALL).arg("libraries").arg(&folder)).expect(0, "-lcufile");
    folder
});

pub struct Ran {
    pub code: Option<i32>,
    pub printed: String,
}

impl Ran {
    #[track_caller]
    pub fn expect(self, code: i32, text: &str) -> String {
        let Self { code: found, printed } = self;
        assert!(found == Some(code) && printed.contains(text), "{found:?}, {text:?}:\n{printed}");
        printed
    }
}

pub fn run(command: &mut Command) -> Ran {
    // Cargo's would lead to libraries that a user's program does not find.
    let output = command.env_remove("LD_LIBRARY_PATH").output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    Ran { code: output.status.code(), printed }
}

/// A folder to build and run in. Its name, and so the program's path, has a space in it.
pub struct Rig(TempDir);

impl Rig {
    pub fn new() -> Self {
        Self(TempDir::with_prefix("storage test").unwrap())
    }

    /// Builds `programs/NAME.c` as `./program`.
    pub fn with_program(name: &str, libraries: &[&str]) -> Self {
        let rig = Self::new();
        rig.build(&source(name), &LIBRARIES.join("stand-in/lib"), libraries);
        rig
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path());
        command
    }

    pub fn cc(&self) -> Command {
        let mut cc = self.command("cc");
        cc.args(["-std=c99", "-Wall", "-Wextra", "-Werror", "-I"])
            .arg(LIBRARIES.join("stand-in/include"));
        cc
    }

    pub fn build(&self, source: &Path, lib: &Path, libraries: &[&str]) {
        let mut cc = self.cc();
        cc.arg(source).args(["-O1", "-pthread", "-o", "program", "-L"]).arg(lib);
        run(cc.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(lib).args(libraries)).expect(0, "");
    }

    pub fn plainly(&self, arguments: &[&str]) -> Ran {
        run(self.command(self.path().join("program")).args(arguments))
    }

    /// `warpcall storage`, with arguments as a shell would split them.
    pub fn storage(&self, arguments: &str) -> Ran {
        run(self.command(WARPCALL).arg("storage").args(shlex::split(arguments).unwrap()))
    }

    /// The program passes by itself, and at so many seeds.
    #[track_caller]
    pub fn expect_clean(&self, arguments: &[&str], seeds: u32) {
        assert_eq!(self.plainly(arguments).expect(0, ""), "");
        self.storage(&format!("--seeds {seeds} -- ./program {}", arguments.join(" ")))
            .expect(0, "passed");
    }
}

pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/storage/programs/{name}.c"))
}
