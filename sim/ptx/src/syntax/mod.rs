//! From text to a [`tree`], in one pass and with one token of lookahead.

mod constant;
mod directive;
mod function;
mod operand;
mod parser;
#[cfg(test)]
mod tests;
mod token;
pub(crate) mod tree;
mod variable;

use crate::error::Mistake;
use parser::Parser;

const TEXT_MEBIBYTES_MAX: usize = 128;

type Parsed<T> = Result<T, Mistake>;

pub(crate) fn parse(text: &str) -> Result<tree::File<'_>, Mistake> {
    // Editors add the mark, and NVRTC counts the NUL as part of its output.
    let text = text.strip_prefix('\u{feff}').unwrap_or(text).trim_end_matches('\0');
    if text.len() > TEXT_MEBIBYTES_MAX << 20 {
        let cause = format!("the file is larger than the limit of {TEXT_MEBIBYTES_MAX} MiB");
        return Err(Mistake { line: 1, cause });
    }
    let parser = Parser::new(text);
    if !parser.is(".version")
        && let Some(cause) = other_format(text)
    {
        return Err(Mistake { line: 1, cause: cause.to_owned() });
    }
    parser.file()
}

/// What to say of a file that is something else altogether.
fn other_format(text: &str) -> Option<&'static str> {
    let has = |words: &[&str]| words.iter().any(|word| text.contains(word));
    Some(if text.trim().is_empty() {
        "the file is empty"
    } else if text.starts_with("\x7fELF") {
        "this is a cubin or another ELF file, not PTX: compile with `nvcc -ptx`"
    } else if text.starts_with("P\u{fffd}U\u{fffd}") {
        "this is a fatbin, not PTX: compile with `nvcc -ptx`, or extract with `cuobjdump -ptx`"
    } else if text.contains('\0') {
        "this is a binary file, not PTX"
    } else if has(&["\n.version"]) {
        return None;
    } else if has(&["target triple", "target datalayout"]) {
        "this is LLVM IR, not PTX: compile with `-S` and without `-emit-llvm`"
    } else if has(&["__global__", "__device__", "#include", "#pragma"]) {
        "this is C++ source, not PTX: compile with `nvcc -ptx`"
    } else {
        return None;
    })
}
