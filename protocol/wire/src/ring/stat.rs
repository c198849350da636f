//! STAT's result.

use warpcall_world::Metadata;

/// The length of STAT's result.
pub const STAT_BYTES: usize = 104;

/// STAT's result for a file, or for the errno that looking at it gave.
pub fn encode_stat(found: Result<Metadata, i32>) -> Vec<u8> {
    let file = found.unwrap_or_default();
    let times = [file.accessed, file.modified, file.changed].map(<[i64; 2]>::from);
    let times = times.as_flattened().iter().map(|part| part.cast_unsigned());
    let wide = times.chain([file.inode, file.size, file.blocks]).flat_map(u64::to_le_bytes);
    let narrow = [
        file.device as u32,
        file.mode,
        file.links as u32,
        file.user,
        file.group,
        file.special_device as u32,
        file.block_size as u32,
        found.err().unwrap_or(0).cast_unsigned(),
    ];
    wide.chain(narrow.into_iter().flat_map(u32::to_le_bytes)).collect()
}
