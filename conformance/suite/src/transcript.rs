//! A run as text: only what the protocol fixes, so that one golden file serves every device.

use std::collections::BTreeMap;
use std::fmt::Write;

use warpcall_server::{Event, Quarantine};
use warpcall_world::LaneMask;
use xxhash_rust::xxh3::Xxh3;

use crate::case::{Entry, Fields, LanePlan, Plan, Protocol, Scene, StepPlan, Value, show_fields};
use crate::check::Observed;

/// The version of this text, which is its first line.
pub(crate) const FORMAT: u32 = 1;
/// Of more warps than this, or of more lines in a step, the first two stand and the rest is hashed.
const LISTED_MAX: usize = 8;
const LISTED_OF_MANY: usize = 2;

/// What a run did to its host, by name.
pub(crate) type Effects = BTreeMap<String, Value>;

pub(crate) fn header(name: &str, basis: &str) -> String {
    format!("format: {FORMAT}\ncase: {name}\nexpectations from: {basis}\n")
}

fn listed(count: usize) -> usize {
    if count > LISTED_MAX { LISTED_OF_MANY } else { count }
}

pub(crate) struct Transcript {
    text: String,
    warps: usize,
    /// Takes the text's place from the first warp that is not listed.
    unlisted: Option<Xxh3>,
}

impl Transcript {
    pub(crate) fn new(mut text: String, plan: &Plan) -> Self {
        _ = match &plan.protocol {
            Protocol::Ring { layout, .. } => {
                writeln!(
                    text,
                    "ring: slots={} first_ticket={}",
                    layout.slots(),
                    layout.first_ticket()
                )
            }
            Protocol::Ports(layout) => {
                let layout = plan.stated_layout.unwrap_or(*layout);
                let (release, ports, lanes) =
                    (layout.release().version(), layout.ports(), layout.lanes());
                let packed = if layout.is_packed() { " packed" } else { "" };
                writeln!(text, "ports: llvm={release} ports={ports} lanes={lanes}{packed}")
            }
        };
        Self { text, warps: plan.warps.len(), unlisted: None }
    }

    fn push(&mut self, text: &str) {
        match &mut self.unlisted {
            Some(hash) => hash.update(text.as_bytes()),
            None => self.text.push_str(text),
        }
    }

    pub(crate) fn begin_warp(&mut self, index: usize) {
        if index == listed(self.warps) {
            self.unlisted = Some(Xxh3::new());
        }
        self.push(&format!("\nwarp {index}\n"));
    }

    pub(crate) fn add_step(&mut self, step: &StepPlan, results: &[(&LanePlan, Fields)]) {
        let mut lines = Vec::new();
        for alike in results.chunk_by(|a, b| (&a.0.sent, &a.1) == (&b.0.sent, &b.1)) {
            let lanes: LaneMask = alike.iter().map(|(lane, _)| lane.lane).collect();
            let (sent, got) = (&alike[0].0.sent, &alike[0].1);
            let gap = if sent.is_empty() { "" } else { " " };
            let arrow = if got.is_empty() { "" } else { " -> " };
            lines.push(format!(
                "    {lanes}:{gap}{}{arrow}{}\n",
                show_fields(sent),
                show_fields(got)
            ));
        }
        self.push(&if lines.is_empty() {
            format!("  {}, in {}\n", step.title, step.lanes)
        } else {
            format!("  {}\n", step.title)
        });
        let (shown, rest) = lines.split_at(listed(lines.len()));
        self.push(&shown.concat());
        if !rest.is_empty() {
            let hash = xxhash_rust::xxh3::xxh3_64(rest.concat().as_bytes());
            self.push(&format!("    {} more lines, xxh3 {hash:016x}\n", rest.len()));
        }
    }

    pub(crate) fn finish(mut self, effects: &Effects) -> String {
        if let Some(hash) = self.unlisted.take() {
            self.push(&format!(
                "\n{} more warps, xxh3 {:016x}\n",
                self.warps - listed(self.warps),
                hash.digest()
            ));
        }
        if !effects.is_empty() {
            self.push("\nafterwards\n");
        }
        for (name, value) in effects {
            self.push(&format!("  {name}: {value}\n"));
        }
        self.text
    }
}

