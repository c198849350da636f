//! What a device can make the server hold.

/// The server's limits. Start from [`Limits::default`] and change fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The longest path, without its NUL. A longer one fails as a missing file does.
    pub path_bytes_max: usize,
    /// How many files may be open through handles, unless the host can spare fewer. One more fails
    /// to open.
    pub handles_max: usize,
    /// The most that one stream of one port call may carry, all lanes together. A longer one from
    /// a client quarantines its port, and a longer read is cut short.
    pub stream_bytes_max: usize,
    /// How much all port calls together may hold of streams, beyond 64 KiB each. Going over has the
    /// same effect as a stream that is too long.
    pub port_buffer_bytes_max: usize,
    /// How much data a ring's requests may buffer at once. Further large requests wait their turn,
    /// and one that needs more than this runs alone.
    pub ring_buffer_bytes_max: usize,
    /// How many of a ring's requests may work on paths at once. Each holds a descriptor, so the
    /// others wait their turn instead of running the process out of them.
    pub ring_paths_max: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            path_bytes_max: 4095,
            handles_max: 1 << 20,
            stream_bytes_max: 256 << 20,
            port_buffer_bytes_max: 1 << 30,
            ring_buffer_bytes_max: 256 << 20,
            ring_paths_max: 128,
        }
    }
}
