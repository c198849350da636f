//! The driver's calls, without their pointers.

use warpcall_cufile_abi::Code;
use warpcall_cufile_abi::types::DriverProperties;

use super::Rig;

macro_rules! plain_calls {
    ($($method:ident($($name:ident: $type:ty),*);)*) => {
        $(
            pub(crate) fn $method(&self, $($name: $type),*) -> Code {
                // SAFETY: it takes no pointer.
                unsafe { self.library.$method($($name),*) }.code
            }
        )*
    };
}

impl Rig {
    plain_calls! {
        driver_open();
        driver_close();
        set_poll_mode(polls: u8, kib: usize);
        set_direct_io_max(kib: usize);
        set_cache_max(kib: usize);
        set_pinned_max(kib: usize);
        set_size_parameter(name: u32, value: usize);
        set_flag_parameter(name: u32, value: u8);
    }

    pub(crate) fn use_count(&self) -> i64 {
        // SAFETY: it takes no pointer.
        unsafe { self.library.use_count() }
    }

    #[track_caller]
    pub(crate) fn expect_use_count(&self, expected: i64) {
        self.expect("the use count", self.use_count(), expected);
    }

    #[track_caller]
    pub(crate) fn version(&self) -> i32 {
        let mut version = 0;
        // SAFETY: it points to a local.
        self.given(
            "asking for the version",
            unsafe { self.library.version(&raw mut version) }.code,
        );
        version
    }

    #[track_caller]
    pub(crate) fn properties(&self) -> DriverProperties {
        let mut properties = DriverProperties::default();
        // SAFETY: it points to a local.
        let status = unsafe { self.library.properties(&raw mut properties) };
        self.given("asking for the properties", status.code);
        properties
    }

    #[track_caller]
    pub(crate) fn size_parameter(&self, name: u32) -> usize {
        let mut value = 0;
        // SAFETY: it points to a local.
        let status = unsafe { self.library.size_parameter(name, &raw mut value) };
        self.given("asking for a parameter", status.code);
        value
    }
}
