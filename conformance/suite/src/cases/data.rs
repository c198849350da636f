//! File contents for the cases. Golden files hold their hashes, so these must never change.

const WORDS: [&str; 8] =
    ["warp ", "lane ", "port ", "ticket ", "mailbox ", "fence ", "slot\n", "progress, "];

/// Knuth's MMIX generator, whose top byte is as good as random to a compressor.
fn draws(seed: u64) -> impl Iterator<Item = u8> {
    let next = |state: &u64| {
        Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407))
    };
    std::iter::successors(Some(seed), next).skip(2).map(|state| (state >> 56) as u8)
}

/// Bytes that do not compress.
pub(super) fn noise(seed: u64, length: usize) -> Vec<u8> {
    draws(seed).take(length).collect()
}

/// Bytes that LZ4 brings to under half, and that do not repeat from block to block.
pub(super) fn text(seed: u64, length: usize) -> Vec<u8> {
    draws(seed)
        .flat_map(|draw| WORDS[usize::from(draw) % WORDS.len()].bytes())
        .take(length)
        .collect()
}
