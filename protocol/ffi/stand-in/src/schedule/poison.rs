//! Overwriting bytes for a while, and putting them back.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::journal;
use crate::memory::{lent, locate};

const POISON: u8 = 0xDB;
/// The most that is poisoned at once, since all of it is copied.
const POISONED_BYTES_MAX: u64 = 1 << 30;

#[derive(Default)]
pub(super) struct Poison {
    /// What the poisoned ranges really hold, by address. No two overlap.
    hidden: BTreeMap<u64, Vec<u8>>,
    total: u64,
}

pub(super) fn common(one: &Range<u64>, other: &Range<u64>) -> Range<u64> {
    one.start.max(other.start)..one.end.min(other.end)
}

/// Puts `contents` back, unless the poison has gone: the bytes may be someone else's by now.
fn restore(address: u64, contents: &[u8]) {
    let (place, mut found) = (lent(address), vec![0; contents.len()]);
    if place.read(&mut found).is_ok() && found.iter().all(|&byte| byte == POISON) {
        _ = place.write(contents);
    } else if locate(address).is_ok() {
        // Otherwise the stand-in has freed them, and has said so.
        journal::finding(format_args!(
            "freed in flight: {} bytes were freed or overwritten before a read into them had ended",
            contents.len()
        ));
    }
}

impl Poison {
    /// The poisoned ranges that meet `bytes`, last first.
    fn meeting(&self, bytes: &Range<u64>) -> Vec<Range<u64>> {
        let ranges = self.hidden.range(..bytes.end).map(|(&at, it)| at..at + it.len() as u64);
        ranges.rev().take_while(|range| !common(range, bytes).is_empty()).collect()
    }

    pub(super) fn apply(&mut self, bytes: &Range<u64>) {
        let mut end = bytes.end;
        for range in self.meeting(bytes) {
            self.apply_afresh(range.end..end);
            end = range.start;
        }
        self.apply_afresh(bytes.start..end);
    }

    fn apply_afresh(&mut self, bytes: Range<u64>) {
        let length = bytes.end.saturating_sub(bytes.start).min(POISONED_BYTES_MAX - self.total);
        let (place, mut contents) = (lent(bytes.start), vec![0; length as usize]);
        // A bad range is left for its transfer to fail on.
        if length > 0 && place.read(&mut contents).and_then(|()| place.write(&contents)).is_ok() {
            _ = place.write(&vec![POISON; contents.len()]);
            self.hidden.insert(bytes.start, contents);
            self.total += length;
        }
    }

    pub(super) fn lift(&mut self, bytes: &Range<u64>) {
        for range in self.meeting(bytes) {
            let (lifted, mut before) =
                (common(&range, bytes), self.hidden.remove(&range.start).unwrap_or_default());
            let after = before.split_off((lifted.end - range.start) as usize);
            let kept = (lifted.start - range.start) as usize;
            restore(lifted.start, &before[kept..]);
            before.truncate(kept);
            before.shrink_to_fit();
            let rests = [(range.start, before), (lifted.end, after)];
            self.hidden.extend(rests.into_iter().filter(|(_, rest)| !rest.is_empty()));
            self.total -= lifted.end - lifted.start;
        }
    }
}
