//! An opcode file means the same with any line endings, or is refused in plain text.

use std::sync::atomic::{AtomicUsize, Ordering};

use warpcall_suite::OpcodeFile;

/// Declarations are `'static`, so each parse leaks a few times its input. A long run leaves this
/// part out in the end, instead of taking all memory.
const INPUT_BYTES_IN_ALL: usize = 16 << 20;
static INPUT_BYTES: AtomicUsize = AtomicUsize::new(0);

pub fn check(input: &[u8]) {
    // Relaxed: it is only a count.
    if INPUT_BYTES.fetch_add(input.len(), Ordering::Relaxed) > INPUT_BYTES_IN_ALL {
        return;
    }
    let read = |text: &str| match OpcodeFile::parse(text) {
        Ok(file) => format!("{:?} {:?}", file.opcodes(), file.cases()),
        Err(error) => error.to_string(),
    };
    let text = String::from_utf8_lossy(input).replace('\r', "");
    super::assert_printable(&read(&text));
    assert_eq!(read(&text), read(&text.replace('\n', "\r\n")));
}
