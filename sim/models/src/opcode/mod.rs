//! A loom model made from an opcode's declaration.

mod inputs;
mod outcome;
mod port;
mod ring;

use std::sync::Arc;

use warpcall_server::{Builder, Call, Failure, Quarantine, Request};
use warpcall_wire::ports::PortOpcode;
use warpcall_wire::ring::RingOpcode;

use self::inputs::{Inputs, SAMPLE_CONTENTS, SAMPLE_FILE};
pub use self::outcome::Outcome;
use crate::explore;
use crate::stage::{Size, Stage};
use crate::world::{Sandbox, execution};
use crate::{Depth, Explored, Reason, Rejected};

/// With more, no exploration would end.
const WARPS_MAX: u32 = 2;
const LANES_MAX: u32 = 64;

type Expectation = Arc<dyn Fn(&Outcome) + Send + Sync>;

#[derive(Clone, Copy)]
enum Opcode {
    Port(&'static PortOpcode),
    Ring(&'static RingOpcode),
}

/// One call of an opcode by each lane, against the real server with one driver and a worker.
///
/// The server has the opcode's permission and a temporary folder, which is put back before each
/// execution. It has no commands, libraries or sockets, and its timers end at once. The handler
/// must do the same whenever it is given the same.
///
/// What is not given gets a sample for its role. A path is `sample`, a file that exists, and a
/// handle is that file, opened for reading and writing.
#[derive(Clone)]
#[must_use = "a model does nothing until it is checked"]
pub struct Model {
    opcode: Opcode,
    register: Arc<dyn Fn(Builder) -> Builder + Send + Sync>,
    size: Size,
    depth: Depth,
    executions_max: u64,
    inputs: Inputs,
    files: Vec<(String, Vec<u8>)>,
    expectations: Vec<Expectation>,
    expected_files: Vec<(String, Vec<u8>)>,
}

impl Model {
    /// Two lanes of one warp call `opcode` through one port.
    ///
    /// Where a field of the client's decides a choice or a repetition, and is not given, the call
    /// is explored with it clear and with it set. It is clear from the second time that it is sent.
    pub fn port_call<F>(
        opcode: &'static PortOpcode,
        handler: impl Fn(Call) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), Quarantine>> + 'static,
    {
        let handler = Arc::new(handler);
        Self::new(Opcode::Port(opcode), Size { lanes: 2, ..Size::PORT }, move |builder| {
            let handler = handler.clone();
            builder.allow(opcode.permission).port_opcode(opcode, move |call| handler(call))
        })
    }

    /// One lane makes a request with `opcode`.
    ///
    /// Its values are `offset`, `count`, `handle` and `compression`, and its bytes are `name` and
    /// `payload`, as far as the declaration has them. An answer of ERROR is a rejection, unless
    /// there is an [`expect`](Self::expect) to judge it.
    ///
    /// ```
    /// use warpcall_models::Model;
    /// use warpcall_server::Request;
    /// use warpcall_wire::ring::{Data, RingOpcode, Scalar};
    ///
    /// static FILL: RingOpcode =
    ///     RingOpcode::new("FILL", 1000).with_offset(Scalar::Value).with_data(Data::Result);
    ///
    /// let fill = async |request: Request| {
    ///     request.deliver(&vec![request.record().offset as u8; request.room().len()]).await
    /// };
    /// Model::ring_request(&FILL, fill)
    ///     .value("offset", 9)
    ///     .value("count", 3)
    ///     .expect(|request| assert_eq!(request.got_bytes("result"), [9, 9, 9]))
    ///     .check()?;
    /// # Ok::<(), warpcall_models::Rejected>(())
    /// ```
    pub fn ring_request<F>(
        opcode: &'static RingOpcode,
        handler: impl Fn(Request) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), Failure>> + 'static,
    {
        let handler = Arc::new(handler);
        Self::new(Opcode::Ring(opcode), Size::RING, move |builder| {
            let handler = handler.clone();
            builder.allow(opcode.permission).ring_opcode(opcode, move |request| handler(request))
        })
    }

    fn new(
        opcode: Opcode,
        size: Size,
        register: impl Fn(Builder) -> Builder + Send + Sync + 'static,
    ) -> Self {
        Self {
            opcode,
            register: Arc::new(register),
            size,
            depth: Depth::preemptions(2),
            executions_max: 100_000,
            inputs: Inputs::default(),
            files: vec![(SAMPLE_FILE.to_owned(), SAMPLE_CONTENTS.to_vec())],
            expectations: Vec::new(),
            expected_files: Vec::new(),
        }
    }

    /// Sets how many lanes of each warp take part, from 1 to 64.
    pub fn lanes(mut self, lanes: u32) -> Self {
        self.size.lanes = lanes;
        self
    }

    /// Sets how many warps call at once: 1 or 2. With a port or a slot each, their handlers overlap.
    /// With 2 there is no worker, and the driver runs the jobs between its polls.
    pub fn warps(mut self, warps: u32) -> Self {
        self.size.warps = warps;
        self
    }

    /// Sets how far loom goes: `Depth::preemptions(2)` by default.
    pub fn depth(self, depth: Depth) -> Self {
        Self { depth, ..self }
    }

    /// Sets after how many executions it gives up, with [`Reason::TooLarge`]: 100,000 by default.
    pub fn executions_max(mut self, executions_max: u64) -> Self {
        self.executions_max = executions_max;
        self
    }

    /// Gives every lane's value for a field.
    pub fn value(self, name: &str, value: u64) -> Self {
        self.values(name, [value])
    }

    /// Gives the lanes, warp by warp, one each of `values`, starting over if they run out.
    pub fn values(mut self, name: &str, values: impl IntoIterator<Item = u64>) -> Self {
        self.inputs.values.insert(name.to_owned(), values.into_iter().collect());
        self
    }

    /// Gives every lane's bytes for a stream or a text. A port's path or string gets its NUL added.
    pub fn bytes(self, name: &str, bytes: impl AsRef<[u8]>) -> Self {
        self.bytes_each(name, [bytes])
    }

    /// As [`values`](Self::values), for bytes.
    pub fn bytes_each(mut self, name: &str, each: impl IntoIterator<Item: AsRef<[u8]>>) -> Self {
        let each = each.into_iter().map(|bytes| bytes.as_ref().to_vec());
        self.inputs.bytes.insert(name.to_owned(), each.collect());
        self
    }

    /// Puts a file in the server's folder. It may replace `sample`.
    pub fn file(mut self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        self.files.push((name.to_owned(), contents.as_ref().to_vec()));
        self
    }

    /// Adds assertions, which see each lane's call in each execution.
    pub fn expect(mut self, assertions: impl Fn(&Outcome) + Send + Sync + 'static) -> Self {
        self.expectations.push(Arc::new(assertions));
        self
    }

    /// Says what a file holds once the server has shut down.
    pub fn expect_file(mut self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        self.expected_files.push((name.to_owned(), contents.as_ref().to_vec()));
        self
    }

    /// Explores the model, and stops at the first execution that goes wrong.
    pub fn check(&self) -> Result<Explored, Rejected> {
        let Size { warps, lanes, .. } = self.size;
        if !(1..=WARPS_MAX).contains(&warps) || !(1..=LANES_MAX).contains(&lanes) {
            return Err(Rejected::setup(format!(
                "a model has 1 to {WARPS_MAX} warps of 1 to {LANES_MAX} lanes, not {warps} of {lanes}"
            )));
        }
        // A fourth busy thread would multiply the executions, so with two warps the driver runs the jobs.
        let size = Size { workers: (warps == 1).into(), ..self.size };
        let (size, variants) = match self.opcode {
            Opcode::Port(opcode) => {
                (Size { ports: warps, ..size }, port::variants(opcode, &self.inputs)?)
            }
            Opcode::Ring(opcode) => {
                ring::validate(opcode, &self.inputs)?;
                let slots = (warps * lanes).next_power_of_two();
                (Size { slots, ..size }, vec![self.inputs.clone()])
            }
        };
        let mut executions = 0;
        for inputs in variants {
            let model = Arc::new(Self { inputs, ..self.clone() });
            let sandbox = Sandbox::new(self.files.clone()).map_err(Rejected::setup)?;
            let body = Stage::body(size, sandbox, None, move |stage| model.play(stage));
            match explore::under_loom(self.depth, self.executions_max, body) {
                Ok(explored) => executions += explored.executions,
                Err(rejected) => {
                    return Err(Rejected {
                        executions: executions + rejected.executions,
                        ..rejected
                    });
                }
            }
        }
        Ok(Explored { executions })
    }

    fn play(self: &Arc<Self>, stage: &Stage) {
        let builder = (self.register)(stage.server());
        match self.opcode {
            Opcode::Port(opcode) => port::play(stage, builder, opcode, self),
            Opcode::Ring(opcode) => ring::play(stage, builder, opcode, self),
        }
        for (name, expected) in &self.expected_files {
            let text = |bytes: &[u8]| bytes.escape_ascii().to_string();
            match stage.sandbox.read(name) {
                Ok(found) => {
                    execution::expect_eq(&format!("the file {name}"), text(&found), text(expected))
                }
                Err(error) => {
                    execution::fail(Reason::Mismatch, format!("cannot read {name}: {error}"))
                }
            }
        }
    }

    fn judge(&self, outcome: &Outcome) {
        if self.expectations.is_empty() && !outcome.succeeded() {
            let advice = "give it other values, or an `expect` that allows this";
            execution::fail(Reason::Mismatch, format!("{outcome} got ERROR; {advice}"));
        }
        for assertions in &self.expectations {
            execution::expect_no_panic(outcome, || assertions(outcome));
        }
    }
}
