//! Progress never falls, comes at least every 64 KiB or block, and covers only final bytes. The
//! one exception is a block stream's table, whose entries each go from zero to their value.

use warpcall_wire::ring::{
    Compression, PROGRESS_BYTES_MAX, Record, RingLayout, Status, TABLE_BYTES, TABLE_ENTRIES,
};

use super::Tally;
use super::monitor::{Access, Peek, Served, peek_record};
use crate::case::{Region, RingReadout};
use crate::finding::{Rule, Violation};
use crate::script::{Frame, HASH_START, Sample, get_u32, get_u64, hash_bytes};

const RULE: Rule = Rule::Progress;

fn published(served: &Served) -> usize {
    served.progress.last().map_or(0, |&progress| progress as usize)
}

/// Where each block ends, going by a table's entries up to its first zero.
fn block_ends(entry: impl Fn(usize) -> u32) -> impl Iterator<Item = usize> {
    (0..TABLE_ENTRIES).map(entry).take_while(|&length| length != 0).scan(
        TABLE_BYTES,
        |end, length| {
            *end += length as usize;
            Some(*end)
        },
    )
}

/// The table as it is now, if the result has one.
fn live_block_ends(served: &Served, peek: &impl Peek) -> Option<Vec<usize>> {
    let word = peek.word(Region::Ring, RingLayout::slot_offset(served.slot) + Record::COMPRESSION);
    let room = &served.room;
    (Compression(word).has_table() && room.start.is_multiple_of(4) && room.len() >= TABLE_BYTES)
        .then(|| block_ends(|block| peek.word(Region::Down, room.start + 4 * block)).collect())
}

pub(super) fn check_result_write(
    access: &Access,
    served: &Served,
    peek: &impl Peek,
) -> Result<(), Violation> {
    let (range, start) = (access.range(), served.room.start);
    let fills_entry = || {
        live_block_ends(served, peek).is_some()
            && (range.len(), range.start % 4) == (4, 0)
            && range.end <= start + TABLE_BYTES
            && peek.word(Region::Down, range.start) == 0
    };
    RULE.require(range.start >= start + published(served) || fills_entry(), || {
        let (party, byte, slot) = (access.party(), range.start - start, served.slot);
        format!("{party} wrote byte {byte} of slot {slot}'s result, after telling its client that {} were final", published(served))
    })
}

pub(super) fn check_record_write(
    access: &Access,
    served: &mut Served,
    peek: &impl Peek,
) -> Result<(), Violation> {
    if !served.is_streamed {
        return Ok(());
    }
    let (slot, old) = (served.slot, published(served));
    let written = |field| access.word_written(RingLayout::slot_offset(slot) + field);
    if let Some(word) = written(Record::COMPRESSION) {
        RULE.require(old == 0 || word == peek_record(peek, slot).compression, || {
            format!(
                "{} changed slot {slot}'s compression after its client could see progress",
                access.party()
            )
        })?;
    }
    if let Some(new) = written(Record::PROGRESS) {
        check_advance(access, served, new as usize, peek)?;
        served.progress.push(new);
    }
    if written(Record::STATUS) == Some(Status::COMPLETE.0) {
        // The final status covers the rest of the result, so it is held to the same pace.
        let length = peek_record(peek, slot).data_length().clamp(0, served.room.len() as i64);
        check_advance(access, served, length as usize, peek)?;
    }
    Ok(())
}

fn check_advance(
    access: &Access,
    served: &Served,
    new: usize,
    peek: &impl Peek,
) -> Result<(), Violation> {
    let old = published(served);
    let did = |problem: &str| {
        format!(
            "{} moved slot {}'s progress from {old} to {new}, {problem}",
            access.party(),
            served.slot
        )
    };
    RULE.require(new >= old, || did("which is backwards for its client"))?;
    RULE.require(new <= served.room.len(), || did("past its client's room"))?;
    let ends = live_block_ends(served, peek);
    if let Some(ends) = &ends {
        let entered = ends.last().copied().unwrap_or(TABLE_BYTES);
        RULE.require(new <= entered, || {
            did("over a block whose table entry its client still sees as zero")
        })?;
    }
    let next_block_end = ends.and_then(|ends| ends.into_iter().find(|&end| end > old)).unwrap_or(0);
    RULE.require(new <= (old + PROGRESS_BYTES_MAX).max(next_block_end), || {
        did("which kept its client waiting for more than 64 KiB or one block")
    })
}

