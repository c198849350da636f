//! Reading results out of a client's log, in the terms of their opcode's declaration.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use warpcall_wire::ports::Role;
use warpcall_wire::ring::{
    Codec, Compression, Data, Data2, Record, Reply, RingOpcode, Scalar, Status,
};

use super::framing;
use crate::case::{Answer, Fields, LanePlan, Outputs, Probe, RingReadout, Value, field};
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
            role if role.is_stream() => {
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
            Role::NewAddress
                if word != 0 && word.is_multiple_of(16) && !matches!(field.1, Value::Int(_)) =>
            {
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

/// The times that one warp's lanes have been told.
pub(super) struct Times {
    run: RangeInclusive<i64>,
    last: BTreeMap<u32, i64>,
}

impl Times {
    pub(super) fn new(run: RangeInclusive<i64>) -> Self {
        Self { run, last: BTreeMap::new() }
    }

    /// `None` unless the answer is a time that the case would take.
    fn read(
        &mut self,
        lane: &LanePlan,
        answer: &Record,
        room: usize,
        result: &[u8],
    ) -> Option<Answer> {
        let &Value::Int(later) = field(&lane.expected, "later_by")? else { return None };
        let earliest = self.last.insert(lane.lane, answer.offset).unwrap_or(*self.run.start());
        let is_right = (earliest.saturating_add(later)..=*self.run.end()).contains(&answer.offset)
            && answer.offset.to_le_bytes().get(..room) == Some(result);
        is_right.then_some(Answer::Time(later as u32))
    }
}

/// `bytes` with zeros where the host may put anything.
fn fixed(bytes: &[u8], request: &RingReadout) -> Vec<u8> {
    let is_fixed = |at| !request.unfixed.iter().any(|range| range.contains(&at));
    bytes.iter().enumerate().map(|(at, &byte)| if is_fixed(at) { byte } else { 0 }).collect()
}

static UNDECLARED: RingOpcode = RingOpcode::new("undeclared", 0);

pub(super) fn ring_fields(
    lane: &LanePlan,
    request: &RingReadout,
    answer: &Record,
    [result, result2]: [&[u8]; 2],
    times: &mut Times,
) -> Result<Fields, Violation> {
    let (opcode, expected) = (request.opcode.unwrap_or(&UNDECLARED), &lane.expected);
    let handle = || Answer::Handle(handle_name(expected));
    let read = match (opcode.reply, opcode.data) {
        _ if answer.status == Status::ERROR => Answer::Error,
        _ if let Some(time) = times.read(lane, answer, request.room.len(), result) => time,
        // 0, 1 and 2 are the standard streams.
        (Reply::Socket, _) if answer.data[0] > 2 => handle(),
        (Reply::Socket | Reply::Code, _) => Answer::Code(answer.data[0]),
        (Reply::Done, _) | (_, Data::None) => Answer::Complete,
        (_, Data::Payload) => Answer::Written(answer.data_length() as usize),
        (_, Data::StreamedResult) => decoded(request, answer, result, expected)?,
        (_, Data::NewHandle) if result.len() == 4 && get_u32(result, 0).cast_signed() > 2 => {
            handle()
        }
        (_, Data::NewAddress) if result.len() == 8 && get_u64(result, 0) != 0 => handle(),
        _ if opcode.data2 == Data2::None && !request.unfixed.is_empty() => {
            Answer::raw(fixed(result, request))
        }
        _ => Answer::raw(result),
    };
    let offset = match field(expected, "offset") {
        Some(named @ Value::Handle(_)) if answer.offset > 0 => named.clone(),
        _ => answer.offset.into(),
    };
    let outputs = Outputs { offset, count: answer.count, bytes2: fixed(result2, request).into() };
    let mut fields = read.fields(request.opcode, outputs);
    fields.extend(surprises(opcode, request, answer));
    Ok(fields)
}

/// The fields that no case states and that are not as they should be. Being shown, they differ from
/// what any case expects.
pub(super) fn surprises(opcode: &RingOpcode, request: &RingReadout, answer: &Record) -> Fields {
    let (submitted, failed) = (&request.submitted, answer.status == Status::ERROR);
    let scalar = |role: Scalar, submitted, answered| match role.is_output() {
        true if failed => 0,
        true => answered,
        false => submitted,
    };
    let offset = if request.has_base { answer.offset } else { submitted.offset };
    // No answer may end at -1, so a result that would is moved to 0.
    let [start, given] =
        [answer.data[0], submitted.data[0]].map(|start| if start == -1 { 0 } else { start });
    let code = if failed { -1 } else { answer.data[0] };
    let data = match (opcode.reply, opcode.data) {
        (Reply::Code, _) => [code, 0],
        (Reply::Socket, _) => [code, Record::SOCKET],
        _ if failed => [given, given],
        (Reply::Done, _) => [submitted.data[0], 0],
        (_, Data::Fixed(_)) if request.room.is_empty() => [submitted.data[0], 0],
        (_, Data::None) => [given, start],
        _ => [given, answer.data[1]],
    };
    let end2 = match opcode.data2 {
        Data2::None => submitted.data2[1],
        _ if failed => submitted.data2[0],
        _ => answer.data2[1],
    };
    let fields: [(_, i64, i64); 8] = [
        ("opcode", answer.opcode.into(), submitted.opcode.into()),
        ("offset", answer.offset, scalar(opcode.offset, offset, answer.offset)),
        ("count", answer.count, scalar(opcode.count, submitted.count, answer.count)),
        ("name.y", answer.name[1].into(), submitted.name[1].into()),
        ("data.x", answer.data[0].into(), data[0].into()),
        ("data.y", answer.data[1].into(), data[1].into()),
        ("data2.x", answer.data2[0].into(), submitted.data2[0].into()),
        ("data2.y", answer.data2[1].into(), end2.into()),
    ];
    fields
        .into_iter()
        .filter(|(_, is, should)| is != should)
        .map(|(name, is, _)| (name, is.into()))
        .collect()
}

/// Long byte strings are shown as hashes, which do not say what is wrong.
fn first_difference(left: Option<&Value>, expected: Option<&Value>) -> Option<String> {
    let (Value::Bytes(left), Value::Bytes(expected)) = (left?, expected?) else { return None };
    let at = left.iter().zip(expected.iter()).take_while(|(one, other)| one == other).count();
    let [left_part, expected_part] =
        [left, expected].map(|bytes| Value::from(&bytes[at..bytes.len().min(at + 24)]));
    (left.len().max(expected.len()) > Value::SHOWN_BYTES_MAX)
        .then(|| format!("\nfrom byte {at} it has {left_part} instead of {expected_part}"))
}

pub(super) fn check_effects(expected: &Effects, observed: &Effects) -> Result<(), Violation> {
    let show = |value: Option<&Value>| value.map_or("none".to_owned(), Value::to_string);
    let mut names = expected.keys().chain(observed.keys());
    let Some(name) = names.find(|&name| expected.get(name) != observed.get(name)) else {
        return Ok(());
    };
    let (left, right) = (show(observed.get(name)), show(expected.get(name)));
    let place = first_difference(observed.get(name), expected.get(name)).unwrap_or_default();
    let message = format!("the server left {name}: {left}\nbut the case expects {right}{place}");
    Err(Rule::Expectation.broken(message).between(right, left))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_output_is_shown_from_where_it_goes_wrong() {
        let output = |end| Effects::from([("stdout".to_owned(), ("=".repeat(90) + end).into())]);
        let message = check_effects(&output("-56"), &output("200\n")).unwrap_err().message;
        assert!(message.ends_with(r#"from byte 90 it has "200\n" instead of "-56""#), "{message}");
    }
}
