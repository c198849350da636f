//! What both protocols' cases have: warps, and a host with files, streams and events.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use warpcall_server::Event;
use warpcall_world::Output;

use super::{Generated, Holds, Plan, Protocol, Wakeup, WarpCut, WarpPlan};
use crate::script::{Instruction, Op};

pub(crate) const GRANTED: &str = "/granted";
/// Generated requests can come from a file, and must not take the machine's memory.
const GENERATED_BYTES_MAX: usize = 32 << 20;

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
    pub(crate) ends_at_exit_flag: bool,
    pub(crate) doorbell: Option<Wakeup>,
}

/// A case while it is being described. Whatever it does not mention must not happen: files stay as
/// they were, the outputs stay empty, the server raises no event and there is no exit code.
pub struct Scenario<P> {
    pub(super) protocol: P,
    pub(super) warps: Vec<WarpPlan>,
    pub(super) scene: Scene,
    pub(super) mistake: Option<String>,
    /// What is left of the cut, last warp first.
    cut: Option<Vec<WarpCut>>,
    warps_offered: usize,
    pub(crate) generated: Option<Generated>,
}

impl<P: Default> Scenario<P> {
    pub(super) fn described_by(describe: &dyn Fn(&mut Self), cut: Option<&[WarpCut]>) -> Self {
        let mut scenario = Self {
            protocol: P::default(),
            warps: Vec::new(),
            scene: Scene::default(),
            mistake: None,
            cut: cut.map(|cut| cut.iter().rev().cloned().collect()),
            warps_offered: 0,
            generated: None,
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

    /// An empty plan for the next warp, unless that is cut out.
    pub(super) fn begin_warp(&mut self) -> Option<WarpPlan> {
        self.warps_offered += 1;
        let cut = match &mut self.cut {
            Some(cut) => Some(cut.pop_if(|next| next.warp == self.warps_offered - 1)?),
            None => None,
        };
        Some(WarpPlan::new(cut))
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
        if self.cut.is_some_and(|left| !left.is_empty())
            || self.warps.iter().any(|warp| warp.sieve.is_missing_actions())
        {
            return Err(
                "it does not have all the warps and requests that were asked for".to_owned()
            );
        }
        let at_most = match self.generated {
            Some(_) => Holds::Rules,
            None if self.warps.len() < self.warps_offered => Holds::Results,
            None => Holds::Everything,
        };
        let holds = self.warps.iter().map(|warp| warp.sieve.holds).fold(at_most, Holds::min);
        let Self { warps, scene, generated, .. } = self;
        let mut plan = Plan {
            protocol: protocol(self.protocol)?,
            warps,
            lanes,
            scene,
            holds,
            generated,
            stated_layout: None,
        };
        if holds == Holds::Rules {
            plan.forget_results();
        }
        let bytes: usize = plan.protocol.regions().iter().map(|(_, bytes)| bytes).sum();
        if plan.generated.is_some() && bytes > GENERATED_BYTES_MAX {
            return Err(format!(
                "it needs more than {} MiB of shared memory",
                GENERATED_BYTES_MAX >> 20
            ));
        }
        if lanes > plan.lanes_needed() {
            return Err(format!("it uses lane {}, which its ports do not have", lanes - 1));
        }
        Ok(plan)
    }
}