/// Holds what the client saw at each moment against the `result` as it ended up.
pub(super) fn check_samples(
    request: &RingReadout,
    answer: &Record,
    samples: &[Sample],
    result: &[u8],
    memory: &[u8],
) -> Result<(), Violation> {
    RULE.require(
        get_u64(memory, request.frame.0 + Frame::RESULT_HASH) == hash_bytes(HASH_START, result),
        || "the server's result was not yet final when its client saw the final status".to_owned(),
    )?;
    if answer.status == Status::ERROR {
        // A read that fails half-way takes its result back.
        return Ok(());
    }
    let has_table =
        Compression(answer.compression).has_table() && request.room.start.is_multiple_of(4);
    let table = result.get(..TABLE_BYTES).filter(|_| has_table);
    let (mut before, mut hashed, mut hash) = (0, table.map_or(0, <[u8]>::len), HASH_START);
    for sample in samples {
        let progress = sample.progress as usize;
        let saw =
            |problem: &str| format!("the server let its client see progress {progress}, {problem}");
        RULE.require(progress >= before, || saw(&format!("after {before}")))?;
        RULE.require(progress <= result.len(), || saw("past the result's end"))?;
        before = progress;
        if progress == 0 {
            continue;
        }
        RULE.require(sample.compression.0 == answer.compression, || {
            saw("and then changed the compression")
        })?;
        hash = hash_bytes(hash, &result[hashed..progress.max(hashed)]);
        hashed = hashed.max(progress);
        RULE.require(sample.hash == hash, || saw("over bytes that were not final"))?;
        if let Some(table) = table {
            let entered = TABLE_BYTES + sample.table_sum as usize;
            let is_prefix = entered == TABLE_BYTES
                || block_ends(|block| get_u32(table, 4 * block)).any(|end| end == entered);
            RULE.require(is_prefix && entered >= progress, || {
                saw("before the table had its final entries")
            })?;
        }
    }
    Ok(())
}

/// A client can miss values, so this counts those that the server really stored.
pub(super) fn check_published(
    request: &RingReadout,
    answer: &Record,
    tally: &Tally,
) -> Result<(), Violation> {
    let mut values = tally.progress.get(&request.room.start).cloned().unwrap_or_default();
    values.retain(|&progress| progress > 0 && i64::from(progress) < answer.data_length());
    values.dedup();
    RULE.require(values.len() >= request.progress_values_min, || {
        let (count, needed) = (values.len(), request.progress_values_min);
        format!("the server published {count} progress values short of the end, and the case needs {needed}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::script::put;

    const STREAM: Compression = Compression::lz4_block_stream(8);

    /// A block stream of two blocks, of 3 and 2 bytes.
    fn result() -> Vec<u8> {
        [&[3, 0, 0, 0, 2][..], &[0; TABLE_BYTES - 5], b"abcde"].concat()
    }

    fn sample(covered: &[u8], table_sum: u32) -> Sample {
        let (progress, hash) =
            ((TABLE_BYTES + covered.len()) as u32, hash_bytes(HASH_START, covered));
        Sample { status: Status::IN_PROGRESS, progress, compression: STREAM, table_sum, hash }
    }

    fn problem(samples: &[Sample], result_at_the_end: &[u8]) -> Option<String> {
        let (frame, submitted) = (Frame(0), Record::default());
        let request = RingReadout { frame, submitted, room: 0..600, ..RingReadout::default() };
        let mut memory = [0; Frame::BYTES];
        put(
            &mut memory,
            Frame::RESULT_HASH,
            &hash_bytes(HASH_START, result_at_the_end).to_le_bytes(),
        );
        let answer = Record { status: Status::COMPLETE, compression: STREAM.0, ..submitted };
        check_samples(&request, &answer, samples, &result(), &memory)
            .err()
            .map(|violation| violation.message)
    }

    #[test]
    fn what_a_client_saw_is_held_against_the_final_result() {
        assert_eq!(
            problem(&[sample(b"", 0), sample(b"abc", 5), sample(b"abcde", 5)], &result()),
            None
        );
        let wrong = [
            (vec![sample(b"abcde", 5), sample(b"abc", 5)], "after 517"),
            (vec![sample(b"abcdef", 6)], "past the result's end"),
            (vec![sample(b"abX", 3)], "over bytes that were not final"),
            (vec![sample(b"abcde", 3)], "before the table had its final entries"),
            (vec![sample(b"abc", 4)], "before the table had its final entries"),
            (
                vec![Sample { compression: Compression::RAW, ..sample(b"abc", 3) }],
                "changed the compression",
            ),
        ];
        for (samples, ending) in wrong {
            assert!(problem(&samples, &result()).unwrap().ends_with(ending), "{ending}");
        }
        assert!(problem(&[], b"stale").unwrap().contains("not yet final"));
    }
}
