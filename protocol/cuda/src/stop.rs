//! The stop word, by which a host ends the device threads that use its server.

use warpcall_world::{Memory, Order, Scope};

/// Warps read different copies, since all of a GPU's loads of one line of host memory take turns.
const COPIES: usize = 128;
const STRIDE_BYTES: usize = 128;

/// How much zeroed host memory a stop word takes, with all its copies.
pub const STOP_BYTES: usize = COPIES * STRIDE_BYTES;

/// Raises or lowers the stop word in `memory`, which has [`STOP_BYTES`].
pub fn set_stop_word(memory: &dyn Memory, is_raised: bool) {
    for copy in 0..COPIES {
        // Relaxed: the word publishes nothing.
        memory.store(copy * STRIDE_BYTES, is_raised.into(), Order::Relaxed, Scope::System);
    }
}
