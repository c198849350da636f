//! Collecting what a server writes, and reading it as text.

use std::io::{self, ErrorKind, Read};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{mem, thread};

const SHOWN_LETTERS_MAX: usize = 200;

#[derive(Default)]
struct Collected {
    bytes: Vec<u8>,
    is_flooded: bool,
    is_closed: bool,
}

/// One of a server's outputs, which a thread keeps reading so that the server never waits for room.
pub(super) struct Collector(Arc<Mutex<Collected>>);

fn lock(collected: &Mutex<Collected>) -> MutexGuard<'_, Collected> {
    collected.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Collector {
    pub(super) fn start(
        mut source: impl Read + Send + 'static,
        bytes_max: usize,
    ) -> io::Result<Self> {
        let collected = Arc::<Mutex<Collected>>::default();
        let collector = Self(collected.clone());
        thread::Builder::new().spawn(move || {
            let mut chunk = vec![0; 64 << 10];
            loop {
                let count = match source.read(&mut chunk) {
                    Ok(count @ 1..) => count,
                    Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                    _ => return lock(&collected).is_closed = true,
                };
                let mut collected = lock(&collected);
                collected.is_flooded |= collected.bytes.len() + count > bytes_max;
                if !collected.is_flooded {
                    collected.bytes.extend(&chunk[..count]);
                }
            }
        })?;
        Ok(collector)
    }

    pub(super) fn is_flooded(&self) -> bool {
        lock(&self.0).is_flooded
    }

    pub(super) fn is_closed(&self) -> bool {
        lock(&self.0).is_closed
    }

    /// All that has come so far, up to the end of its last line.
    pub(super) fn whole_lines(&self) -> Vec<u8> {
        let bytes = &lock(&self.0).bytes;
        bytes[..bytes.iter().rposition(|&byte| byte == b'\n').unwrap_or(0)].to_vec()
    }

    pub(super) fn take(&self) -> Vec<u8> {
        mem::take(&mut lock(&self.0).bytes)
    }
}

/// Each line that is not empty, as its first word in lower case and the rest.
pub(super) fn lines(said: &[u8]) -> impl Iterator<Item = (String, String)> + use<> {
    let (text, ..) = encoding_rs::UTF_8.decode(said);
    let split = |line: &str| {
        let (verb, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        (verb.to_lowercase(), rest.trim_start().to_owned())
    };
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.map(split).collect::<Vec<_>>().into_iter()
}

/// A line of the server's, quoted and cut short.
pub(super) fn shown(verb: &str, rest: &str) -> String {
    format!("{:?}", format!("{:.SHOWN_LETTERS_MAX$}", format!("{verb} {rest}")).trim_end())
}
