//! Everything that a program brings to be tested: opcodes, cases and golden files.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use warpcall_server::{Builder, Call, Failure, Quarantine, Request};
use warpcall_wire::ports::{self, PortOpcode};
use warpcall_wire::ring::{self, RingOpcode};

use crate::case::Configure;
use crate::check::Properties;
use crate::fuzz::standard;
use crate::{Case, Draw, Exchanged, Goldens, Talk, builtin_cases};

/// An opcode of either protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Declaration {
    Ring(&'static RingOpcode),
    Port(&'static PortOpcode),
}

impl Declaration {
    /// The opcode's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ring(opcode) => opcode.name,
            Self::Port(opcode) => opcode.name,
        }
    }

    pub(crate) fn is_ring(self) -> bool {
        matches!(self, Self::Ring(_))
    }

    /// Whether a server has room for only one of the two.
    fn rivals(self, other: Self) -> bool {
        (self.is_ring(), self.name()) == (other.is_ring(), other.name())
    }
}

impl From<&'static RingOpcode> for Declaration {
    fn from(opcode: &'static RingOpcode) -> Self {
        Self::Ring(opcode)
    }
}

impl From<&'static PortOpcode> for Declaration {
    fn from(opcode: &'static PortOpcode) -> Self {
        Self::Port(opcode)
    }
}

pub(crate) type Generator = Arc<dyn Fn(&mut Draw) -> Talk + Send + Sync>;

/// A server's own opcodes and their tests. It is what a [`Fuzzer`](crate::Fuzzer) fuzzes and what
/// runs a [`Replay`](crate::Replay), and `warpcall::main` makes a whole command line of it.
#[derive(Clone)]
#[must_use]
pub struct Suite {
    pub(crate) own_opcodes: Vec<Declaration>,
    configure: Vec<Configure>,
    cases: Vec<Case>,
    pub(crate) goldens: Goldens,
    pub(crate) properties: Properties,
    pub(crate) waiting: Vec<Declaration>,
    pub(crate) generators: Vec<(Declaration, Generator)>,
}

impl Default for Suite {
    fn default() -> Self {
        Self::new()
    }
}

impl Suite {
    /// The standard server, with no cases and no golden files.
    pub fn new() -> Self {
        standard::describe(Self {
            own_opcodes: Vec::new(),
            configure: Vec::new(),
            cases: Vec::new(),
            goldens: Goldens::None,
            properties: Vec::new(),
            waiting: Vec::new(),
            generators: Vec::new(),
        })
    }

    /// The standard server, with the built-in cases and their golden files.
    pub fn builtin() -> Self {
        Self::of(builtin_cases(), Goldens::BuiltIn)
    }

    pub(crate) fn of(cases: Vec<Case>, goldens: Goldens) -> Self {
        Self { cases, goldens, ..Self::new() }
    }

    fn declare(mut self, opcode: Declaration) -> Self {
        self.own_opcodes.retain(|known| !known.rivals(opcode));
        self.own_opcodes.push(opcode);
        self
    }

    /// Adds a port opcode to every server, or replaces the one with the same name.
    pub fn port_opcode<F>(
        self,
        opcode: &'static PortOpcode,
        handler: impl Fn(Call) -> F + Clone + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), Quarantine>> + 'static,
    {
        self.declare(opcode.into())
            .with_server(move |server| server.port_opcode(opcode, handler.clone()))
    }

    /// The same for a ring opcode.
    pub fn ring_opcode<F>(
        self,
        opcode: &'static RingOpcode,
        handler: impl Fn(Request) -> F + Clone + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), Failure>> + 'static,
    {
        self.declare(opcode.into())
            .with_server(move |server| server.ring_opcode(opcode, handler.clone()))
    }

    /// Changes every server before it starts. A case's own changes come after these. State that
    /// handlers share should be made in here, so that each run starts afresh.
    pub fn with_server(
        mut self,
        configure: impl Fn(Builder) -> Builder + Send + Sync + 'static,
    ) -> Self {
        self.configure.push(Arc::new(configure));
        self
    }

