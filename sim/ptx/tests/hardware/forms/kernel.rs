//! Kernels that run forms. Those with the same operands share one, which spares the driver's compiler.

use std::collections::BTreeMap;
use std::fmt::Write;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Form, operands};

pub const ENTRY: &str = "check";
pub const BLOCK: [u32; 3] = [8, 4, 2];
/// The kernel's last argument, after the addresses of the operands, the answers and the scratch.
pub const CONSTANT_ARGUMENT: [u8; 16] =
    *b"\x81\x92\xa3\xb4\x45\x56\x67\x78\xf9\x0a\x9b\x2c\xbd\x4e\xdf\xe0";
const FORMS_MAX: usize = 64;

/// Its first lines, up to where a thread has its operands.
const PROLOGUE: &str = include_str!("prologue.ptx");

/// One kernel.
pub struct Batch {
    pub forms: Vec<Form>,
    /// One for each thread.
    pub rows: Vec<[u64; 4]>,
}

pub fn batches() -> Vec<Batch> {
    let mut groups = BTreeMap::<_, Vec<Form>>::new();
    for form in super::all() {
        groups.entry((form.sources.clone(), form.rows)).or_default().push(form);
    }
    let mut batches = Vec::new();
    for ((sources, count), mut forms) in groups {
        let rows = operands::rows(&sources, count);
        while !forms.is_empty() {
            let forms = forms.drain(..forms.len().min(FORMS_MAX)).collect();
            batches.push(Batch { forms, rows: rows.clone() });
        }
    }
    batches
}

impl Batch {
    pub fn grid(&self) -> [u32; 3] {
        let blocks = self.rows.len() as u32 / BLOCK.iter().product::<u32>();
        if blocks.is_multiple_of(6) { [blocks / 6, 3, 2] } else { [blocks, 1, 1] }
    }

    pub fn operand_bytes(&self) -> Vec<u8> {
        self.rows.as_flattened().iter().flat_map(|operand| operand.to_le_bytes()).collect()
    }

    /// Each answer is a column of 8 bytes for each row.
    pub fn answer_bytes(&self) -> usize {
        self.forms.iter().map(|form| 8 * form.answers.len() * form.rows).sum()
    }

    pub fn scratch_bytes(&self) -> usize {
        16 * self.rows.len()
    }

    /// Each form with its part of `answers`, and a hash of what it was asked.
    pub fn split<'a>(&self, mut answers: &'a [u8]) -> Vec<(&Form, u64, &'a [u8])> {
        let operands = xxh3_64(&self.operand_bytes());
        let split = |form| {
            let Form { answers: registers, rows, .. }: &Form = form;
            let own =
                answers.split_off(..8 * registers.len() * rows).expect("all answers are there");
            (form, xxh3_64_with_seed(registers.concat().as_bytes(), operands), own)
        };
        self.forms.iter().map(split).collect()
    }

    pub fn ptx(&self) -> String {
        let (mut text, mut offset) = (PROLOGUE.to_owned(), 0);
        for form in &self.forms {
            _ = writeln!(text, "\t{}", form.code);
            for answer in &form.answers {
                let address = format!("[%answers+{offset}]");
                _ = match &answer[..2] {
                    "%p" => writeln!(
                        text,
                        "\tselp.b32 %truth, 1, 0, {answer}; st.global.b32 {address}, %truth;"
                    ),
                    "%b" => writeln!(text, "\tst.global.b8 {address}, {answer};"),
                    "%h" => writeln!(text, "\tst.global.b16 {address}, {answer};"),
                    "%w" => writeln!(text, "\tst.global.b32 {address}, {answer};"),
                    _ => writeln!(text, "\tst.global.b64 {address}, {answer};"),
                };
                offset += 8 * form.rows;
            }
        }
        text + "\tret;\n}\n"
    }
}
