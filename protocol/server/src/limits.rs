//! What a device can make the server hold.

use std::time::Duration;

/// The server's limits. Start from [`Limits::default`] and change fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The longest path or library name, without its NUL. A longer one fails as a missing file does.
    pub path_bytes_max: usize,
    /// The longest command, symbol or printf format. A longer one fails.
    pub text_bytes_max: usize,
    /// How many files, sockets, pipes and libraries may be open through handles, unless the host
    /// can spare fewer. One more fails to open.
    pub handles_max: usize,
    /// The most that one stream of one port call may carry, all lanes together. A longer one from
    /// a client quarantines its port, and a longer read is cut short with its error flag set.
    pub stream_bytes_max: usize,
    /// How much all port calls together may hold of streams, beyond 64 KiB each. Further calls wait
    /// their turn, and one at a time may hold as much again. For one call, it is a limit as above.
    pub port_buffer_bytes_max: usize,
    /// How much data a ring's requests may buffer at once. Further large requests wait their turn,
    /// and one that needs more than this runs alone.
    pub ring_buffer_bytes_max: usize,
    /// How many of a ring's requests may work on paths at once. Each holds a descriptor, so the
    /// others wait their turn instead of running the process out of them.
    pub ring_paths_max: usize,
    /// The longest text that one lane's printf may make. A longer one prints nothing and returns -1.
    pub printf_bytes_max: usize,
    /// How many commands may run at once. One more waits its turn, or fails if it is a POPEN.
    pub commands_max: usize,
    /// How many allocations of host memory there may be, and how many of device memory.
    pub allocations_max: usize,
    /// The largest allocation of host memory. It costs nothing until it is written.
    pub host_allocation_bytes_max: u64,
    /// How much host memory may have been written and not freed. Beyond it, a write is cut short.
    pub host_memory_bytes_max: u64,
    /// How long a shutdown or a reset waits for commands, copies, and peers that take no more.
    pub drain_time_max: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            path_bytes_max: 4095,
            text_bytes_max: 1 << 20,
            handles_max: 1 << 20,
            stream_bytes_max: 256 << 20,
            port_buffer_bytes_max: 1 << 30,
            ring_buffer_bytes_max: 256 << 20,
            ring_paths_max: 128,
            printf_bytes_max: 64 << 20,
            commands_max: 256,
            allocations_max: 1 << 22,
            host_allocation_bytes_max: 1 << 40,
            host_memory_bytes_max: 16 << 30,
            drain_time_max: Duration::from_secs(5),
        }
    }
}
