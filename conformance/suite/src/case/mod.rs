//! Describing a case: its warps, their requests, and what should come of them.

mod cut;
mod generated;
mod plan;
mod ports;
mod ring;
mod scenario;
mod setup;
mod value;

use std::fmt;
use std::sync::Arc;

use warpcall_ptx::Module;
use warpcall_server::{Builder, Limits};
use warpcall_wire::Permission;
use warpcall_wire::ports::Side;
use warpcall_world::Memory;

use crate::fuzz::drawn::Drawn;
use crate::fuzz::workload::Workload;
use crate::program::{Bench, Program};
pub(crate) use cut::{Holds, WarpCut};
pub(crate) use generated::{Generated, Scribble};
pub use plan::Region;
pub(crate) use plan::{
    FILLER, Heaps, LanePlan, Plan, Probe, Protocol, Readout, RingReadout, StepPlan, WarpPlan,
};
pub use ports::{PortCall, PortWarp, Ports, Talk, Wakeup};
pub(crate) use ring::Outputs;
pub use ring::{Answer, Pending, Request, Ring, RingWarp};
pub use scenario::Scenario;
pub(crate) use scenario::{Entry, GRANTED, Scene};
pub(crate) use setup::{Setup, feature};
pub use value::Value;
pub(crate) use value::{Fields, field, latin1, show_fields};

type Interceptor = dyn Fn(Side, Region, Arc<dyn Memory>) -> Arc<dyn Memory> + Send + Sync;

pub(crate) type Configure = Arc<dyn Fn(Builder) -> Builder + Send + Sync>;
type Build = dyn Fn(Option<&[WarpCut]>) -> Result<Body, String> + Send + Sync;

type Description<P> = Box<dyn Fn(&mut Scenario<P>) + Send + Sync>;

/// What a case runs.
pub(crate) enum Body {
    Scripts(Arc<Plan>),
    Program(Program),
}

/// One conformance case. It is cheap to make and to clone: its scripts are built when it runs.
#[derive(Clone)]
pub struct Case {
    name: String,
    basis: &'static str,
    large: bool,
    has_server: bool,
    pub(crate) setup: Setup,
    build: Arc<Build>,
    configure: Vec<Configure>,
    interceptors: Vec<Arc<Interceptor>>,
    kernel: Option<Module>,
    drawn: Option<Drawn>,
}

