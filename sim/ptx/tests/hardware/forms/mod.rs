//! Every form that is checked against hardware, as pieces of PTX and their operands.

mod control;
mod kernel;
mod memory;
mod moves;
mod operands;
mod table;
mod warp;

pub use kernel::{BLOCK, Batch, CONSTANT_ARGUMENT, ENTRY, batches};
use table::{Listed, expand};

/// A few instructions, which each thread runs on one row of operands.
///
/// Operand `n` is in `%dn`, and cut short in `%wn`, `%hn` and `%pn`. The registers from 4 up are free.
pub struct Form {
    /// It is the form's name too.
    pub code: String,
    /// The kinds of its operands.
    pub sources: Vec<String>,
    /// The registers that are recorded afterwards.
    pub answers: Vec<String>,
    pub rows: usize,
}

impl Form {
    /// `sources` and `answers` are separated by spaces.
    fn new(rows: usize, sources: &str, code: &str, answers: &str) -> Self {
        let words = |text: &str| text.split_whitespace().map(str::to_owned).collect();
        Self { code: code.to_owned(), sources: words(sources), answers: words(answers), rows }
    }

    /// A form for each text that `pattern` stands for. It has `<` and `>` for PTX's own braces.
    fn each(rows: usize, sources: &str, pattern: &str, answers: &str) -> Vec<Self> {
        let form = |code: &String| {
            Self::new(rows, sources, &code.replace('<', "{").replace('>', "}"), answers)
        };
        expand(pattern).iter().map(form).collect()
    }
}

/// Register `number` of those that hold `kind`. A `u8` or an `s8` is in a word, to show its extension.
fn register(kind: &str, number: usize) -> String {
    let letter = match operands::bits(kind) {
        1 => 'p',
        8 if kind == "b8" => 'b',
        16 => 'h',
        64 => 'd',
        _ => 'w',
    };
    format!("%{letter}{number}")
}

fn arithmetic(Listed { instruction, operands, rows }: Listed) -> Form {
    let (result, written) = operands.split_first().expect("a form has a result");
    let mut answers: Vec<_> = result.split('|').zip(4..).map(|(it, at)| register(it, at)).collect();
    let is_immediate = |kind: &String| kind.starts_with("0x");
    let operand = |(kind, at)| if is_immediate(kind) { kind.clone() } else { register(kind, at) };
    let list: Vec<String> = written.iter().zip(0..).map(operand).collect();
    let mut code = format!("{instruction} {}, {};", answers.join("|"), list.join(", "));
    let mut sources: Vec<_> = written.iter().filter(|kind| !is_immediate(kind)).cloned().collect();
    if ["addc", "subc", "madc"].iter().any(|opcode| instruction.starts_with(opcode)) {
        code = format!("add.cc.u32 %w7, %w{}, -1; {code}", sources.len());
        sources.push("pred".to_owned());
    }
    if instruction.contains(".cc.") {
        code += " addc.u32 %w5, 0, 0;";
        answers.push("%w5".to_owned());
    }
    Form { code, sources, answers, rows }
}

fn all() -> Vec<Form> {
    let arithmetic = table::listed().into_iter().map(arithmetic);
    let others = [moves::forms(), memory::forms(), warp::forms(), control::forms()];
    arithmetic.chain(others.into_iter().flatten()).collect()
}
