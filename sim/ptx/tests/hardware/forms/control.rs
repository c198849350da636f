//! Branches, the stack, barriers that carry data, and instructions that must change nothing.

use super::Form;

const ROWS: usize = 128;

/// The sources, a pattern of code, and the answers.
const FORMS: &[(&str, &str, &str)] = &[
    ("b32 pred", "< mov.b32 %w4, 1; @{,!}%p1 bra over; mov.b32 %w4, %w0; over: >", "%w4"),
    ("b32", "< mov.b32 %w4, 1; bra.uni over; mov.b32 %w4, %w0; over: >", "%w4"),
    (
        "b32",
        "< targets: .branchtargets zero, one, two; rem.u32 %w5, %w0, 3; mov.b32 %w4, 0; \
         brx.idx %w5, targets; two: add.u32 %w4, %w4, 1; zero: add.u32 %w4, %w4, 2; one: >",
        "%w4",
    ),
    (
        "b32",
        "stacksave.u64 %d5; alloca.u64 %d4, 24, 8; st.local.b32 [%d4+20], %w0; \
         ld.local.b32 %w4, [%d4+20]; stackrestore.u64 %d5;",
        "%w4",
    ),
    // A thread reads what one in the other warp wrote.
    (
        "b32",
        "st.shared.b32 [%shared], %w0; {bar.sync 0,barrier.sync 2,barrier.cta.sync.aligned 15}; \
         xor.b32 %w5, %thread, 33; mov.u64 %d4, shared_scratch; mad.wide.u32 %d4, %w5, 16, %d4; \
         ld.shared.b32 %w4, [%d4]; bar.sync 0, 64;",
        "%w4",
    ),
    (
        "b32",
        "st.shared.b32 [%shared], %w0; bar.warp.sync -1; xor.b64 %d4, %shared, 16; \
         ld.shared.b32 %w4, [%d4]; bar.warp.sync -1;",
        "%w4",
    ),
    (
        "b32",
        "setp.lt.u32 %p4, %thread, 32; st.shared.b32 [%shared], %w0; mov.b32 %w4, 0; \
         @%p4 barrier.arrive 1, 64; @!%p4 barrier.sync 1, 64; \
         @!%p4 ld.shared.b32 %w4, [%shared+-512]; barrier.sync 0;",
        "%w4",
    ),
    // Each thread has an mbarrier of its own.
    (
        "pred",
        "mbarrier.init.shared.b64 [%shared], 2; mbarrier.arrive.shared.b64 %d4, [%shared]; \
         @%p0 mbarrier.{arrive,arrive_drop}.shared.b64 _, [%shared]; \
         mbarrier.test_wait.shared.b64 %p4, [%shared], %d4; \
         mbarrier.arrive.shared.b64 %d5, [%shared]; \
         mbarrier.test_wait.parity.shared.b64 %p5, [%shared], {0,1}; \
         mbarrier.inval.shared.b64 [%shared];",
        "%p4 %p5",
    ),
    (
        "lane",
        "add.u32 %w5, %w0, 1; mbarrier.init.b64 [%generic_shared], %w5; \
         mbarrier.arrive.b64 %d4, [%generic_shared], %w5; \
         mbarrier.try_wait.b64 %p4, [%generic_shared], %d4; \
         mbarrier.try_wait.parity.b64 %p5, [%generic_shared], 0; \
         mbarrier.inval.b64 [%generic_shared];",
        "%p4 %p5",
    ),
    (
        "lane",
        "add.u32 %w5, %w0, 1; mbarrier.init.shared.b64 [%shared], 100; \
         mbarrier.arrive.noComplete.shared.b64 %d4, [%shared], %w5; \
         mbarrier.pending_count.b64 %w4, %d4; \
         mbarrier.arrive.noComplete.shared.b64 %d4, [%shared], 1; \
         mbarrier.pending_count.b64 %w5, %d4; mbarrier.inval.shared.b64 [%shared];",
        "%w4 %w5",
    ),
    (
        "b32",
        "createpolicy.fractional.L2::evict_last.b64 %d4, 1.0; \
         ld.global.L2::cache_hint.b32 %w4, [%operands], %d4;",
        "%w4",
    ),
];

/// These go between a store and a load of the same word.
const HARMLESS: [&str; 5] = [
    "membar.{cta,gl,sys}",
    "fence{,.sc,.acq_rel}.{cta,gpu,sys}",
    "nanosleep.u32 {0,20}",
    "{prefetch.global.L1,prefetch.global.L2} [%global]",
    "prefetchu.L1 [%generic_global]",
];

pub fn forms() -> Vec<Form> {
    let each = |&(sources, pattern, answers)| Form::each(ROWS, sources, pattern, answers);
    let harmless = HARMLESS.iter().flat_map(|between| {
        let code =
            format!("st.global.b32 [%global], %w0; {between}; ld.global.b32 %w4, [%global];");
        Form::each(ROWS, "b32", &code, "%w4")
    });
    FORMS.iter().flat_map(each).chain(harmless).collect()
}
