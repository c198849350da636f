//! CUDA's `vprintf`.

/// The calling thread's memory, by generic address. `None` is a fault, which has been reported.
pub(crate) trait Reader {
    /// An aligned little-endian number of 1, 2, 4 or 8 bytes.
    fn number(&mut self, address: u64, bytes: u32) -> Option<u64>;
}

/// Returns the text, and what the call returns.
pub(crate) fn vprintf(
    _memory: &mut dyn Reader,
    _format: u64,
    _arguments: u64,
) -> Option<(Vec<u8>, i32)> {
    todo!()
}
