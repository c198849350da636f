//! Making a descriptor list, and running it on the model.

use std::sync::Arc;

use arbitrary::Arbitrary;
use warpcall_sim::SimThreads;
use warpcall_streams::{Condition, Descriptor, Error, Executor, Flags, Refused};

use super::{Driver, PATTERN, Span, first_bad, pick, word_offset};
use crate::streams::model::{self, Model};

#[derive(Arbitrary)]
pub(super) enum Entry {
    Send(u8),
    Wait(u8),
    WaitValue { at: u8, condition: u8, operand: u32, flags: u8 },
    WriteValue { at: u8, value: u32, flags: u8 },
    WriteMemory { span: Span, flags: u8 },
}

/// Flags that are mostly sound, and whether they are.
fn flags_of(byte: u8, optional: u32) -> (Flags, bool) {
    let bits = u32::from(byte);
    let bits = if byte < 224 { (1 << (bits % 3)) | bits & optional } else { (bits - 224) * 3 };
    (Flags(bits), [1, 2, 4].contains(&(bits & !optional)))
}

impl Driver {
    /// Runs `entry` on `after`, and says whether an executor takes it. It is left out of its list if
    /// it cannot be made, or would wait for ever.
    fn descriptor(
        &self,
        entry: &Entry,
        on_cpu: bool,
        after: &mut Model,
    ) -> Option<(Descriptor<'_>, bool)> {
        let agreed = |made: Result<Descriptor<'static>, Error>, is_sound: bool| {
            assert_eq!(made.is_ok(), is_sound, "{made:?}");
            made.ok()
        };
        match *entry {
            Entry::Send(number) => {
                let (request, name) = &self.sends[pick(number, self.sends.len())?];
                let position = name.map(|name| after.find(name));
                position.flatten().into_iter().for_each(|position| after.ring_through(position));
                Some((Descriptor::send(request), position != Some(None)))
            }
            Entry::Wait(number) => {
                let wait = &self.waits[pick(number, self.waits.len())?];
                let queue = &mut after.queues[wait.queue];
                queue.done.get(wait.number)?;
                let is_fresh = queue.held.contains(&wait.number);
                queue.held.retain(|&held| held != wait.number);
                wait.appended.iter().for_each(|&at| after.words[at..][..4].fill(at as u8));
                Some((Descriptor::wait(&wait.request), is_fresh))
            }
            Entry::WaitValue { at, condition, operand, flags } => {
                let ((at, is_word), (flags, is_sound)) = (word_offset(at), flags_of(flags, 8));
                let number = u32::from(condition % 5);
                assert_eq!(Condition::try_from(number).is_ok(), number < 4);
                let made = Descriptor::wait_value32(
                    self.words.plus(at),
                    number.try_into().ok()?,
                    operand,
                    flags,
                );
                let can_hold =
                    [operand, !operand].iter().any(|&word| model::holds(number, word, operand));
                let descriptor = agreed(made, is_word && is_sound && can_hold)?;
                let holds = model::holds(number, after.word(at), operand);
                assert_eq!(Condition::try_from(number).ok()?.holds(after.word(at), operand), holds);
                holds.then_some((descriptor, !on_cpu || flags.0 & 8 == 0))
            }
            Entry::WriteValue { at, value, flags } => {
                let ((at, is_word), (flags, is_sound)) = (word_offset(at), flags_of(flags, 16));
                let made = Descriptor::write_value32(self.words.plus(at), value, flags);
                let descriptor = agreed(made, is_word && is_sound)?;
                after.words[at..][..4].copy_from_slice(&value.to_le_bytes());
                Some((descriptor, true))
            }
            Entry::WriteMemory { span, flags } => {
                let ((at, length, fits), (flags, is_sound)) = (span.parts(), flags_of(flags, 48));
                let suits = flags.0 & 4 == 0 || (at | length).is_multiple_of(8);
                let made = Descriptor::write_memory(self.words.plus(at), &PATTERN[..length], flags);
                let descriptor = agreed(made, fits && is_sound && suits)?;
                after.words[at..][..length].copy_from_slice(&PATTERN[..length]);
                Some((descriptor, true))
            }
        }
    }

    pub(super) fn post(&mut self, on_cpu: bool, entries: &[Entry]) {
        let mut after = self.model.clone();
        let made = entries.iter().filter_map(|entry| self.descriptor(entry, on_cpu, &mut after));
        let (list, sound): (Vec<_>, Vec<_>) = made.unzip();
        let executor = match on_cpu {
            true => Executor::cpu(Arc::new(SimThreads)),
            false => Executor::stream(self.stream.clone()),
        };
        let refused = executor.post(&list).err().map(|Refused { index, .. }| index);
        assert_eq!(refused, first_bad(sound, usize::MAX));
        if refused.is_none() {
            self.model = after;
        }
    }
}
