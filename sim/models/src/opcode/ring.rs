//! Makes a request from a ring opcode's declaration.

use std::cell::Cell;
use std::sync::Arc;

use warpcall_server::Builder;
use warpcall_wire::ring::{
    Compression, Data, Data2, Record, Reply, RingClient, RingOpcode, Scalar, Status, TargetKind,
    Ticket, opcodes,
};
use warpcall_world::Lane;

use super::inputs::{Inputs, SAMPLE_FILE, sample_bytes, sample_number};
use super::outcome::Half;
use super::{Model, Outcome};
use crate::Rejected;
use crate::stage::{Stage, fetch};
use crate::world::{ModelLane, execution, run_lanes};

/// Each caller has two areas in each heap: for its name and payload, and for its two results.
const AREA_BYTES: usize = 4096;
const SAMPLE_ROOM: u64 = 32;
/// Where no handle is open, for a declaration that wants a socket.
const NO_SOCKET: u64 = 4;

fn has_name(opcode: &RingOpcode) -> bool {
    matches!(opcode.target, TargetKind::Path | TargetKind::PathOrHandle | TargetKind::Text)
}

fn has_handle(opcode: &RingOpcode) -> bool {
    !matches!(opcode.target, TargetKind::None | TargetKind::Path | TargetKind::Text)
}

fn has_offset(opcode: &RingOpcode) -> bool {
    !matches!(opcode.offset, Scalar::Unused | Scalar::Output | Scalar::PayloadStart)
}

/// A payload's count is its length.
fn has_count(opcode: &RingOpcode) -> bool {
    let is_input = !matches!(opcode.count, Scalar::Unused | Scalar::Output);
    (is_input || opcode.count_is_room()) && !opcode.has_payload()
}

