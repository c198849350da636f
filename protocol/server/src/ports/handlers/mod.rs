//! The handlers of the ports' standard opcodes. Lanes act in ascending order.

mod files;
mod printf;
mod process;
mod state;
mod testing;
mod transfers;

use std::ffi::CStr;
use std::io;
use std::sync::Arc;

use warpcall_wire::ports::Packet;
use warpcall_wire::ports::opcodes::tag;

use crate::{Builder, Call, Context, Quarantine, Stdio, Stream};

/// -1, at any width.
const FAILED: u64 = u64::MAX;

pub(crate) fn add_standard(builder: Builder) -> Builder {
    let groups = [files::add, printf::add, process::add, state::add, testing::add, transfers::add];
    groups.iter().fold(builder, |builder, add| add(builder))
}

/// The table's number for a handle on the wire. Tags are honoured in every field, although
/// LLVM's server takes some fields for raw pointers.
fn table_handle(wire: u64) -> Option<u32> {
    match wire & tag::MASK {
        0 => u32::try_from(wire).ok().filter(|&handle| handle != 0),
        standard => Some((standard - tag::STDIN) as u32),
    }
}

/// A handle without the bits that mean nothing, so that two for one stream are equal.
fn canonical(wire: u64) -> u64 {
    if wire & tag::MASK == 0 { wire } else { wire & tag::MASK }
}

fn stdio(context: &Context) -> Option<&Arc<dyn Stdio>> {
    context.shared().settings.stdio.as_ref()
}

fn lookup(context: &Context, wire: u64) -> Option<Stream> {
    if let Some(stdio) = stdio(context) {
        return (wire != 0).then(|| Stream::of_stdio(context.threads(), stdio, canonical(wire)));
    }
    context.stream(table_handle(wire)?).ok()
}

fn c_string(bytes: &[u8]) -> io::Result<&[u8]> {
    CStr::from_bytes_until_nul(bytes).map(CStr::to_bytes).map_err(io::Error::other)
}

fn status(succeeded: bool) -> Packet {
    Packet::of(if succeeded { 0 } else { FAILED })
}

/// The handles for a call that writes: a standard stream's tag, or else what each lane sends.
async fn destinations(call: &mut Call, standard: Option<u64>) -> Result<Vec<u64>, Quarantine> {
    Ok(match standard {
        Some(tag) => vec![tag; call.lanes().count() as usize],
        None => call.recv().await?.iter().map(|packet| packet.word(0)).collect(),
    })
}