/// `expected` says whether the order of lines counts.
fn entry_effect(name: String, entry: &Entry, expected: Option<&Entry>) -> (String, Value) {
    let value = match entry {
        Entry::Bytes(text) | Entry::Lines(text) if matches!(expected, Some(Entry::Lines(_))) => {
            let mut lines: Vec<_> = text.split_inclusive(|&byte| byte == b'\n').collect();
            lines.sort_unstable();
            return (format!("{name}, with its lines sorted"), lines.concat().into());
        }
        Entry::Bytes(bytes) | Entry::Lines(bytes) => bytes.as_slice().into(),
        Entry::Folder => Value::Word("a folder"),
        Entry::Link(_) => Value::Word("a link"),
    };
    (name, value)
}

/// Fixed words without port numbers, so that golden files outlive changes to the server's prose.
fn event_name(event: &Event) -> String {
    match event {
        Event::Exit { status } => format!("exit with {status}"),
        Event::Quarantined { reason, .. } => match reason {
            Quarantine::UnknownOpcode(opcode) => format!("quarantine for opcode {opcode:#x}"),
            Quarantine::StreamTooLong { claimed, .. } => {
                format!("quarantine for a stream of {claimed} bytes")
            }
            Quarantine::BuffersFull { .. } => "quarantine for lack of buffers".to_owned(),
            other => format!("quarantine because {}", other.to_string().escape_debug()),
        },
        Event::Abandoned { opcode, .. } => format!("abandoned {opcode}"),
        Event::PathRefused { path } => format!("refusal of {path:?}"),
        Event::OpcodeRefused { opcode, .. } => format!("refusal of {opcode}"),
        Event::Abort => "abort".to_owned(),
        Event::PermissionGivenUp { permission } => format!("refusal of {permission}, given up"),
        Event::Misuse { opcode, .. } => format!("misuse of {opcode}"),
        Event::HandlerFault { opcode, .. } => format!("fault in the handler of {opcode}"),
        other => other.to_string().escape_debug().to_string(),
    }
}

fn effects(
    scene: &Scene,
    files: &BTreeMap<String, Entry>,
    outputs: [Option<&Entry>; 2],
    events: &[Event],
    exit_code: Option<i32>,
) -> Effects {
    let files = files
        .iter()
        .map(|(path, entry)| entry_effect(format!("file {path:?}"), entry, scene.after.get(path)));
    let outputs = ["stdout", "stderr"].into_iter().zip(outputs).zip(&scene.outputs);
    let outputs = outputs.filter_map(|((name, entry), expected)| {
        Some(entry_effect(name.to_owned(), entry?, expected.as_ref()))
    });
    let mut counts = BTreeMap::<_, usize>::new();
    for event in events {
        *counts.entry(format!("events of {}", event_name(event))).or_default() += 1;
    }
    // A case that expects an exit may leave its code unstated. Any other must end without one.
    let is_open =
        scene.exit_code.is_none() && scene.events.iter().any(|it| it.exit_code().is_some());
    let exit_code = exit_code.filter(|_| !is_open);
    files
        .chain(outputs)
        .chain(counts.into_iter().map(|(name, count)| (name, count.into())))
        .chain(exit_code.map(|code| ("exit code".to_owned(), code.into())))
        .collect()
}

pub(crate) fn expected_effects(scene: &Scene) -> Effects {
    effects(
        scene,
        &scene.after,
        scene.outputs.each_ref().map(Option::as_ref),
        &scene.events,
        scene.exit_code,
    )
}

pub(crate) fn observed_effects(scene: &Scene, observed: &Observed) -> Effects {
    let outputs = [0, 1].map(|output| {
        let bytes = &observed.outputs[output];
        (!bytes.is_empty() || scene.outputs[output].is_some()).then(|| Entry::Bytes(bytes.clone()))
    });
    effects(
        scene,
        &observed.files,
        outputs.each_ref().map(Option::as_ref),
        &observed.events,
        observed.exit_code,
    )
}
