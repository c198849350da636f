//! Telling an image's release from its client object and its start-up kernels.

use warpcall_wire::ports::Release;

use super::{BEGIN, END, FINI, INIT, START, has_main, is_generated};
use crate::image::Symbols;

/// In release 19 this points to the client object, whose own name ends like the second.
pub(super) const CLIENT_POINTER: &str = "__llvm_libc_rpc_client";
const POINTEE_END: &str = "3rpc6clientE";
/// From release 20 this is the object.
pub(super) const CLIENT: &str = "__llvm_rpc_client";

const KNOWN: &str = "Releases 19 to 22 have a client object of 552 bytes, and 23 one of 2096.";

/// The release of the client that is linked in, if one is. The error says what was found instead.
pub(super) fn identify(symbols: &Symbols) -> Result<Option<Release>, String> {
    check_kernels(symbols)?;
    let pointee = symbols.variables.iter().find(|(name, _)| name.ends_with(POINTEE_END));
    Ok(Some(match (symbols.size(CLIENT_POINTER), symbols.size(CLIENT)) {
        (None, None) => return Ok(None),
        (Some(8), None) => match pointee {
            // A linker may have left out its name.
            None | Some((_, 552)) => Release::Llvm19,
            Some((_, size)) => {
                return Err(format!("`{CLIENT_POINTER}` points to {size} bytes. {KNOWN}"));
            }
        },
        // Only the numbers of the test opcodes set 20 and 21 apart from 22.
        (None, Some(552)) if symbols.parameters(END) == Some(&[4]) => Release::Llvm21,
        (None, Some(552)) => Release::Llvm22,
        (None, Some(2096)) => Release::Llvm23,
        (None, Some(size)) => return Err(format!("`{CLIENT}` has {size} bytes. {KNOWN}")),
        (Some(size), None) => {
            return Err(format!("`{CLIENT_POINTER}` has {size} bytes, and so is no pointer."));
        }
        (Some(_), Some(_)) => {
            return Err(format!("it has both `{CLIENT_POINTER}` and `{CLIENT}`."));
        }
    }))
}

fn check_kernels(symbols: &Symbols) -> Result<(), String> {
    const KERNELS: [(&str, &[&[usize]]); 5] = [
        (BEGIN, &[&[4, 8, 8]]),
        (START, &[&[4, 8, 8, 8]]),
        (END, &[&[], &[4]]),
        (INIT, &[&[]]),
        (FINI, &[&[]]),
    ];
    // Without the other two, a kernel called `_start` is a user's.
    let is_llvms = |(kernel, _): &(&str, _)| is_generated(kernel) || has_main(symbols);
    for (kernel, known) in KERNELS.into_iter().filter(is_llvms) {
        if let Some(sizes) = symbols.parameters(kernel).filter(|it| !known.contains(it)) {
            return Err(format!(
                "`{kernel}` has parameters of {sizes:?} bytes, where releases 19 to 23 have {:?}.",
                known[0]
            ));
        }
    }
    Ok(())
}
