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

pub(super) fn enqueue(stream: &dyn Stream, mut steps: &[Step]) -> Result<(), Refused> {
    let batch_max = stream.capabilities().batch_max.max(1);
    while let Some(first) = steps.first() {
        let (taken, result) = match &first.action {
            Action::Byte(place, byte) => (1, stream.fill(place, 1, *byte)),
            _ => {
                let batch: Vec<_> = steps.iter().take(batch_max).map_while(op_of).collect();
                (batch.len(), stream.batch(&batch))
            }
        };
        result.map_err(|error| Refused { index: first.index, error: error.into() })?;
        steps = &steps[taken..];
    }
    Ok(())
}
