//! Runs a script on the Rust client, as `kernel/script.cu` does on the device headers.

use std::cell::RefCell;

use warpcall_wire::ports::{ClientPort, Packet, PortClient};
use warpcall_wire::ring::{RingClient, TABLE_BYTES, TABLE_ENTRIES, Ticket};
use warpcall_world::{Lane, LaneMask, Order};

use super::{Frame, HASH_START, Instruction, Op, Sample, Span, get_u32, get_u64, hash_bytes, put};

pub(crate) enum Client {
    Ring(RingClient),
    Ports(PortClient),
}

/// Runs one lane to its end. `memory` is its warp's.
pub(crate) async fn run(
    lane: &impl Lane,
    client: &Client,
    code: &[Instruction],
    memory: &RefCell<Vec<u8>>,
) {
    let mut registers = [0_u64; Instruction::REGISTERS];
    let (mut next, mut port) = (0, None);
    loop {
        let Instruction { op, register, cell, immediate } = code[next];
        let (register, mask) = (&mut registers[usize::from(register)], LaneMask(immediate));
        let (at, target) = (cell.of(lane.index()), cell.base as usize);
        next += 1;
        match (op, client) {
            (Op::Set, _) => *register = immediate,
            (Op::Add, _) => *register = register.wrapping_add(immediate),
            (Op::Load, _) => *register = get_u64(&memory.borrow(), at),
            (Op::Store, _) => put(&mut memory.borrow_mut(), at, &register.to_le_bytes()),
            (Op::StoreHalf, _) => put(&mut memory.borrow_mut(), at, &register.to_le_bytes()[..4]),
            (Op::Jump, _) => next = target,
            (Op::JumpIfZero, _) if *register == 0 => next = target,
            (Op::JumpUnlessIn, _) if !mask.contains(lane.index()) => next = target,
            (Op::JumpIfZero | Op::JumpUnlessIn, _) => {}
            (Op::Ballot, _) => *register = lane.ballot(mask, *register != 0).await.0,
            (Op::Shuffle, _) => *register = lane.shuffle(mask, *register, cell.base).await,
            (Op::Sync, _) => lane.sync(mask).await,
            (Op::Mark, _) => {
                put(&mut memory.borrow_mut(), at, &immediate.to_le_bytes()[..4]);
                warpcall_sim::mark(immediate);
            }
            (Op::Find, _) => {
                let memory = &mut *memory.borrow_mut();
                let mut spans = (1..=immediate as usize)
                    .map(|index| Span::load(memory, at + index * Span::BYTES));
                spans.find(|span| span.other == *register).unwrap_or_default().store(memory, at);
            }
            (Op::End, _) => return,
            (Op::Open, Client::Ports(ports)) => {
                port = Some(match LaneMask(*register) {
                    LaneMask::EMPTY => ports.open(lane, cell.base).await,
                    group => ports.open_as(lane, group, cell.base).await,
                });
            }
            (Op::Close, _) => port.take().expect("scripts close open ports").close().await,
            (_, Client::Ports(_)) => {
                use_port(port.as_mut().expect("scripts use open ports"), op, memory, at).await;
            }
            (Op::Await, Client::Ring(ring)) => {
                await_answer(lane, ring, memory, Frame(at), immediate != 0).await
            }
            (_, Client::Ring(ring)) => use_ring(lane, ring, (op, immediate), memory, at).await,
        }
    }
}

async fn use_port(
    port: &mut ClientPort<'_, impl Lane>,
    op: Op,
    memory: &RefCell<Vec<u8>>,
    at: usize,
) {
    match op {
        Op::Send => {
            let packet = Packet(std::array::from_fn(|index| memory.borrow()[at + index]));
            port.send(&packet).await;
        }
        Op::Recv => {
            let packet = port.recv().await;
            put(&mut memory.borrow_mut(), at, &packet.0);
        }
        Op::SendStream => {
            let bytes = span_bytes(memory, at).1;
            port.send_stream(&bytes).await;
        }
        Op::RecvStream => {
            let (span, mut bytes) = span_bytes(memory, at);
            let other = port.recv_stream(&mut bytes).await;
            put(&mut memory.borrow_mut(), span.at, &bytes);
            Span { other, ..span }.store(&mut memory.borrow_mut(), at);
        }
        _ => unreachable!("a port case's script has no {op:?}"),
    }
}

/// A copy, because the warp's other lanes use its memory while this one waits.
fn span_bytes(memory: &RefCell<Vec<u8>>, at: usize) -> (Span, Vec<u8>) {
    let memory = memory.borrow();
    let span = Span::load(&memory, at);
    (span, span.bytes(&memory).to_vec())
}

