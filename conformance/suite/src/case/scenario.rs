//! What both protocols' cases have: warps, and a host with files, streams and events.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use warpcall_server::Event;
use warpcall_world::Output;

use super::{Plan, Protocol, WarpPlan};
use crate::script::{Instruction, Op};

pub(crate) const GRANTED: &str = "/granted";

/// Something in the case's folder, or on one of its streams.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Entry {
    Bytes(Vec<u8>),
    /// Lines that actors wrote in no fixed order. They are compared sorted.
    Lines(Vec<u8>),
    Folder,
    Link(String),
}

/// The host before a case, and as it should be after it. Paths start in the granted folder.
#[derive(Default)]
pub(crate) struct Scene {
    pub(crate) before: BTreeMap<String, Entry>,
    pub(crate) stdin: Vec<u8>,
    pub(crate) after: BTreeMap<String, Entry>,
    pub(crate) outputs: [Option<Entry>; 2],
    pub(crate) events: Vec<Event>,
    pub(crate) exit_code: Option<i32>,
    pub(crate) writes_last: bool,
}

/// A case while it is being described. Whatever it does not mention must not happen: files stay as
/// they were, the outputs stay empty and the server raises no event.
pub struct Scenario<P> {
    pub(super) protocol: P,
    pub(super) warps: Vec<WarpPlan>,
    scene: Scene,
    pub(super) mistake: Option<String>,
}

impl<P: Default> Scenario<P> {
    pub(super) fn described_by(describe: impl Fn(&mut Self)) -> Self {
        let mut scenario = Self {
            protocol: P::default(),
            warps: Vec::new(),
            scene: Scene::default(),
            mistake: None,
        };
        describe(&mut scenario);
        scenario
    }
}

impl<P> Scenario<P> {
    /// The absolute path by which devices know the granted folder.
    pub const GRANTED: &str = GRANTED;

    fn place(&mut self, path: &str, entry: Entry) {
        let mut inside = Path::new(path.strip_prefix("../").unwrap_or(path)).components();
        if path.is_empty() || !inside.all(|part| matches!(part, Component::Normal(_))) {
            self.mistake.get_or_insert(format!("the path {path:?} leaves the case's own folders"));
        }
        self.scene.before.insert(path.to_owned(), entry.clone());
        self.scene.after.insert(path.to_owned(), entry);
    }

    /// Provides a file. One whose path starts with `../` lies outside the granted folder.
    pub fn file(&mut self, path: &str, bytes: impl AsRef<[u8]>) {
        self.place(path, Entry::Bytes(bytes.as_ref().to_vec()));
    }

    /// Provides an empty folder.
    pub fn folder(&mut self, path: &str) {
        self.place(path, Entry::Folder);
    }

    /// Provides a symbolic link.
    pub fn link(&mut self, path: &str, target: &str) {
        self.place(path, Entry::Link(target.to_owned()));
    }

    /// Provides standard input.
    pub fn stdin(&mut self, bytes: impl AsRef<[u8]>) {
        self.scene.stdin = bytes.as_ref().to_vec();
    }

    /// Expects a file to end up with these bytes.
    pub fn expect_file(&mut self, path: &str, bytes: impl AsRef<[u8]>) {
        self.scene.after.insert(path.to_owned(), Entry::Bytes(bytes.as_ref().to_vec()));
    }

    /// Expects a file to end up with the lines of `text`, each whole, in any order.
    pub fn expect_file_lines(&mut self, path: &str, text: impl AsRef<[u8]>) {
        self.scene.after.insert(path.to_owned(), Entry::Lines(text.as_ref().to_vec()));
    }

    /// Expects a folder to have been made.
    pub fn expect_folder(&mut self, path: &str) {
        self.scene.after.insert(path.to_owned(), Entry::Folder);
    }

    /// Says that every write goes to a file, and that nothing overwrites or removes it. Then
    /// whatever the server reports as written must be in a file, whatever faults there were.
    pub fn expect_writes_to_last(&mut self) {
        self.scene.writes_last = true;
    }

    /// Expects the server's summary to have this exit code.
    pub fn expect_exit_code(&mut self, code: i32) {
        self.scene.exit_code = Some(code);
    }

    /// Expects something that was provided to be gone.
    pub fn expect_removed(&mut self, path: &str) {
        self.scene.after.remove(path);
    }

    /// Expects an output to get exactly these bytes.
    pub fn expect_output(&mut self, output: Output, bytes: impl AsRef<[u8]>) {
        self.scene.outputs[output as usize] = Some(Entry::Bytes(bytes.as_ref().to_vec()));
    }

    /// Expects an output to get the lines of `text`, each whole, in any order.
    pub fn expect_output_lines(&mut self, output: Output, text: impl AsRef<[u8]>) {
        self.scene.outputs[output as usize] = Some(Entry::Lines(text.as_ref().to_vec()));
    }

    /// Expects the server to raise `event` once more. Order and port numbers do not count.
    pub fn expect_event(&mut self, event: Event) {
        self.scene.events.push(event);
    }

    pub(super) fn add_warp(&mut self, mut warp: WarpPlan) {
        warp.script.emit(Instruction::new(Op::End));
        warp.script.memory.shrink_to_fit();
        if let Some(mistake) = warp.mistake.take() {
            self.mistake.get_or_insert(format!("warp {}, {mistake}", self.warps.len()));
        }
        self.warps.push(warp);
    }

    pub(super) fn into_plan(
        self,
        protocol: impl FnOnce(P) -> Result<Protocol, String>,
    ) -> Result<Plan, String> {
        self.mistake.map_or(Ok(()), Err)?;
        let lanes = self.warps.iter().map(WarpPlan::width).max().ok_or("it has no warp")?;
        let protocol = protocol(self.protocol)?;
        let plan = Plan { protocol, warps: self.warps, lanes, scene: self.scene };
        if lanes > plan.lanes_needed() {
            return Err(format!("it uses lane {}, which its ports do not have", lanes - 1));
        }
        Ok(plan)
    }
}
