//! Running a plan on the calling thread.

use warpcall_world::{MemoryOp, Order, Scope, Threads};

use super::plan::{Action, Step};

/// The plan must have been made for the CPU, so that all its memory is pinned.
pub(super) fn run(threads: &dyn Threads, steps: &[Step]) {
    for Step { action, .. } in steps {
        let Some(memory) = action.place().and_then(|it| it.allocation().shared()) else { continue };
        if matches!(
            action,
            Action::Barrier(_) | Action::Op(MemoryOp::Write32 { barrier: true, .. })
        ) {
            // Release: every later store, in this list or another, comes after what was done so far.
            memory.fence(Order::Release, Scope::System);
        }
        match *action {
            Action::Op(MemoryOp::Wait { ref word, condition, operand, .. }) => {
                condition.wait(&*memory, word.offset(), operand, &*threads.parker());
            }
            // Relaxed: only a barrier orders a list's stores.
            Action::Op(MemoryOp::Write32 { ref word, value, .. }) => {
                memory.store(word.offset(), value, Order::Relaxed, Scope::System);
            }
            Action::Byte(ref place, byte) => memory.write(place.offset(), &[byte]),
            _ => {}
        }
    }
}
