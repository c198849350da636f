//! Reading the roles of a ring opcode's fields.

use warpcall_wire::ring::{Data, Data2, Reply, RingOpcode, Scalar, TargetKind};

use super::OpcodeFileError as Error;
use super::tokens::Tokens;

const FIELDS: [&str; 6] = ["name", "offset", "count", "data", "data2", "reply"];

pub(super) const TARGETS: &[(&str, TargetKind)] = &[
    ("none", TargetKind::None),
    ("path", TargetKind::Path),
    ("handle", TargetKind::Handle),
    ("path-or-handle", TargetKind::PathOrHandle),
    ("socket", TargetKind::Socket),
    ("handle-or-socket", TargetKind::HandleOrSocket),
    ("text", TargetKind::Text),
];
pub(super) const SCALARS: &[(&str, Scalar)] = &[
    ("none", Scalar::Unused),
    ("value", Scalar::Value),
    ("length", Scalar::Length),
    ("length-in-out", Scalar::LengthInOut),
    ("payload-start", Scalar::PayloadStart),
    ("output", Scalar::Output),
    ("address", Scalar::Address),
];
pub(super) const DATA: &[(&str, Data)] = &[
    ("none", Data::None),
    ("payload", Data::Payload),
    ("result", Data::Result),
    ("streamed-result", Data::StreamedResult),
    ("new-handle", Data::NewHandle),
    ("new-address", Data::NewAddress),
    ("fixed", Data::Fixed(0)),
];
pub(super) const DATA2: &[(&str, Data2)] =
    &[("none", Data2::None), ("range", Data2::Range), ("counted", Data2::Counted)];
pub(super) const REPLIES: &[(&str, Reply)] = &[
    ("range", Reply::Range),
    ("done", Reply::Done),
    ("code", Reply::Code),
    ("socket", Reply::Socket),
];

pub(super) fn opcode(
    tokens: &mut Tokens,
    mut opcode: RingOpcode,
) -> Result<&'static RingOpcode, Error> {
    let (mut seen, mut count) = (Vec::new(), None);
    while let Some(field) = FIELDS.into_iter().find(|field| tokens.accept(field)) {
        if seen.contains(&field) {
            return Err(tokens.error(format!("{} has `{field}` twice", opcode.name)));
        }
        seen.push(field);
        tokens.require(":")?;
        let what = &format!("role of `{field}`");
        match field {
            "name" => opcode.target = tokens.one_of(what, TARGETS)?,
            "offset" => opcode.offset = tokens.one_of(what, SCALARS)?,
            "count" => count = Some(tokens.one_of(what, SCALARS)?),
            "data2" => opcode.data2 = tokens.one_of(what, DATA2)?,
            "reply" => opcode.reply = tokens.one_of(what, REPLIES)?,
            _ => {
                opcode = opcode.with_data(match tokens.one_of(what, DATA)? {
                    Data::Fixed(_) => Data::Fixed(tokens.number::<u16>()?.into()),
                    data => data,
                });
            }
        }
        tokens.accept(",");
    }
    opcode.count = count.unwrap_or(opcode.count);
    Ok(Box::leak(Box::new(opcode)))
}
