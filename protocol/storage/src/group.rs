//! Entries that one worker takes together.
//!
//! A copy to a GPU costs several times what a cached block's read does. So neighbouring small reads
//! share a staging buffer and one wait, and those that meet in memory share a copy too.

use std::ops::Range;
use std::sync::Arc;

use warpcall_world::{Direction, Lock, Place, Staging};

use crate::descriptor::BLOCK_BYTES;
use crate::driver::Shared;
use crate::{BatchId, Error, Outcome, QueuedEntry, Transfer};

/// A larger read gains little from sharing, and would keep its neighbours waiting.
const SMALL_BYTES_MAX: usize = 32 << 10;
/// It bounds how long the first entry's event waits for the last entry.
const GROUP_BYTES_MAX: usize = 256 << 10;

/// Once this is set, a group's entries that have not begun end with it.
pub(crate) type Recall = Lock<Option<Outcome>>;

pub(crate) struct Group {
    pub(crate) batch: BatchId,
    /// At least one.
    pub(crate) entries: Vec<QueuedEntry>,
    /// Only a group of several has one.
    pub(crate) recall: Option<Arc<Recall>>,
}

/// Whether `next` may follow `first` in a group. One file's stall must not hold up another's entries.
fn may_share(first: &Transfer, next: &Transfer) -> bool {
    let is_small_read = |transfer: &Transfer| {
        transfer.direction == Direction::Read && (1..=SMALL_BYTES_MAX).contains(&transfer.size)
    };
    let ends = |Transfer { route, memory, .. }: &Transfer| {
        (Arc::as_ptr(&route.file), memory.allocation().address(), route.registered_bytes.is_some())
    };
    is_small_read(first) && is_small_read(next) && ends(first) == ends(next) && first.is_on_device()
}

/// The most that a transfer takes of a staging buffer, with what skewing it wastes.
fn footprint(transfer: &Transfer) -> usize {
    transfer.size.saturating_add(BLOCK_BYTES)
}

impl Group {
    pub(crate) fn of(entry: QueuedEntry) -> Self {
        Self { batch: entry.batch, entries: vec![entry], recall: None }
    }

    /// Splits what one submit has brought, so that every worker gets some.
    pub(crate) fn split(shared: &Shared, entries: Vec<QueuedEntry>) -> Vec<Self> {
        // A pacer rules on each entry as it begins.
        let share =
            entries.len().checked_div(shared.workers_max).filter(|_| shared.pacer.is_none());
        let (mut groups, mut entries) = (Vec::new(), entries.into_iter());
        while let Some(QueuedEntry { batch, transfer: first, .. }) = entries.as_slice().first() {
            let mut room = Some(first.route.piece_bytes.min(GROUP_BYTES_MAX));
            let joins = |next: &&QueuedEntry| {
                room = room.and_then(|room| room.checked_sub(footprint(&next.transfer)));
                room.is_some() && may_share(first, &next.transfer)
            };
            let count =
                entries.as_slice().iter().take(share.unwrap_or(1)).take_while(joins).count();
            let recall = (count > 1).then(|| Arc::new(Lock::new(&*shared.threads, None)));
            let batch = *batch;
            groups.push(Self {
                batch,
                entries: entries.by_ref().take(count.max(1)).collect(),
                recall,
            });
        }
        groups
    }

    /// Runs the entries on this thread, and returns how each has ended.
    pub(crate) fn run(self, shared: &Shared) -> Vec<Outcome> {
        let first = self.entries[0].transfer.clone();
        let outcomes = match &self.recall {
            None => first.run(shared).map(|moved| vec![Outcome::Complete(moved)]),
            // They run in turn, and are alike in all that beginning checks and charges.
            Some(recall) => first.begin(shared).and_then(|first| {
                let outcomes = first.buffer().map(|mut it| self.read_all(recall, &mut *it));
                first.end(shared);
                outcomes
            }),
        };
        outcomes.unwrap_or_else(|error| vec![Outcome::Failed(error); self.entries.len()])
    }

    fn read_all(&self, recall: &Recall, staging: &mut dyn Staging) -> Vec<Outcome> {
        let mut copies = Copies::default();
        let mut outcomes = Vec::with_capacity(self.entries.len());
        for QueuedEntry { transfer, .. } in &self.entries {
            // The first began when the group was taken.
            let recalled = if outcomes.is_empty() { None } else { recall.with(|it| *it) };
            outcomes.push(recalled.unwrap_or_else(|| {
                copies.stage(transfer, staging).map_or_else(Outcome::Failed, Outcome::Complete)
            }));
        }
        if let Err(error) = copies.upload(staging) {
            let copied = outcomes.iter_mut().filter(|it| matches!(it, Outcome::Complete(1..)));
            copied.for_each(|outcome| *outcome = Outcome::Failed(error));
        }
        outcomes
    }
}

/// What has been staged, and where it goes.
#[derive(Default)]
struct Copies<'a>(Vec<(Range<usize>, &'a Place)>);

impl<'a> Copies<'a> {
    /// Reads a transfer's bytes to behind the others', and returns how many there were.
    fn stage(&mut self, transfer: &'a Transfer, staging: &mut dyn Staging) -> Result<usize, Error> {
        let &Transfer { ref memory, ref route, size, file_offset, .. } = transfer;
        let used = self.0.last().map_or(0, |(staged, _)| staged.end);
        let start = used + route.file.padding(used, file_offset);
        let moved = route.file.read_fully(&mut staging.bytes()?[start..][..size], file_offset)?;
        match self.0.last_mut() {
            Some((staged, to))
                if staged.end == start && to.offset() + staged.len() == memory.offset() =>
            {
                staged.end += moved;
            }
            _ if moved > 0 => self.0.push((start..start + moved, memory)),
            _ => {}
        }
        Ok(moved)
    }

    fn upload(self, staging: &mut dyn Staging) -> Result<(), Error> {
        self.0.into_iter().try_for_each(|(staged, to)| staging.upload(staged, to))?;
        staging.bytes()?;
        Ok(())
    }
}
