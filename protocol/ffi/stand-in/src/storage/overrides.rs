//! Replacing a few of a library's calls, and passing on the rest.

use warpcall_cufile_abi::types::*;
use warpcall_cufile_abi::{CuFile, with_cufile_calls};

pub(super) struct Overridden<T>(pub(super) T);

macro_rules! define {
    ($($symbol:ident $method:ident($($name:ident: $type:ty),*) -> $result:ty;)*) => {
        /// [`CuFile`]'s calls, with their contracts. Each goes to `inner` unless it is overridden.
        #[allow(clippy::too_many_arguments)]
        pub(super) trait Overrides: Send + Sync {
            fn inner(&self) -> &dyn CuFile;

            $(unsafe fn $method(&self, $($name: $type),*) -> $result {
                // SAFETY: the contracts are the same.
                unsafe { self.inner().$method($($name),*) }
            })*
        }

        impl<T: Overrides> CuFile for Overridden<T> {
            $(unsafe fn $method(&self, $($name: $type),*) -> $result {
                // SAFETY: as above.
                unsafe { self.0.$method($($name),*) }
            })*
        }
    };
}

with_cufile_calls!(define);
