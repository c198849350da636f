//! A store comes before whatever follows a load of it, though nothing else of its thread's does.

use warpcall_sim::FindingKind::Race;

use crate::{Test, kernel};

const SIGNAL: &str = "st.relaxed.gpu.u32 [%out], 1;";
const POLL: &str = "L: ld.relaxed.gpu.u32 %r0, [%out]; setp.eq.u32 %p0, %r0, 0; @%p0 bra L;";
const RESET: &str = "st.u32 [%out], 9;";

fn two_blocks(threads: u32, sender: &str, receiver: &str) -> Test {
    kernel(2, threads, &format!("@!%home bra R; @!%first ret; {sender} ret; R: {receiver}"))
}

/// The block that draws this ticket does `last`.
fn counter(blocks: u32, ticket: u32, last: &str) -> Test {
    let draw = "atom.inc.u32 %r0, [%out], 9999;";
    kernel(blocks, 1, &format!("{draw} setp.ne.u32 %p0, %r0, {ticket}; @%p0 ret; {last}"))
}

#[test]
fn the_last_block_may_read_and_reset_the_counter() {
    for blocks in [2, 5, 200] {
        let last = format!("ld.u32 %r1, [%out]; st.u32 [%out+4], %r1; {RESET}");
        counter(blocks, blocks - 1, &last).gives(&[9, blocks]);
        counter(blocks, blocks - 2, RESET).finds(Race, &["updates it"]);
        counter(blocks, blocks - 2, "ld.u32 %r1, [%out];").finds(Race, &["updates it"]);
    }
}

#[test]
fn a_flag_that_was_seen_may_be_reset() {
    two_blocks(1, SIGNAL, &format!("{POLL} {RESET}")).gives(&[9]);
    let own_stores = "st.relaxed.gpu.u32 [%out], 2;".repeat(6);
    two_blocks(1, SIGNAL, &format!("{POLL} {own_stores} {RESET}")).gives(&[9]);
    let progress = "st.relaxed.gpu.u32 [%out], 0;".repeat(6) + SIGNAL;
    two_blocks(1, &progress, &format!("{POLL} {RESET}")).gives(&[9]);
}

#[test]
fn another_thread_may_reset_it_only_after_a_barrier() {
    let receiver = |between| format!("@!%first bra W; {POLL} W: {between} @!%first {RESET}");
    two_blocks(2, SIGNAL, &receiver("barrier.sync 0;")).gives(&[9]);
    two_blocks(2, SIGNAL, &receiver("")).finds(Race, &[]);
}

#[test]
fn nothing_but_the_store_is_ordered() {
    let (payload, reset) = ("st.u32 [%out+4], 7;", format!("{POLL} {RESET}"));
    two_blocks(1, &format!("{payload} {SIGNAL}"), &format!("{POLL} {payload}"))
        .finds(Race, &["byte 4"]);
    two_blocks(1, &format!("{SIGNAL} {SIGNAL}"), &reset).finds(Race, &["stores to it"]);
    let look = "ld.relaxed.gpu.u32 %r0, [%out];";
    two_blocks(1, &format!("{SIGNAL} {look}"), &reset).finds(Race, &["loads it"]);
}

#[test]
fn a_store_that_was_overwritten_unseen_is_not_ordered() {
    // Block 0's store has been made by the time of block 1's, but nothing says so to block 1.
    let sender = "st.relaxed.gpu.u32 [%out], 5; st.relaxed.gpu.u32 [%out+4], 1;";
    let wait = POLL.replace("[%out]", "[%out+4]");
    for own_stores in [1, 6] {
        let receiver = format!("{wait} {} {RESET}", SIGNAL.repeat(own_stores));
        two_blocks(1, sender, &receiver).finds(Race, &["stores to it"]);
    }
}