impl Case {
    /// Here and below, a case's closures soon become `dyn`. Otherwise each of hundreds would get its
    /// own copy of the code that compiles it, and those were half of the crate.
    fn new<P: Default + 'static>(
        name: String,
        basis: &'static str,
        describe: Description<P>,
        compile: fn(Scenario<P>) -> Result<Plan, String>,
    ) -> Self {
        let build = move |cut: Option<&[WarpCut]>| compile(Scenario::described_by(&*describe, cut));
        Self::of(name, basis, Arc::new(move |cut| Ok(Body::Scripts(Arc::new(build(cut)?)))))
    }

    fn of(name: String, basis: &'static str, build: Arc<Build>) -> Self {
        let (configure, interceptors) = (Vec::new(), Vec::new());
        Self {
            name,
            basis,
            large: false,
            has_server: true,
            setup: Setup::default(),
            build,
            configure,
            interceptors,
            kernel: None,
            drawn: None,
        }
    }

    /// A case whose actors are host threads and streams. It has no server, and cannot be cut.
    pub(crate) fn program(
        name: impl Into<String>,
        basis: &'static str,
        program: impl Fn(&Bench) + Send + Sync + 'static,
    ) -> Self {
        let program: Program = Arc::new(program);
        let build = Arc::new(move |_: Option<&[WarpCut]>| Ok(Body::Program(program.clone())));
        Self { has_server: false, ..Self::of(name.into(), basis, build) }
    }

    /// A case whose requests the seed decides. Where no seed is given, they are those of seed 0.
    pub(crate) fn drawn_by(name: String, drawn: Drawn) -> Self {
        let own = drawn.clone();
        let build = move |cut: Option<&[WarpCut]>| own.compile(&own.workload(0))?.body(cut);
        Self { drawn: Some(drawn), ..Self::of(name, "its opcode file", Arc::new(build)) }
    }

    pub(crate) fn drawn(&self) -> Option<&Drawn> {
        self.drawn.as_ref()
    }

    /// The same case and server, with the requests that were drawn for one seed.
    pub(crate) fn making(&self, workload: &Workload) -> Result<Self, String> {
        let drawn = self.drawn().ok_or("its requests are not drawn")?;
        Ok(Self { build: drawn.compile(workload)?.build, drawn: None, ..self.clone() })
    }

    /// A case on the request ring, named `suite/topic/name`. `basis` says where its expectations
    /// come from, which must not be the server under test.
    pub fn ring(
        name: impl Into<String>,
        basis: &'static str,
        describe: impl Fn(&mut Scenario<Ring>) + Send + Sync + 'static,
    ) -> Self {
        Self::new(name.into(), basis, Box::new(describe), Scenario::into_ring_plan)
    }

    /// The same on lockstep ports.
    pub fn ports(
        name: impl Into<String>,
        basis: &'static str,
        describe: impl Fn(&mut Scenario<Ports>) + Send + Sync + 'static,
    ) -> Self {
        Self::new(name.into(), basis, Box::new(describe), Scenario::into_port_plan)
    }

    /// Marks a case that takes seconds, so that it gets one seed unless a count is asked for.
    pub fn large(self) -> Self {
        Self { large: true, ..self }
    }

    /// The same case under another name.
    pub fn renamed(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Has a port case run on [packed](warpcall_wire::ports::PortLayout::packed) lanes, where only
    /// declared words arrive. The hand-over cannot ask that of a server in another process.
    pub fn with_packed_lanes(self) -> Self {
        let build = self.build.clone();
        let packed = move |cut: Option<&[WarpCut]>| {
            let mut body = build(cut)?;
            if let Body::Scripts(plan) = &mut body {
                let plan = Arc::get_mut(plan).ok_or("its layout cannot be changed")?;
                if let Protocol::Ports(layout) = &mut plan.protocol {
                    *layout = layout.packed();
                }
            }
            Ok(body)
        };
        Self { build: Arc::new(packed), ..self }
    }

    /// Changes the server before it starts, to add or replace opcodes, say. A server in
    /// [another process](crate::Runner::server_command) is not changed, so it must claim them.
    pub fn with_server(
        mut self,
        configure: impl Fn(Builder) -> Builder + Send + Sync + 'static,
    ) -> Self {
        self.configure.push(Arc::new(configure));
        self
    }

    /// Gives the server the default limits, as `change` leaves them.
    pub fn with_limits(mut self, change: impl FnOnce(&mut Limits)) -> Self {
        let mut limits = Limits::default();
        change(&mut limits);
        self.setup.limits = Some(limits);
        self.needing(feature::LIMITS).with_server(move |server| server.limits(limits))
    }

    /// Gives the ports' MALLOC `bytes` at `address` to hand out. No lane touches them.
    pub fn with_device_heap(mut self, address: u64, bytes: u64) -> Self {
        self.setup.device_heap = Some((address, bytes));
        self.with_server(move |server| server.device_heap(address, bytes))
    }

    /// Skips the case for a server in another process that does not claim `feature`, which is a
    /// word in lower case.
    pub fn needing(mut self, feature: &'static str) -> Self {
        self.setup.features.push(feature);
        self
    }

    /// Marks a case that is about its release and its lane count. Any other is moved to those that
    /// a server in another process claims.
    pub fn only_in_its_layout(mut self) -> Self {
        self.setup.is_layout_fixed = true;
        self
    }

    /// Hands a server in another process its memory as it came, not initialised.
    pub(crate) fn on_dirty_memory(mut self) -> Self {
        self.setup.is_memory_dirty = true;
        self
    }

    /// Grants the server a permission.
    pub fn allowing(mut self, permission: Permission) -> Self {
        self.setup.permissions.push(permission);
        self.with_server(move |server| server.allow(permission))
    }

    /// Puts a wrapper between one side and its memory, to plant a defect. On `cuda` and with
    /// [`Client::Ptx`](crate::Client::Ptx) the client is the kernel, and only the server can be wrapped.
    pub fn with_interceptor(
        mut self,
        wrap: impl Fn(Side, Region, Arc<dyn Memory>) -> Arc<dyn Memory> + Send + Sync + 'static,
    ) -> Self {
        self.interceptors.push(Arc::new(wrap));
        self
    }

    /// Has [`Client::Ptx`](crate::Client::Ptx) run another build of [the script
    /// kernel](crate::kernel::SOURCE), such as one from headers with a defect.
    pub fn with_kernel(self, kernel: Module) -> Self {
        Self { kernel: Some(kernel), ..self }
    }

    pub(crate) fn kernel(&self) -> &Module {
        self.kernel.as_ref().unwrap_or_else(|| &crate::kernel::MODULE)
    }

    /// The case's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it is a case of the ring or of the ports.
    pub fn has_server(&self) -> bool {
        self.has_server
    }

    /// Whether a [`StorageLibrary`](crate::StorageLibrary) has a part in it.
    pub fn uses_storage(&self) -> bool {
        self.name.starts_with("storage/")
    }

    pub(crate) fn basis(&self) -> &'static str {
        self.basis
    }

    /// Whether it is [large](Self::large).
    pub fn is_large(&self) -> bool {
        self.large
    }

    /// The whole case, or the warps in `cut`.
    pub(crate) fn body(&self, cut: Option<&[WarpCut]>) -> Result<Body, String> {
        // A name goes into a file's path and a command to paste, so it must be plain in both.
        let is_plain = |part: &str| {
            !part.is_empty()
                && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        if !self.name.split('/').all(is_plain) {
            return Err("a name is letters, digits and `_`, in parts divided by `/`".to_owned());
        }
        (self.build)(cut)
    }

    /// Puts `first` ahead of the case's own changes to the server.
    pub(crate) fn after_configuring(mut self, first: &[Configure]) -> Self {
        self.configure.splice(..0, first.iter().cloned());
        self
    }

    pub(crate) fn configure(&self, server: Builder) -> Builder {
        self.configure.iter().fold(server, |server, configure| configure(server))
    }

    pub(crate) fn intercept(
        &self,
        side: Side,
        region: Region,
        memory: Arc<dyn Memory>,
    ) -> Arc<dyn Memory> {
        self.interceptors.iter().fold(memory, |memory, wrap| wrap(side, region, memory))
    }
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Case").field(&self.name).finish()
    }
}