pub(super) fn validate(opcode: &RingOpcode, given: &Inputs) -> Result<(), Rejected> {
    let present = |names: &[(&'static str, bool)]| {
        Vec::from_iter(names.iter().filter_map(|&(name, is_there)| is_there.then_some(name)))
    };
    let values = present(&[
        ("offset", has_offset(opcode)),
        ("count", has_count(opcode)),
        ("handle", has_handle(opcode)),
        ("compression", opcode.data == Data::StreamedResult),
    ]);
    let bytes = present(&[("name", has_name(opcode)), ("payload", opcode.has_payload())]);
    given.validate(opcode.name, &values, &bytes)?;
    let mut counts = given.values.get("count").into_iter().flatten();
    if given.bytes.values().flatten().any(|bytes| bytes.len() > AREA_BYTES)
        || (opcode.count_is_room() && counts.any(|count| count.cast_signed() > AREA_BYTES as i64))
        || matches!(opcode.data, Data::Fixed(bytes) if bytes as usize > AREA_BYTES)
    {
        return Err(Rejected::setup(format!(
            "a name, a payload or a result has over {AREA_BYTES} bytes"
        )));
    }
    Ok(())
}

pub(super) fn play(
    stage: &Stage,
    builder: Builder,
    opcode: &'static RingOpcode,
    model: &Arc<Model>,
) {
    let callers = (stage.size.warps * stage.size.lanes) as usize;
    let (builder, ring) = stage.with_ring(builder, 0, 2 * AREA_BYTES * callers);
    let (server, client, model) = (stage.start(builder), ring.client, model.clone());
    let handle = match opcode.target {
        _ if model.inputs.value("handle", 0).is_some() => None,
        TargetKind::Handle | TargetKind::HandleOrSocket => Some(open_sample(&client)),
        TargetKind::Socket => Some(NO_SOCKET),
        _ => None,
    };
    stage.launch(async move |lane: &ModelLane| {
        let caller = lane.warp() * model.size.lanes + lane.index();
        let mut outcome = Outcome::new(lane.warp(), lane.index());
        outcome.sent = choose(opcode, &model.inputs, caller, handle);
        let request = stage_request(&client, lane, opcode, &outcome.sent, caller).await;
        let ticket = client.claim(lane).await;
        client.publish(lane, ticket, &request).await;
        lane.let_siblings_catch_up().await;
        let early = match opcode.data {
            Data::StreamedResult => first_progress(&client, lane, ticket, &request).await,
            _ => Vec::new(),
        };
        let answer = client.wait(lane, ticket).await;
        outcome.succeeded = answer.status == Status::COMPLETE;
        outcome.got = read_answer(&client, lane, opcode, &answer).await;
        client.release(lane, ticket).await;
        if outcome.succeeded && opcode.reply == Reply::Range {
            let start =
                outcome.got.bytes.get("result").map_or(&[][..], Vec::as_slice).get(..early.len());
            execution::expect_eq("what the first progress covered", Some(&early[..]), start);
        }
        model.judge(&outcome);
    });
    stage.finish(server);
}

fn open_sample(client: &RingClient) -> u64 {
    const READ_AND_WRITE: i64 = 1;
    let handle = Cell::new([0; 4]);
    run_lanes(0, 1, async |lane| {
        client.stage(lane, 0, SAMPLE_FILE.as_bytes()).await;
        let (opcode, name) = (opcodes::OPEN.number, [0, SAMPLE_FILE.len() as i32]);
        client
            .call(lane, &Record { opcode, name, offset: READ_AND_WRITE, ..Record::default() })
            .await;
        let mut bytes = [0; 4];
        client.fetch(lane, 0, &mut bytes).await;
        handle.set(bytes);
    });
    u32::from_le_bytes(handle.get()).into()
}

/// What `caller` sends: what was given, and samples for the rest.
fn choose(opcode: &RingOpcode, given: &Inputs, caller: u32, handle: Option<u64>) -> Half {
    let offset = if opcode.offset == Scalar::Value { sample_number(caller) } else { 0 };
    let count = if let Data::Fixed(bytes) = opcode.data { bytes.into() } else { SAMPLE_ROOM };
    let values = [
        ("offset", has_offset(opcode).then_some(offset)),
        ("count", has_count(opcode).then_some(count)),
        ("handle", handle),
        ("compression", None),
    ];
    let bytes = [
        ("name", has_name(opcode).then(|| SAMPLE_FILE.into())),
        ("payload", opcode.has_payload().then(|| sample_bytes(caller))),
    ];
    let value = |(name, sample)| Some((name, given.value(name, caller).or(sample)?));
    let bytes_of = |(name, sample)| Some((name, given.bytes(name, caller).or(sample)?));
    Half {
        values: values.into_iter().filter_map(value).collect(),
        bytes: bytes.into_iter().filter_map(bytes_of).collect(),
    }
}

async fn stage_request(
    client: &RingClient,
    lane: &ModelLane,
    opcode: &RingOpcode,
    sent: &Half,
    caller: u32,
) -> Record {
    let [first, second] = [0, 1].map(|area| (2 * caller as usize + area) * AREA_BYTES);
    let value = |name| sent.values.get(name).copied().unwrap_or(0);
    let mut request = Record {
        opcode: opcode.number,
        offset: value("offset").cast_signed(),
        count: value("count").cast_signed(),
        compression: value("compression") as u32,
        data: [first as i32, Record::NO_RESULT],
        ..Record::default()
    };
    if let Some(&handle) = sent.values.get("handle") {
        let kind = if opcode.target == TargetKind::Socket { Record::SOCKET } else { 0 };
        request.name = [handle as i32, kind];
    } else if let Some(name) = sent.bytes.get("name") {
        client.stage(lane, second, name).await;
        request.name = [second as i32, (second + name.len()) as i32];
    }
    if let Some(payload) = sent.bytes.get("payload") {
        client.stage(lane, first, payload).await;
        request.count = payload.len() as i64;
    }
    if opcode.offset == Scalar::PayloadStart {
        request.offset = first as i64;
    }
    if opcode.data2 != Data2::None {
        request.data2 = [second as i32, (second + AREA_BYTES) as i32];
    }
    request
}

/// The bytes that the first progress covers, which are read while the handler may be going on.
async fn first_progress(
    client: &RingClient,
    lane: &ModelLane,
    ticket: Ticket,
    request: &Record,
) -> Vec<u8> {
    // A block stream's table is not final under the progress.
    let has_table = Compression(request.compression).has_table();
    loop {
        let progress = client.progress(lane, ticket).await;
        if progress > 0 && !has_table {
            return fetch(client, lane, request.data[0] as usize, progress as usize).await;
        }
        if client.status(lane, ticket).await.ends_wait() {
            return Vec::new();
        }
        lane.pause().await;
    }
}

async fn read_answer(
    client: &RingClient,
    lane: &ModelLane,
    opcode: &RingOpcode,
    answer: &Record,
) -> Half {
    let values = [
        ("offset", answer.offset),
        ("count", answer.count),
        ("code", answer.data[0].into()),
        ("length", answer.data_length()),
    ];
    let mut got = Half::default();
    got.values.extend(values.map(|(name, value)| (name, value.cast_unsigned())));
    let has_result = opcode.reply == Reply::Range && opcode.room(0).is_some();
    for (name, is_declared, [start, end]) in [
        ("result", has_result, answer.data),
        ("result2", opcode.data2 != Data2::None, answer.data2),
    ] {
        if is_declared {
            let length = if start < end { start.abs_diff(end) as usize } else { 0 };
            let bytes = if length > 0 {
                fetch(client, lane, start as usize, length).await
            } else {
                Vec::new()
            };
            got.bytes.insert(name, bytes);
        }
    }
    got
}
