//! What a case asks of its server, in a form that a server in another process can be told.

use warpcall_server::Limits;
use warpcall_wire::Permission;

/// What the built-in cases may need of a server, beyond its opcodes.
pub(crate) mod feature {
    pub(crate) const BEYOND_C: &str = "beyond-c";
    pub(crate) const CONFINEMENT: &str = "confinement";
    pub(crate) const DEVICE_HEAP: &str = "device-heap";
    /// The hand-over has no way to pass one, so it is not among [`ALL`].
    pub(crate) const DOORBELL: &str = "doorbell";
    pub(crate) const EMBEDDER: &str = "embedder";
    /// Nor can it tell a server its link's speed.
    pub(crate) const FAST_LINK: &str = "fast-link";
    pub(crate) const LIMITS: &str = "limits";
    pub(crate) const PERMISSIONS: &str = "permissions";
    pub(crate) const RENAMED_FOLDER: &str = "renamed-folder";

    pub(crate) const ALL: [&str; 7] =
        [BEYOND_C, CONFINEMENT, DEVICE_HEAP, EMBEDDER, LIMITS, PERMISSIONS, RENAMED_FOLDER];
}

#[derive(Clone, Default)]
pub(crate) struct Setup {
    pub(crate) permissions: Vec<Permission>,
    pub(crate) limits: Option<Limits>,
    /// Its address and its length.
    pub(crate) device_heap: Option<(u64, u64)>,
    pub(crate) features: Vec<&'static str>,
    pub(crate) is_layout_fixed: bool,
    /// Whether it is left to the server to initialise the memory, as it always is in this process.
    pub(crate) is_memory_dirty: bool,
}
