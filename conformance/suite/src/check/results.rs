//! Reading results out of a client's log, in the terms of their opcode's declaration.

use warpcall_wire::ports::Role;
use warpcall_wire::ring::{Codec, Compression, Data, Record, Scalar, Status};

use super::framing;
use crate::case::{Answer, Fields, Probe, RingReadout, Value};
use crate::finding::{Rule, Violation};
use crate::script::{Span, get_u32, get_u64};
use crate::transcript::Effects;

/// The name under which the case expects a handle.
fn handle_name<'a>(expected: impl IntoIterator<Item = &'a (&'static str, Value)>) -> &'static str {
    let named =
        |(_, value): &(_, Value)| if let Value::Handle(name) = value { Some(*name) } else { None };
    expected.into_iter().find_map(named).unwrap_or("unexpected")
}

pub(super) fn port_fields(probes: &[Probe], expected: &Fields, memory: &[u8]) -> Fields {
    let read = |(probe, field): (&Probe, &(&'static str, Value))| {
        let word = get_u64(memory, probe.at);
        let value = match probe.role {
            Role::Bytes | Role::Path => {
                let span = Span::load(memory, probe.at);
                match memory.get(span.at..).and_then(|rest| rest.get(..span.other as usize)) {
                    Some(bytes) if bytes.len() <= probe.room => bytes.into(),
                    _ => Value::Word("<far more bytes than expected>"),
                }
            }
            Role::Text => {
                let mut text = memory[probe.at..][..probe.room].split_inclusive(|&byte| byte == 0);
                text.next().unwrap_or_default().into()
            }
            Role::NewHandle if word != 0 && word.is_multiple_of(4) => {
                Value::Handle(handle_name([field]))
            }
            Role::Int => (word as i32).into(),
            _ => word.into(),
        };
        (field.0, value)
    };
    probes.iter().zip(expected).map(read).collect()
}

fn decoded(
    request: &RingReadout,
    answer: &Record,
    result: &[u8],
    expected: &Fields,
) -> Result<Answer, Violation> {
    let broken = |problem: String| Rule::Framing.broken(format!("the server's reply {problem}"));
    let (word, asked) = (Compression(answer.compression), request.submitted.compression);
    let codec =
        word.codec().ok().filter(|&codec| word.0 == 0 || (word.0 == asked && codec != Codec::Raw));
    let codec = codec.ok_or_else(|| {
        broken(format!("has the compression {:#x}, for a request of {asked:#x}", word.0))
    })?;
    let count = usize::try_from(answer.count).ok().filter(|&count| count <= request.room.len());
    let count = count.ok_or_else(|| {
        broken(format!("has the count {}, which was not asked for", answer.count))
    })?;
    let bytes = framing::decode(word, codec, result, count).map_err(broken)?;
    // Wrong bytes of the right length are the encoder's fault; a wrong length is the reader's.
    let is_garbled = |(name, value): &(_, Value)| matches!(value, Value::Bytes(file) if *name == "bytes" && file.len() == count && **file != *bytes);
    if codec != Codec::Raw && expected.iter().any(is_garbled) {
        return Err(broken("decodes to other bytes than the file's".to_owned()));
    }
    Ok(Answer::Result(codec, bytes.into()))
}

pub(super) fn ring_fields(
    request: &RingReadout,
    answer: &Record,
    result: &[u8],
    expected: &Fields,
) -> Result<Fields, Violation> {
    let (data, submitted) =
        (request.opcode.map_or(Data::None, |opcode| opcode.data), &request.submitted);
    let failed = answer.status == Status::ERROR;
    let mut fields = match data {
        _ if failed => Answer::Error,
        Data::Payload => Answer::Written(answer.data_length() as usize),
        Data::StreamedResult => decoded(request, answer, result, expected)?,
        // 0, 1 and 2 are the standard streams.
        Data::NewHandle if result.len() == 4 && get_u32(result, 0).cast_signed() > 2 => {
            Answer::Handle(handle_name(expected))
        }
        Data::Result | Data::NewHandle => Answer::raw(result),
        _ => Answer::Complete,
    }
    .fields(request.opcode);

    // Anything else that changed is shown, and so differs from what any case expects.
    let count_is_output = request.opcode.is_some_and(|opcode| opcode.count == Scalar::LengthInOut);
    let count = if !count_is_output {
        submitted.count
    } else if failed {
        0
    } else {
        answer.count
    };
    let length = if failed || data == Data::None { 0 } else { answer.data_length() };
    let [start, submitted_start] = [answer, submitted].map(|record| record.data[0].max(0).into());
    let unchanged: [(_, i64, i64); 8] = [
        ("opcode", answer.opcode.into(), submitted.opcode.into()),
        ("offset", answer.offset, submitted.offset),
        ("count", answer.count, count),
        ("name.y", answer.name[1].into(), submitted.name[1].into()),
        ("data.x", start, submitted_start),
        ("length", answer.data_length(), length),
        ("data2.x", answer.data2[0].into(), submitted.data2[0].into()),
        ("data2.y", answer.data2[1].into(), submitted.data2[1].into()),
    ];
    fields.extend(
        unchanged
            .into_iter()
            .filter(|(_, is, should)| is != should)
            .map(|(name, is, _)| (name, is.into())),
    );
    Ok(fields)
}

pub(super) fn check_effects(expected: &Effects, observed: &Effects) -> Result<(), Violation> {
    let show = |value: Option<&Value>| value.map_or("none".to_owned(), Value::to_string);
    match expected
        .keys()
        .chain(observed.keys())
        .find(|&name| expected.get(name) != observed.get(name))
    {
        None => Ok(()),
        Some(name) => Err(Rule::Expectation.broken(format!(
            "the server left {name}: {}\nbut the case expects {}",
            show(observed.get(name)),
            show(expected.get(name)),
        ))),
    }
}
