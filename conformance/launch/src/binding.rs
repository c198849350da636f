//! Matching what the user gave to a kernel's parameters.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use warpcall_sim::Placement;

use crate::argument::{ADDRESS_BYTES, Argument, Content, buffer_name};
use crate::signature::{Signature, Slot};

/// An argument, and what messages call it.
pub(crate) struct Given {
    pub(crate) label: String,
    pub(crate) argument: Argument,
}

fn parse(spec: &OsString) -> Result<Given, String> {
    let label = format!("--arg {}", spec.display());
    match Argument::parse(spec) {
        Ok(argument) => Ok(Given { label, argument }),
        Err(cause) => Err(format!("{label}: {cause}")),
    }
}

/// One `--buffer`.
pub(crate) struct NamedBuffer {
    pub(crate) name: String,
    pub(crate) placement: Placement,
    pub(crate) content: Content,
}

impl NamedBuffer {
    pub(crate) fn parse(spec: &OsStr) -> Result<Self, String> {
        let mut parts = spec.as_bytes().splitn(2, |&byte| byte == b'=');
        let name = String::from_utf8_lossy(parts.next().unwrap_or_default());
        let rest = parts.next().ok_or("it should be NAME=SPEC, as in flags=pinned:64")?;
        match (buffer_name(&name)?, Argument::parse(OsStr::from_bytes(rest))?) {
            (name, Argument::Buffer(placement, content)) => Ok(Self { name, placement, content }),
            _ => Err("a buffer starts with buf:, pinned:, in:, out: or str:".to_owned()),
        }
    }
}

fn command_line(image: &Path, words: &[OsString]) -> [Given; 2] {
    let words = [image.as_os_str()].into_iter().chain(words.iter().map(AsRef::as_ref));
    let words: Vec<_> = words.map(|word| word.as_bytes().to_vec()).collect();
    let count = Argument::Integer((words.len() as u32).to_le_bytes().into());
    [("argc", count), ("argv", Argument::Texts(words))]
        .map(|(name, argument)| Given { label: format!("the {name} of `-- ARGS`"), argument })
}

/// Whether the kernel's name shows that all it still needs is an `int` and a `char**`.
fn lacks_only_a_command_line(signature: &Signature, given: &VecDeque<Given>) -> bool {
    let plain = given.iter().filter(|it| !matches!(it.argument, Argument::Client(_))).count();
    let rest = signature.slots.iter().filter(|slot| slot.client.is_none()).skip(plain);
    let types = rest.map(|slot| Some(slot.source_type.as_ref()?.replace(" const", "")));
    types.collect::<Option<Vec<_>>>().is_some_and(|types| types == ["int", "char**"])
}

fn check_fit(argument: &Argument, slot: &Slot) -> Result<(), String> {
    let parameter = &slot.parameter;
    let (mut bytes, _) = argument.shape();
    let what = match argument {
        Argument::Integer(_) => "an integer",
        Argument::Float(_) => "a float",
        Argument::Bytes(_) => "a value",
        Argument::Client(_) => "a client",
        Argument::Struct(_) => "a struct",
        _ => "an address",
    };
    // Only `alignas` gives such an alignment, and pads the fields.
    if matches!(argument, Argument::Struct(_)) && parameter.alignment > ADDRESS_BYTES {
        bytes = bytes.next_multiple_of(parameter.alignment);
    }
    // `b` stands for bits of any type, which is all that some compilers say.
    let takes_float = match (slot.source_type.as_deref(), parameter.element.chars().next()) {
        (Some("float" | "double"), _) | (_, Some('f')) => Some(true),
        (_, Some('u' | 's')) => Some(false),
        _ => None,
    };
    let is_of_its_kind = match (argument, slot.client) {
        (Argument::Bytes(_) | Argument::Struct(_), _) => true,
        (Argument::Client(given), Some(expected)) => *given == expected,
        _ => takes_float.is_none_or(|it| it == matches!(argument, Argument::Float(_))),
    };
    if bytes == parameter.bytes && is_of_its_kind {
        return Ok(());
    }
    Err(format!("it is {what} of {bytes} byte{}", if bytes == 1 { "" } else { "s" }))
}

/// An argument for each parameter, or else what is wrong.
pub(crate) fn bind(
    signature: &Signature,
    specs: &[OsString],
    image: &Path,
    words: Option<&[OsString]>,
) -> Result<Vec<Given>, String> {
    let mut given = specs.iter().map(parse).collect::<Result<VecDeque<_>, _>>()?;
    if words.is_some() || lacks_only_a_command_line(signature, &given) {
        given.extend(command_line(image, words.unwrap_or_default()));
    }
    // That is the way out for a struct which only looks like a client.
    let fills_in_clients = given.len() != signature.slots.len();
    let mut bound = Vec::new();
    for (index, slot) in signature.slots.iter().enumerate() {
        let next = given.front().map(|next| &next.argument);
        let next = match slot.client.map(Argument::Client) {
            Some(argument) if fills_in_clients && next != Some(&argument) => {
                Given { label: format!("parameter {index}"), argument }
            }
            _ => given.pop_front().ok_or_else(|| format!("parameter {index} has no --arg"))?,
        };
        check_fit(&next.argument, slot)
            .map_err(|cause| format!("{} does not fit parameter {index}: {cause}", next.label))?;
        bound.push(next);
    }
    match given.front() {
        Some(extra) => Err(format!("there is no parameter left for {}", extra.label)),
        None => Ok(bound),
    }
}
