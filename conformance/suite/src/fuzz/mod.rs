//! Fuzzing a server with requests that are generated from its opcodes' declarations.

pub(crate) mod compile;
mod draw;
pub(crate) mod drawn;
pub(crate) mod fields;
mod generate;
mod scripted;
pub(crate) mod standard;
pub(crate) mod workload;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use proptest::collection::vec;
use proptest::num::u8::ANY;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngSeed, TestRunner};

pub use self::draw::Draw;
use crate::finding::Violation;
use crate::interrupt::Interrupt;
use crate::replay::{Attempt, Schedule, Subject, shrink};
use crate::{Client, Counterexample, Declaration, Faults, Replay, RunError, Suite};

/// Enough for the largest workload. Shorter inputs run dry, and so end in simple requests.
const INPUT_BYTES_MAX: usize = 1500;

/// What the generated devices do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// They make well-formed requests, under any schedule and with the host's faults. Every rule and
    /// [property](Suite::property) must hold.
    Requests,
    /// They also write anything anywhere at any time. The server must not panic, fault, leak, leave
    /// its folder or fail to shut down.
    Hostile,
}

/// A name that is none of the suite's opcodes.
#[derive(Clone, Debug, thiserror::Error)]
#[error("there is no opcode {typed:?}. Did you mean {nearest}?")]
pub struct UnknownOpcode {
    typed: String,
    nearest: &'static str,
}

/// How long a [search](Fuzzer::search) goes on if it finds nothing.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Effort {
    Runs(u64),
    Time(Duration),
}

/// How a search went.
#[derive(Debug)]
#[non_exhaustive]
pub struct Searched {
    /// How many inputs were tried.
    pub runs: u64,
    /// What the last one found, shrunk and saved.
    pub failure: Option<Counterexample>,
}

/// Fuzzes a [`Suite`]'s server in the simulator. It reaches only a temporary folder: commands,
/// libraries and sockets are pretended.
///
/// ```
/// use warpcall_suite::{Fuzzer, Suite, Target};
///
/// Fuzzer::new(Suite::new(), Target::Requests).only_opcodes(&["fseek"])?.check();
/// # Ok::<(), warpcall_suite::UnknownOpcode>(())
/// ```
///
/// An opcode of your own may say which values to try, and what must hold of its answers:
///
/// ```
/// use warpcall_server::Request;
/// use warpcall_suite::{Fuzzer, Suite, Talk, Target};
/// use warpcall_wire::ring::{Data, RingOpcode, Scalar};
///
/// static FILL: RingOpcode =
///     RingOpcode::new("FILL", 1000).with_offset(Scalar::Value).with_data(Data::Result);
///
/// let fill = async |request: Request| {
///     request.deliver(&vec![request.record().offset as u8; request.room().len()]).await
/// };
/// let suite = Suite::new()
///     .ring_opcode(&FILL, fill)
///     .generator(&FILL, |draw| Talk::new().send("offset", draw.within(0..=255)))
///     .property(&FILL, |request| match request.failed() {
///         true => Ok(()),
///         false => request.expect("bytes", vec![request.number("offset")? as u8; request.number("count")? as usize]),
///     });
/// Fuzzer::new(suite, Target::Requests).check();
/// ```
#[derive(Clone)]
#[must_use]
pub struct Fuzzer {
    suite: Suite,
    target: Target,
    themes: Vec<Declaration>,
    replay_folder: PathBuf,
    shrinks: bool,
    stray_opcode: Option<&'static str>,
    interrupt: Interrupt,
}

impl Fuzzer {
    /// A fuzzer of the suite's own opcodes, or of every standard one if it has none.
    pub fn new(suite: Suite, target: Target) -> Self {
        let themes =
            if suite.own_opcodes.is_empty() { suite.opcodes() } else { suite.own_opcodes.clone() };
        Self {
            stray_opcode: suite.stray_opcode(),
            suite,
            target,
            themes,
            replay_folder: Replay::FOLDER.into(),
            shrinks: true,
            interrupt: Interrupt::default(),
        }
    }

    /// Concentrates on these opcodes, if there are any. Others still come between them, to make
    /// handles and to interfere. Letter case does not count, and `ring/` or `ports/` may come first.
    pub fn only_opcodes(self, names: &[impl AsRef<str>]) -> Result<Self, UnknownOpcode> {
        let (all, mut themes) = (self.suite.opcodes(), Vec::new());
        for typed in names.iter().map(AsRef::as_ref) {
            let plain = |name: &str| name.trim().to_uppercase().replace('-', "_");
            let name = plain(typed);
            let is_named = |opcode: &&Declaration| {
                let protocol = if opcode.is_ring() { "RING/" } else { "PORTS/" };
                name.strip_prefix(protocol).unwrap_or(&name) == plain(opcode.name())
            };
            if !all.iter().any(|opcode| is_named(&opcode)) {
                let nearest = all
                    .iter()
                    .map(|opcode| opcode.name())
                    .min_by_key(|known| strsim::osa_distance(&name, known));
                return Err(UnknownOpcode {
                    typed: typed.to_owned(),
                    nearest: nearest.unwrap_or_default(),
                });
            }
            themes.extend(all.iter().filter(is_named));
        }
        Ok(if themes.is_empty() { self } else { Self { themes, ..self } })
    }

