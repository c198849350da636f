//! Each parser gives an error or the right value, and no error passes control characters on.

mod address;
mod declaration;
mod environment;
mod expectations;
pub(crate) mod fixture;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod fopen;
mod golden;
mod opcode_file;
mod path;
mod query;
mod replay;
mod words;

/// The target's body. The corpus selects parts by position, so a new one goes last.
pub fn check(input: &[u8]) {
    let parts: &[fn(&[u8])] = &[
        words::record,
        words::header,
        words::compression,
        words::permission,
        declaration::check,
        query::check,
        golden::check,
        environment::check,
        address::check,
        path::check,
        cfg_select! {
            all(target_os = "linux", target_env = "gnu") => fopen::check,
            _ => |_| (),
        },
        replay::check,
        expectations::check,
        opcode_file::check,
    ];
    crate::check_one_of(parts, input);
}

/// A message may quote its input, and must not hand a terminal its escape sequences.
#[track_caller]
fn assert_printable(message: &str) {
    assert!(!message.contains(|c: char| c.is_control() && c != '\n'), "{message:?}");
}
