//! Giving a [`CuFile`](crate::CuFile) its C symbols.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::{Code, Refusal};

/// Makes a call, and turns a panic into [`Code::INTERNAL_ERROR`].
pub fn guarded<R: Refusal>(call: impl FnOnce() -> R) -> R {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|_| R::refusal(Code::INTERNAL_ERROR))
}

/// Exports every function of `cufile.h` and `hipfile.h`. `$library` names a
/// `fn() -> &'static dyn CuFile` in the calling module.
#[macro_export]
macro_rules! export_cufile {
    ($library:ident) => {
        #[allow(non_snake_case, clippy::too_many_arguments)]
        mod cufile_symbols {
            use $crate::types::*;

            $crate::with_cufile_calls!($crate::export_calls, [$library]);
            $crate::export_hipfile!($library);

            /// Programs that were built before the header renamed it use this.
            #[unsafe(no_mangle)]
            extern "C" fn cuFileDriverClose() -> Status {
                // SAFETY: it takes no pointer.
                $crate::guarded(|| unsafe { super::$library().driver_close() })
            }

            $crate::export_unsupported! {
                cuFileDriverGetP2PFlags cuFileDriverSetP2PFlags cuFileExportPCIeTopology
                cuFileGetBARSizeInKB cuFileGetParameterGpuBounceBufferSlabArray
                cuFileSetParameterGpuBounceBufferSlabArray cuFileGetParameterPosixPoolSlabArray
                cuFileSetParameterPosixPoolSlabArray cuFileGetStatsL1 cuFileGetStatsL2
                cuFileGetStatsL3 cuFileGetStatsLevel cuFileSetStatsLevel cuFileStatsReset
                cuFileStatsStart cuFileStatsStop
            }
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! export_calls {
    ([$library:ident] $($symbol:ident $method:ident($($name:ident: $type:ty),*) -> $result:ty;)*) => {
        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $symbol($($name: $type),*) -> $result {
                // SAFETY: the C caller keeps the function's contract.
                $crate::guarded(|| unsafe { super::$library().$method($($name),*) })
            }
        )*
    };
}

/// In C the caller removes the arguments, so these need not declare any.
#[doc(hidden)]
#[macro_export]
macro_rules! export_unsupported {
    ($($symbol:ident)*) => {
        $(
            #[unsafe(no_mangle)]
            extern "C" fn $symbol() -> $crate::types::Status {
                $crate::Code::PLATFORM_NOT_SUPPORTED.into()
            }
        )*
    };
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::Status;

    #[test]
    fn a_panic_becomes_an_internal_error() {
        assert_eq!(guarded::<Status>(|| panic!("planted")).code, Code::INTERNAL_ERROR);
        assert_eq!(guarded::<isize>(|| panic!("planted")), -5030);
    }
}
