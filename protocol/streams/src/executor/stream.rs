//! Handing a plan to a stream, in batches that it can take.

use warpcall_world::{MemoryOp, Stream};

use super::plan::{Action, Step};
use crate::Refused;

fn op_of(step: &Step) -> Option<MemoryOp> {
    match &step.action {
        Action::Op(op) => Some(op.clone()),
        Action::Barrier(_) => Some(MemoryOp::Barrier),
        Action::Byte(..) => None,
    }
}

/// The operations at the start of `steps`. Only its first descriptor may be cut short, so that a
/// failure leaves none half enqueued that would have fitted in a batch.
fn next_batch(steps: &[Step], batch_max: usize) -> Vec<MemoryOp> {
    let mut batch: Vec<_> = steps.iter().take(batch_max).map_while(op_of).collect();
    if let Some(next) = steps.get(batch.len()).filter(|next| next.index != steps[0].index) {
        batch.truncate(steps.partition_point(|step| step.index < next.index));
    }
    batch
}

/// A failure comes with how many descriptors are enqueued, wholly or in part.
pub(super) fn enqueue(stream: &dyn Stream, mut steps: &[Step]) -> Result<(), (Refused, usize)> {
    let batch_max = stream.capabilities().batch_max.max(1);
    let mut begun = 0;
    while let Some(first) = steps.first() {
        let (taken, result) = match &first.action {
            Action::Byte(place, byte) => (1, stream.fill(place, 1, *byte)),
            _ => {
                let batch = next_batch(steps, batch_max);
                (batch.len(), stream.batch(&batch))
            }
        };
        result.map_err(|error| {
            (Refused { index: first.index, error: error.into() }, begun.max(first.index))
        })?;
        begun = steps[taken - 1].index + 1;
        steps = &steps[taken..];
    }
    Ok(())
}
