//! A folder with the test kernels in it, and the command that runs there.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap(), stdout, stderr }
    }

    #[track_caller]
    pub fn prints(&self, stdout: &str) {
        assert_eq!((self.code, &*self.stdout, &*self.stderr), (0, stdout, ""));
    }

    #[track_caller]
    pub fn reports(&self, code: i32, parts: &[&str]) {
        let has_all = parts.iter().all(|part| self.stdout.contains(part));
        assert!(self.code == code && has_all, "wanted {code} and {parts:?}, but {self:#?}");
    }

    #[track_caller]
    pub fn fails(&self, code: i32, parts: &[&str]) {
        let has_all = parts.iter().all(|part| self.stderr.contains(part));
        assert!(self.code == code && has_all, "wanted {code} and {parts:?}, but {self:?}");
    }
}

pub struct Rig(TempDir);

impl Rig {
    pub fn new() -> Self {
        let rig = Self(tempfile::tempdir().unwrap());
        rig.write("arguments.ptx", include_str!("kernels/arguments.ptx"));
        rig.write("clients.ptx", include_str!("kernels/clients.ptx"));
        rig.write("findings.ptx", include_str!("kernels/findings.ptx"));
        rig.write("locks.ptx", include_str!("kernels/locks.ptx"));
        rig.write("mailbox.ptx", include_str!("kernels/mailbox.ptx"));
        rig
    }

    pub fn with_example(name: &str) -> Self {
        let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../protocol/cuda/examples");
        let rig = Self::new();
        rig.write("kernel.ptx", fs::read(examples.join(name).join("kernel.ptx")).unwrap());
        rig
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        self.warpcall(&format!("run {line}"))
    }

    /// `line` is split as a shell would.
    pub fn warpcall(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_warpcall"));
        command.args(shlex::split(line).unwrap()).current_dir(&self.0);
        // On a machine that has a GPU, this hides it.
        command.env("CUDA_VISIBLE_DEVICES", "");
        command
    }

    pub fn call(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.warpcall(line))
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_slice(&self.read(name)).unwrap()
    }

    pub fn run(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.command(line))
    }
}
