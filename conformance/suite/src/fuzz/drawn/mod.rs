//! The cases of an opcode file, whose requests are drawn anew for each seed.
//!
//! Their handler is real code that nothing confines or watches, so unlike the fuzzer's requests
//! these stay in the case's folder, and are all ones that a handler should serve unless they are hostile.

mod requests;

use std::sync::Arc;

use warpcall_wire::Permission;

use super::fields::{Resource, makes, uses};
use super::workload::Workload;
use super::{compile, scripted};
use crate::opcode_file::Entry;
use crate::{Case, Declaration, OpcodeFile, Suite};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Manner {
    Ordinary,
    ManyWarps,
    /// On ports of 64 lanes.
    Wide,
    /// With absurd lengths, and handles that are stale or forged.
    Hostile,
    Example(usize),
}

#[derive(Clone)]
pub(crate) struct Drawn {
    file: Arc<OpcodeFile>,
    index: usize,
    manner: Manner,
}

impl Drawn {
    /// Each seed brings other requests, so it takes more than the few that vary a schedule.
    pub(crate) const SEEDS_MIN: u64 = 16;

    pub(crate) fn new(file: Arc<OpcodeFile>, index: usize, manner: Manner) -> Self {
        Self { file, index, manner }
    }

    pub(crate) fn is_example(&self) -> bool {
        matches!(self.manner, Manner::Example(_))
    }

    fn entry(&self) -> &Entry {
        &self.file.entries[self.index]
    }

    fn of_its_protocol(&self) -> impl Iterator<Item = Declaration> {
        let opcodes = self.file.entries.iter().map(|entry| entry.opcode);
        opcodes.filter(|opcode| opcode.is_ring() == self.entry().opcode.is_ring())
    }

    /// The opcode that is called first, so that there is a `resource` to name.
    fn maker(&self, resource: Resource) -> Option<Declaration> {
        self.of_its_protocol().find(|&it| makes(it) == Some(resource) && uses(it).is_empty())
    }

    /// Every opcode that its requests may have, its own first.
    fn cast(&self) -> Vec<Declaration> {
        let own = self.entry().opcode;
        let resources = |opcode| uses(opcode).into_iter().chain(makes(opcode));
        let shares =
            |&other: &Declaration| resources(other).any(|it| resources(own).any(|own| own == it));
        let mut cast = vec![own];
        if self.manner == Manner::Hostile {
            cast.extend(self.of_its_protocol().filter(|&other| other != own).filter(shares));
        }
        let used: Vec<_> = cast.iter().flat_map(|&opcode| uses(opcode)).collect();
        for maker in used.into_iter().filter_map(|resource| self.maker(resource)) {
            if !cast.contains(&maker) {
                cast.push(maker);
            }
        }
        cast
    }

    fn name(&self) -> String {
        let opcode = self.entry().opcode;
        let suite = if opcode.is_ring() { "ring" } else { "ports" };
        let name = match self.manner {
            Manner::Ordinary => "generated",
            Manner::ManyWarps => "generated_many_warps",
            Manner::Wide => "generated_64_lanes",
            Manner::Hostile => "generated_hostile",
            Manner::Example(index) => &format!("example_{}", index + 1),
        };
        format!("{suite}/{}/{name}", opcode.name().to_lowercase())
    }

    pub(crate) fn case(self) -> Case {
        let permission = |opcode| match opcode {
            Declaration::Ring(opcode) => opcode.permission,
            Declaration::Port(opcode) => opcode.permission,
        };
        let needed = self.cast().into_iter().map(permission).filter(|&it| it != Permission::Basic);
        needed.fold(Case::drawn_by(self.name(), self), Case::allowing)
    }

    /// A case that makes the requests of `workload`, with scripts where it can.
    pub(crate) fn compile(&self, workload: &Workload) -> Result<Case, String> {
        let (mut suite, entry) = (Suite::new(), self.entry().clone());
        suite.own_opcodes = self.cast();
        let is_scripted = suite.own_opcodes.iter().all(|&opcode| scripted::is_possible(opcode));
        let manner = self.manner;
        let suite = suite.property(entry.opcode, move |exchanged| {
            if let Manner::Example(index) = manner {
                entry.examples[index].check(exchanged)?;
            }
            let mut claims = entry.claims.iter().filter(|_| manner != Manner::Hostile);
            claims.try_for_each(|claim| claim.check(exchanged))
        });
        compile::requests(workload, &suite, is_scripted)
    }
}