    /// Adds a case.
    pub fn case(mut self, case: Case) -> Self {
        self.cases.push(case);
        self
    }

    /// Keeps the cases' golden files in `folder`.
    pub fn golden_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { goldens: Goldens::Folder(folder.into()), ..self }
    }

    /// States what must hold of every lane's request with `opcode`, whatever a fuzzer sends. It may
    /// also fail by panicking. It is not asked about a run in which a request could fail for other
    /// reasons: a visible fault, a refused permission, tight limits or a hostile device.
    pub fn property(
        mut self,
        opcode: impl Into<Declaration>,
        property: impl Fn(&Exchanged) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.properties.push((opcode.into(), Arc::new(property)));
        self
    }

    /// Helps the fuzzer with fields that have a structure of their own, such as a format string.
    /// Requests get the numbers and bytes that `generator` [sends](Talk::send), a pointee under its
    /// stream's name, and the fields that it leaves out are drawn from their roles. Shrinking can
    /// make any of them smaller.
    pub fn generator(
        mut self,
        opcode: impl Into<Declaration>,
        generator: impl Fn(&mut Draw) -> Talk + Send + Sync + 'static,
    ) -> Self {
        let opcode = opcode.into();
        self.generators.retain(|(known, _)| *known != opcode);
        self.generators.push((opcode, Arc::new(generator)));
        self
    }

    /// Says that a request with `opcode` may rightly wait for ever, as one that takes from an empty
    /// queue does. A fuzzer's run that has one then ends once nobody can move, and is no hang.
    pub fn may_wait(mut self, opcode: impl Into<Declaration>) -> Self {
        self.waiting.push(opcode.into());
        self
    }

    /// An opcode that has been described, but that the suite was never given.
    pub(crate) fn stray_opcode(&self) -> Option<&'static str> {
        let (known, with_properties) = (self.opcodes(), self.properties.iter().map(|(of, _)| of));
        let mut described =
            with_properties.chain(self.generators.iter().map(|(of, _)| of)).chain(&self.waiting);
        described
            .find(|opcode| !known.iter().any(|known| known.rivals(**opcode)))
            .map(|opcode| opcode.name())
    }

    /// The cases, each with this suite's server, for a [`Runner`](crate::Runner).
    pub fn cases(&self) -> Vec<Case> {
        self.cases.iter().map(|case| self.serving(case.clone())).collect()
    }

    /// Where the golden files are.
    pub fn goldens(&self) -> &Goldens {
        &self.goldens
    }

    /// Every opcode that its server has.
    pub fn opcodes(&self) -> Vec<Declaration> {
        let ring = ring::opcodes::ALL.iter().map(|&opcode| opcode.into());
        let standard = ring.chain(ports::opcodes::ALL.iter().map(|&opcode| opcode.into()));
        let kept = standard.filter(|&known| !self.own_opcodes.iter().any(|own| own.rivals(known)));
        kept.chain(self.own_opcodes.iter().copied()).collect()
    }

    pub(crate) fn configure(&self, server: Builder) -> Builder {
        self.configure.iter().fold(server, |server, configure| configure(server))
    }

    pub(crate) fn find_case(&self, name: &str) -> Option<Case> {
        let case = self.cases.iter().find(|case| case.name() == name)?;
        Some(self.serving(case.clone()))
    }

    /// `case`, with this suite's changes to the server ahead of its own.
    pub(crate) fn serving(&self, case: Case) -> Case {
        case.after_configuring(&self.configure)
    }
}

impl fmt::Debug for Suite {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let opcodes: Vec<_> = self.own_opcodes.iter().map(|opcode| opcode.name()).collect();
        f.debug_struct("Suite")
            .field("opcodes", &opcodes)
            .field("cases", &self.cases)
            .finish_non_exhaustive()
    }
}
