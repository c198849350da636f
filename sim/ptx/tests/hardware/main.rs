//! Replays what a real GPU answered for every instruction form. `docs/instructions.md` says how to
//! record it again.

mod forms;
mod recording;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use warpcall_ptx::{Launch, Machine, Module};
use warpcall_sim::{Placement, SimMemory, Simulation};

use crate::forms::{Batch, Form};
use crate::recording::Recording;

static RECORDING: LazyLock<Recording> =
    LazyLock::new(|| Recording::decode(include_bytes!("answers.zst")).expect("it is a recording"));

fn simulate(batch: &Batch, seed: u64) -> Result<Vec<u8>, String> {
    let module = Module::parse("check.ptx", &batch.ptx()).map_err(|error| error.to_string())?;
    let mut launch = Launch::new(batch.grid(), forms::BLOCK);
    let contents =
        [batch.operand_bytes(), vec![0; batch.answer_bytes()], vec![0; batch.scratch_bytes()]];
    let report = Simulation::seeded(seed).run(move || {
        let machine = Machine::new(|_| {});
        let mut answers = vec![0; contents[1].len()];
        let buffers = contents.map(|bytes| {
            SimMemory::new(bytes, Placement::Device, |at| format!("byte {at} of a buffer"))
        });
        for buffer in buffers {
            launch.arguments.push(machine.map(buffer).unwrap().to_le_bytes().into());
        }
        launch.arguments.push(forms::CONSTANT_ARGUMENT.into());
        machine.load(&module).unwrap().launch(forms::ENTRY, &launch).unwrap().wait();
        buffers[1].peek(0, &mut answers);
        answers
    });
    report.value.ok_or_else(|| format!("{:?}", report.finding))
}

/// Describes how `simulated` departs from the recording, if it does.
fn mismatch(form: &Form, rows: &[[u64; 4]], simulated: &[u8]) -> Option<String> {
    let words = |bytes: &[u8]| -> Vec<u64> {
        bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
    };
    let pairs = words(simulated).into_iter().zip(words(&RECORDING.forms.get(&form.code)?.bytes));
    let mut wrong = pairs.enumerate().filter(|(_, (simulated, recorded))| simulated != recorded);
    let (index, (simulated, recorded)) = wrong.next()?;
    let (register, row) = (&form.answers[index / rows.len()], index % rows.len());
    Some(format!(
        "{}\n    row {row}, {:x?}: {register} is {simulated:x}, and {recorded:x} on the GPU; {} more differ",
        form.code,
        &rows[row][..form.sources.len()],
        wrong.count(),
    ))
}

#[test]
fn the_recording_answers_the_very_questions_that_are_generated() {
    let mut recorded: BTreeSet<_> = RECORDING
        .forms
        .iter()
        .map(|(code, it)| (code.clone(), it.question, it.bytes.len()))
        .collect();
    for batch in forms::batches() {
        for (form, question, bytes) in batch.split(&vec![0; batch.answer_bytes()]) {
            let is_recorded = recorded.remove(&(form.code.clone(), question, bytes.len()));
            assert!(is_recorded, "`{}` is not recorded with these operands", form.code);
        }
    }
    assert_eq!(recorded.first(), None, "a form is recorded, but no longer generated");
}

#[test]
fn every_form_answers_as_the_gpu_did() {
    let mut failures = Vec::new();
    for (batch, seed) in forms::batches().iter().zip(0..) {
        match simulate(batch, seed) {
            Ok(answers) => failures.extend(
                (batch.split(&answers).into_iter())
                    .filter_map(|(form, _, simulated)| mismatch(form, &batch.rows, simulated)),
            ),
            Err(error) => failures.push(format!("kernel {seed}: {error}")),
        }
    }
    let Recording { card, driver, .. } = &*RECORDING;
    assert!(failures.is_empty(), "unlike {card} with driver {driver}:\n{}", failures.join("\n"));
}
