//! What threads do to each other, and what is found when they get it wrong.

mod advice;
mod barriers;
mod calls;
mod faults;
mod idioms;
mod observation;
mod ordering;
mod rehearsals;
mod rejections;
mod short_ways;
mod spins;

use warpcall_ptx::{Launch, Machine, Module};
use warpcall_sim::{Finding, FindingKind, Placement, Report, SimMemory, Simulation};

const OUT_WORDS: usize = 256;

/// A kernel in which `%out` points to 256 words, `%own` to the thread's word among its block's,
/// `%t` and `%b` are its thread and block, and `%first` and `%home` say whether those are 0.
#[derive(Clone)]
struct Test {
    globals: String,
    body: String,
    blocks: u32,
    threads: u32,
    resident_blocks: u32,
    steps_max: u64,
}

#[derive(Debug, PartialEq)]
struct Ran {
    out: Vec<u32>,
    finding: Option<Finding>,
    races: Vec<Finding>,
    steps: u64,
    trace_hash: u64,
}

fn kernel(blocks: u32, threads: u32, body: &str) -> Test {
    let (globals, body) = (String::new(), body.to_owned());
    Test { globals, body, blocks, threads, resident_blocks: 1000, steps_max: 3_000_000 }
}

impl Test {
    fn with(self, globals: &str) -> Self {
        Self { globals: globals.replace('\n', " "), ..self }
    }

    /// The body starts on line 3.
    fn text(&self) -> String {
        format!(
            ".version 8.3 .target sm_90 .address_size 64 {}\n\
             .entry test(.param .u64 out) {{ .reg .pred %p<4>, %first, %home; .reg .b32 %r<8>, %t, %b; \
             .reg .b64 %d<8>, %out, %own; ld.param.u64 %out, [out]; mov.u32 %t, %tid.x; \
             mov.u32 %b, %ctaid.x; mad.wide.u32 %own, %t, 4, %out; setp.eq.u32 %first, %t, 0; \
             setp.eq.u32 %home, %b, 0;\n{}\n}}",
            self.globals, self.body
        )
    }

    fn run_in(&self, simulation: Simulation) -> Ran {
        let module = Module::parse("test.ptx", &self.text()).unwrap();
        let mut launch = Launch::new([self.blocks, 1, 1], [self.threads, 1, 1]);
        let simulation = simulation.resident_blocks(self.resident_blocks).steps_max(self.steps_max);
        let report = simulation.explaining().run(move || {
            let machine = Machine::new(|_| ());
            let out = SimMemory::zeroed("out", 4 * OUT_WORDS, Placement::Device);
            launch.arguments.push(machine.map(out).unwrap().to_le_bytes().into());
            machine.load(&module).unwrap().launch("test", &launch).unwrap().wait();
            let mut bytes = [0; 4 * OUT_WORDS];
            out.peek(0, &mut bytes);
            bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
        });
        let out = report.value.clone().unwrap_or_default();
        let Report { finding, races, steps, trace_hash, .. } = report;
        Ran { out, finding, races, steps, trace_hash }
    }

    fn plain(&self) -> Ran {
        self.run_in(Simulation::departing(Vec::new()))
    }

    /// The plain schedule, and then this many seeds.
    fn runs(&self, seeds: u64) -> impl Iterator<Item = Ran> {
        [self.plain()]
            .into_iter()
            .chain((0..seeds).map(|seed| self.run_in(Simulation::seeded(seed))))
    }

    /// Every schedule ends with `out` starting like this.
    #[track_caller]
    fn gives(&self, expected: &[u32]) {
        for ran in self.runs(20) {
            assert_eq!(ran.finding, None);
            assert_eq!(ran.out[..expected.len()], *expected);
        }
    }

    /// Some schedule has a finding, and the first is this one.
    #[track_caller]
    fn finds(&self, kind: FindingKind, phrases: &[&str]) -> u64 {
        let ran = self.runs(20).find(|ran| ran.finding.is_some()).expect("nothing was found");
        let finding = ran.finding.unwrap();
        assert_eq!(finding.kind, kind, "{}", finding.message);
        for phrase in phrases {
            assert!(finding.message.contains(phrase), "no {phrase:?} in:\n{}", finding.message);
        }
        ran.steps
    }
}

#[test]
fn a_seed_decides_the_whole_run() {
    let test = kernel(3, 40, "atom.add.u32 %r0, [%out], 1; st.volatile.u32 [%own+4], %r0;");
    let hash = |seed| test.run_in(Simulation::seeded(seed)).trace_hash;
    assert_eq!(hash(7), hash(7));
    assert_ne!(hash(7), hash(8));
}
