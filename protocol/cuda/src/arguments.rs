//! The clients' kernel arguments. They are plain addresses and sizes, so making them needs no GPU.

use warpcall_wire::ports::{PortLayout, Side};
use warpcall_wire::ring::RingLayout;

/// What a compiled kernel shows of a client's type.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ClientType {
    /// Its name in C++, which only a mangled kernel's name holds.
    pub name: &'static str,
    /// A variable that its header leaves in each module. Compilers mangle the name differently.
    pub marker: &'static str,
    /// Its size.
    pub bytes: usize,
    /// Its alignment, which few other types of that size have.
    pub alignment: usize,
}

/// Where a device sees a ring's allocations.
#[derive(Clone, Copy, Debug)]
pub struct RingAddresses {
    /// The header and the slots, in host memory.
    pub ring: u64,
    /// The heap for payloads, in host memory.
    pub up: u64,
    /// The heap for results, in host memory.
    pub down: u64,
    /// [`RingLayout::lap_bytes`] of zeroed device memory.
    pub laps: u64,
    /// [`STOP_BYTES`](crate::STOP_BYTES) of host memory, which is zero until the host stops the kernel.
    pub stop: u64,
}

/// A kernel argument of type `warpcall::ring::Client`. The default is for a kernel that will not
/// use it.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(32))]
pub struct RingClientArgument {
    header: u64,
    slots: u64,
    up: u64,
    down: u64,
    laps: u64,
    stop: u64,
    slot_count: u32,
    first_ticket: u32,
    up_bytes: u32,
    down_bytes: u32,
}

impl RingClientArgument {
    /// How to recognise a parameter that takes it.
    pub const TYPE: ClientType = ClientType {
        name: "warpcall::ring::Client",
        marker: "warpcall_ring_client",
        bytes: size_of::<Self>(),
        alignment: align_of::<Self>(),
    };

    /// The client of a ring whose heaps have these sizes.
    pub fn new(layout: RingLayout, at: RingAddresses, up_bytes: usize, down_bytes: usize) -> Self {
        // A record's offsets are 32 bits wide and signed, so they cannot name the rest of a heap.
        let reach = |bytes: usize| bytes.min(i32::MAX as usize) as u32;
        Self {
            header: at.ring,
            slots: at.ring + RingLayout::slot_offset(0) as u64,
            up: at.up,
            down: at.down,
            laps: at.laps,
            stop: at.stop,
            slot_count: layout.slots(),
            first_ticket: layout.first_ticket(),
            up_bytes: reach(up_bytes),
            down_bytes: reach(down_bytes),
        }
    }

    /// The parameter's bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        lay_out(
            [self.header, self.slots, self.up, self.down, self.laps, self.stop],
            [self.slot_count, self.first_ticket, self.up_bytes, self.down_bytes],
        )
    }
}

/// Where a device sees the ports' allocations.
#[derive(Clone, Copy, Debug)]
pub struct PortAddresses {
    /// The mailboxes, headers and slots, in host memory.
    pub region: u64,
    /// [`PortLayout::lock_bytes`] of zeroed device memory.
    pub locks: u64,
    /// [`STOP_BYTES`](crate::STOP_BYTES) of host memory, which is zero until the host stops the kernel.
    pub stop: u64,
}

/// A kernel argument of type `warpcall::ports::Client`. The default is for a kernel that will not
/// use it.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(64))]
pub struct PortClientArgument {
    inboxes: u64,
    outboxes: u64,
    headers: u64,
    slots: u64,
    locks: u64,
    stop: u64,
    port_count: u32,
    lanes: u32,
    release: u32,
    is_packed: u32,
}

impl PortClientArgument {
    /// How to recognise a parameter that takes it.
    pub const TYPE: ClientType = ClientType {
        name: "warpcall::ports::Client",
        marker: "warpcall_ports_client",
        bytes: size_of::<Self>(),
        alignment: align_of::<Self>(),
    };

    /// The client of ports that have this layout.
    pub fn new(layout: PortLayout, at: PortAddresses) -> Self {
        let address = |offset: usize| at.region + offset as u64;
        Self {
            inboxes: address(layout.outbox(Side::Server, 0)),
            outboxes: address(layout.outbox(Side::Client, 0)),
            headers: address(layout.header(0)),
            slots: address(layout.slot(0, 0)),
            locks: at.locks,
            stop: at.stop,
            port_count: layout.ports(),
            lanes: layout.lanes(),
            release: layout.release().version(),
            is_packed: layout.is_packed().into(),
        }
    }

    /// The bytes of LLVM's own client of the same ports, which have this `layout`.
    pub fn to_llvm_object(&self, layout: PortLayout) -> Vec<u8> {
        layout.llvm_client_object(self.inboxes.wrapping_sub(layout.outbox(Side::Server, 0) as u64))
    }

    /// The parameter's bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        lay_out(
            [self.inboxes, self.outboxes, self.headers, self.slots, self.locks, self.stop],
            [self.port_count, self.lanes, self.release, self.is_packed],
        )
    }
}

fn lay_out(addresses: [u64; 6], numbers: [u32; 4]) -> Vec<u8> {
    [addresses.map(u64::to_le_bytes).as_flattened(), numbers.map(u32::to_le_bytes).as_flattened()]
        .concat()
}