async fn use_ring(
    lane: &impl Lane,
    ring: &RingClient,
    (op, immediate): (Op, u64),
    memory: &RefCell<Vec<u8>>,
    at: usize,
) {
    let ticket = || Ticket(get_u32(&memory.borrow(), at + Frame::TICKET));
    match op {
        Op::Stage => {
            let (span, bytes) = span_bytes(memory, at);
            if !bytes.is_empty() {
                ring.stage(lane, span.other as usize, &bytes).await;
            }
        }
        Op::Claim => {
            let ticket = match immediate {
                0 => ring.claim(lane).await,
                _ => ring.claim_or_pass(lane).await,
            };
            put(&mut memory.borrow_mut(), at + Frame::TICKET, &ticket.0.to_le_bytes());
        }
        Op::Publish => {
            let record = Frame(at).record(&memory.borrow());
            ring.publish(lane, ticket(), &record).await;
        }
        Op::PublishStartFirst => {
            let record = Frame(at).record(&memory.borrow());
            let order = if immediate == 0 { Order::Relaxed } else { Order::Release };
            ring.publish_start_first(lane, ticket(), &record, order).await;
        }
        Op::StartPassing => ring.start_passing(lane, ticket()).await,
        Op::ReleasePassed => {
            let tickets_left = ring.stop_passing(lane, ticket()).await;
            // Boxed, or it would add to the size of every lane of a full GPU.
            Box::pin(ring.release_passed(lane, ticket(), tickets_left)).await;
        }
        Op::Exit => ring.set_exit_code(lane, immediate as i32).await,
        Op::Fetch => {
            let (span, mut bytes) = span_bytes(memory, at);
            ring.fetch(lane, span.other as usize, &mut bytes).await;
            put(&mut memory.borrow_mut(), span.at, &bytes);
        }
        Op::Release => ring.release(lane, ticket()).await,
        _ => unreachable!("a ring case's script has no {op:?}"),
    }
}

async fn hash_down_heap(
    lane: &impl Lane,
    ring: &RingClient,
    hash: u64,
    at: usize,
    length: usize,
) -> u64 {
    let mut bytes = vec![0; length];
    if length > 0 {
        ring.fetch(lane, at, &mut bytes).await;
    }
    hash_bytes(hash, &bytes)
}

/// Waits for an answer, and logs each status and progress value on the way.
async fn await_answer(
    lane: &impl Lane,
    ring: &RingClient,
    memory: &RefCell<Vec<u8>>,
    frame: Frame,
    streamed: bool,
) {
    let ticket = Ticket(get_u32(&memory.borrow(), frame.0 + Frame::TICKET));
    let room = get_u32(&memory.borrow(), frame.0 + Frame::ROOM) as usize;
    let start = frame.record(&memory.borrow()).data[0].cast_unsigned() as usize;
    let mut seen = Sample { hash: HASH_START, ..Sample::default() };
    let (mut hashed, mut blocks, mut logged) = (0, 0, false);
    loop {
        let status = ring.status(lane, ticket).await;
        let progress = if streamed { ring.progress(lane, ticket).await } else { 0 };
        if progress > seen.progress {
            seen.compression = ring.compression(lane, ticket).await;
            if seen.compression.has_table() && start.is_multiple_of(4) && room >= TABLE_BYTES {
                hashed = hashed.max(TABLE_BYTES);
                while blocks < TABLE_ENTRIES
                    && let length @ 1.. = ring.block_length(lane, start, blocks).await
                {
                    (seen.table_sum, blocks) = (seen.table_sum.wrapping_add(length), blocks + 1);
                }
            }
            let covered = hashed.max(room.min(progress as usize));
            seen.hash =
                hash_down_heap(lane, ring, seen.hash, start + hashed, covered - hashed).await;
            hashed = covered;
        }
        if !logged || (status, progress) != (seen.status, seen.progress) {
            (seen.status, seen.progress, logged) = (status, progress, true);
            frame.log(&mut memory.borrow_mut(), seen);
        }
        if status.ends_wait() {
            break;
        }
        lane.pause().await;
    }
    let answer = ring.answer(lane, ticket).await;
    let length = answer.data_length().clamp(0, room as i64) as usize;
    let hash = hash_down_heap(lane, ring, HASH_START, start, length).await;
    let mut memory = memory.borrow_mut();
    put(&mut memory, frame.0, &answer.encode());
    put(&mut memory, frame.0 + Frame::RESULT_HASH, &hash.to_le_bytes());
}
