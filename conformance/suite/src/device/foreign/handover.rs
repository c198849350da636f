//! What a server is given: descriptors, and variables that describe them.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::path::Path;

use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, ftruncate, memfd_create};
use warpcall_server::Limits;

use crate::case::{Protocol, Region, Setup};

pub(super) const VERSION: u32 = 1;
/// The socket on which the server speaks, and whose end tells it to stop.
pub(super) const CHANNEL: RawFd = 3;
/// That of the ports or the ring. The up and the down heap follow it.
pub(super) const FIRST_MEMORY: RawFd = 4;
pub(super) const PREFIX: &str = "WARPCALL_";

/// Each name lacks [`PREFIX`].
pub(super) type Variables = Vec<(&'static str, std::ffi::OsString)>;

/// The files behind a case's shared memory.
pub(crate) struct SharedFiles(BTreeMap<Region, OwnedFd>);

impl SharedFiles {
    pub(crate) fn create(protocol: &Protocol) -> io::Result<Self> {
        let create = |(region, bytes): (Region, usize)| {
            let file = memfd_create("warpcall", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
            // Nothing of no length can be mapped.
            ftruncate(&file, bytes.max(1) as u64)?;
            // Were the server to cut it short, the client's next access would kill this process.
            fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
            Ok((region, file))
        };
        let shared = protocol.regions().into_iter().filter(|it| it.0 != Region::ClientState);
        shared.map(create).collect::<io::Result<_>>().map(Self)
    }

    pub(crate) fn of(&self, region: Region) -> Option<BorrowedFd<'_>> {
        self.0.get(&region).map(AsFd::as_fd)
    }

    /// In the order of their descriptors.
    pub(super) fn all(&self) -> Vec<BorrowedFd<'_>> {
        self.0.values().map(AsFd::as_fd).collect()
    }
}

/// The limits that a case can change, by name.
pub(super) fn each_limit(limits: &mut Limits, mut change: impl FnMut(&'static str, u64) -> u64) {
    macro_rules! each {
        ($($name:ident)+) => { $(limits.$name = change(stringify!($name), limits.$name as _) as _;)+ };
    }
    each!(path_bytes_max text_bytes_max handles_max stream_bytes_max port_buffer_bytes_max
        ring_buffer_bytes_max ring_paths_max printf_bytes_max commands_max allocations_max
        host_allocation_bytes_max host_memory_bytes_max);
}

fn changed_limits(limits: Option<Limits>) -> String {
    let list = |mut limits| {
        let mut listed = Vec::new();
        each_limit(&mut limits, |name, value| (listed.push(format!("{name}={value}")), value).1);
        listed
    };
    let (mut listed, defaults) = (list(limits.unwrap_or_default()), list(Limits::default()));
    listed.retain(|limit| !defaults.contains(limit));
    listed.join(" ")
}

fn texts<const N: usize>(variables: [(&'static str, &dyn ToString); N]) -> Variables {
    variables.map(|(name, value)| (name, value.to_string().into())).into()
}

pub(super) fn asking_for_claims() -> Variables {
    texts([("HANDOVER", &VERSION), ("TASK", &"claims")])
}

pub(super) fn describing(protocol: &Protocol, setup: &Setup, folder: &Path) -> Variables {
    let mut variables = match protocol {
        Protocol::Ports(layout) => texts([
            ("TASK", &"ports"),
            ("RELEASE", &layout.release().version()),
            ("PORTS", &layout.ports()),
            ("LANES", &layout.lanes()),
            ("BYTES", &layout.region_bytes()),
        ]),
        Protocol::Ring { layout, heaps, .. } => texts([
            ("TASK", &"ring"),
            ("SLOTS", &layout.slots()),
            ("FIRST_TICKET", &layout.first_ticket()),
            ("BYTES", &layout.ring_bytes()),
            ("UP_BYTES", &heaps.up.len()),
            ("DOWN_BYTES", &heaps.down_bytes),
        ]),
    };
    let allowed: Vec<_> = setup.permissions.iter().map(ToString::to_string).collect();
    let (heap_address, heap_bytes) = setup.device_heap.unwrap_or_default();
    variables.extend(texts([
        ("HANDOVER", &VERSION),
        ("ALLOW", &allowed.join(" ")),
        ("FEATURES", &setup.features.join(" ")),
        ("LIMITS", &changed_limits(setup.limits)),
        ("HEAP_ADDRESS", &heap_address),
        ("HEAP_BYTES", &heap_bytes),
    ]));
    variables.push(("FOLDER", folder.into()));
    variables
}