    /// Sets where replay files go: [`Replay::FOLDER`] by default.
    pub fn replay_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { replay_folder: folder.into(), ..self }
    }

    /// Saves a failure as it was found.
    pub fn without_shrinking(self) -> Self {
        Self { shrinks: false, ..self }
    }

    /// Ends a [search](Self::search) soon after `flag` is set.
    pub fn interrupted_by(self, flag: Arc<AtomicBool>) -> Self {
        Self { interrupt: Interrupt(flag), ..self }
    }

    /// Runs the requests and the schedule that `input` stands for. Any bytes stand for some. A
    /// failure is shrunk and saved.
    pub fn try_input(&self, input: &[u8]) -> Result<Option<Counterexample>, RunError> {
        if let Some(opcode) = self.stray_opcode {
            return Err(RunError::StrayOpcode(opcode));
        }
        let mut draw = Draw::new(input);
        let seed = draw.within(0..=u32::MAX.into()).cast_unsigned();
        let subject = Subject::Generated(generate::workload(
            &mut draw,
            &self.suite,
            &self.themes,
            self.target,
        ));
        // A hostile device stops anyway.
        let faults = match Faults::BySeed.at(seed) {
            Faults::Stop if self.target == Target::Hostile => Faults::Visible,
            faults => faults,
        };
        let attempt =
            Attempt { subject, client: Client::Model, faults, schedule: Schedule::Seed(seed) };
        let Some(Violation { rule, message, .. }) = attempt.violation(&self.suite)? else {
            return Ok(None);
        };
        let attempt = if self.shrinks {
            shrink(&self.suite, attempt, rule, &self.interrupt)?
        } else {
            attempt
        };
        let failure = attempt.tell(&self.suite)?.filter(|failure| failure.rule == rule);
        let failure = failure.ok_or(RunError::Unrepeatable { rule, message })?;
        Ok(Some(failure.saved_in(&self.replay_folder)))
    }

    /// The same for a cargo-fuzz target: `fuzz_target!(|input: &[u8]| FUZZER.assert_input(input))`.
    ///
    /// # Panics
    ///
    /// With the failure's story, if there is one, or if the run could not be carried out.
    #[track_caller]
    pub fn assert_input(&self, input: &[u8]) {
        assert_clean(self.try_input(input));
    }

    fn search_with(&self, mut runner: TestRunner, effort: Effort) -> Result<Searched, RunError> {
        let (inputs, started) = (vec(ANY, 0..=INPUT_BYTES_MAX), Instant::now());
        let mut searched = Searched { runs: 0, failure: None };
        let goes_on = |runs| match effort {
            Effort::Runs(runs_max) => runs < runs_max,
            Effort::Time(time) => started.elapsed() < time,
        };
        while searched.failure.is_none() && goes_on(searched.runs) && !self.interrupt.is_raised() {
            // proptest would shrink the bytes, and shrinking the requests themselves goes further.
            let input = inputs.new_tree(&mut runner).expect("no bytes are rejected").current();
            searched = Searched { runs: searched.runs + 1, failure: self.try_input(&input)? };
        }
        Ok(searched)
    }

    /// Tries random inputs until one fails. The same `seed` gives the same inputs.
    pub fn search(&self, seed: u64, effort: Effort) -> Result<Searched, RunError> {
        self.search_with(
            TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), ..Config::default() }),
            effort,
        )
    }

    /// A search for `cargo test`. proptest supplies the inputs, so `PROPTEST_CASES` sets how many
    /// (256 by default), and they are new each time unless `PROPTEST_RNG_SEED` is set.
    ///
    /// # Panics
    ///
    /// As [`assert_input`](Self::assert_input) does.
    #[track_caller]
    pub fn check(&self) {
        let runner = TestRunner::default();
        let effort = Effort::Runs(runner.config().cases.into());
        assert_clean(self.search_with(runner, effort).map(|searched| searched.failure));
    }
}

#[track_caller]
fn assert_clean(outcome: Result<Option<Counterexample>, RunError>) {
    match outcome {
        Ok(None) => {}
        Ok(Some(failure)) => panic!("{}", failure.report()),
        Err(error) => panic!("cannot fuzz: {error}"),
    }
}

impl fmt::Debug for Fuzzer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Fuzzer")
            .field("suite", &self.suite)
            .field("target", &self.target)
            .finish_non_exhaustive()
    }
}
