//! Turning a fuzzer's bytes into values that tend to lie on boundaries.

use std::ops::RangeInclusive;

use arbitrary::Unstructured;

/// A stream's first packet holds 56 bytes and the others 64. The rest are the server's steps.
const LENGTH_EDGES: &[i64] = &[8, 56, 64, 120, 128, 184, 256, 512, 4096, 8192, 65536, 131072];
const NUMBER_EDGES: &[i64] =
    &[1 << 7, 1 << 8, 1 << 15, 1 << 16, 1 << 31, 1 << 32, -(1 << 31), i64::MIN];
/// A handler that allocates one of these panics or gets pages that it never touches. Anything between
/// them could make the allocator end the process, and the finding would be lost.
const HUGE_LENGTHS: &[i64] = &[(1 << 31) - 1, 1 << 31, 1 << 32, i64::MIN, -2, -1];
/// What the fuzzer's folder holds, and names that it does not. None leads out of its temporary parent.
const PATHS: &[&str] = &[
    "text",
    "new",
    "long",
    "empty",
    "folder",
    "folder/inner",
    "folder/new",
    "link",
    ".",
    "/granted/text",
    "missing/new",
    "text/",
    "../outside",
    "../new",
    "escape",
    "folder/../text",
];

/// The fuzzer's source of decisions, for a [generator](crate::Suite::generator). Once it runs dry,
/// every method gives its simplest answer.
pub struct Draw<'a> {
    input: Unstructured<'a>,
    /// The most bytes that one value should stand for.
    pub(super) bulk_max: usize,
}

impl<'a> Draw<'a> {
    pub(super) fn new(input: &'a [u8]) -> Self {
        Self { input: Unstructured::new(input), bulk_max: 0 }
    }

    /// A number in `range`, or its start if it is empty.
    pub fn within(&mut self, range: RangeInclusive<i64>) -> i64 {
        let start = *range.start();
        if range.is_empty() { start } else { self.input.int_in_range(range).unwrap_or(start) }
    }

    pub(super) fn below(&mut self, count: usize) -> usize {
        self.within(0..=count as i64 - 1) as usize
    }

    /// True about once in `times`.
    pub fn once_in(&mut self, times: usize) -> bool {
        self.below(times) + 1 >= times
    }

    /// One of `options`.
    ///
    /// # Panics
    ///
    /// If there are none.
    pub fn one_of<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())].clone()
    }

    fn near(&mut self, edges: &[i64]) -> i64 {
        self.one_of(edges).wrapping_add(self.within(-1..=1))
    }

    /// Any 64-bit number: often a small one, or one beside a power of two.
    pub fn number(&mut self) -> i64 {
        match self.below(8) {
            0..=2 => self.within(0..=4),
            3 => self.within(-4..=-1),
            4 => self.within(0..=255),
            5 => self.near(LENGTH_EDGES),
            6 => self.near(NUMBER_EDGES),
            _ => self.within(i64::MIN..=i64::MAX),
        }
    }

    fn modest_length(&mut self) -> usize {
        let length = match self.below(8) {
            0..=2 => self.within(0..=8),
            3 | 4 => self.within(0..=200),
            5 | 6 => self.near(&LENGTH_EDGES[..6]),
            _ => self.near(LENGTH_EDGES),
        };
        (length as usize).min(self.bulk_max)
    }

    /// A byte count: often beside the size of a packet or a buffer, and now and then absurd.
    pub fn length(&mut self) -> i64 {
        if self.once_in(16) { self.one_of(HUGE_LENGTHS) } else { self.modest_length() as i64 }
    }

    /// Any bytes. Long ones repeat a pattern.
    pub fn bytes(&mut self) -> Vec<u8> {
        let length = self.modest_length();
        let pattern: Vec<u8> = match self.below(4) {
            0 => b"a line of text\n".into(),
            1 => (0..=250).collect(),
            _ => (0..length.min(11)).map(|_| self.byte()).collect(),
        };
        pattern.into_iter().cycle().take(length).collect()
    }

    /// Half of them are the bytes that parsers and counters treat specially.
    fn byte(&mut self) -> u8 {
        if self.once_in(2) { self.below(256) as u8 } else { self.one_of(b"a\n\0 %,0\x7f\x80\xff") }
    }

    /// The same with no NUL, `/` or `.`, so that it names nothing if it is taken for a path.
    pub fn text(&mut self) -> Vec<u8> {
        let harmless = |byte| if b"\0/.".contains(&byte) { b'x' } else { byte };
        self.bytes().into_iter().map(harmless).collect()
    }

    /// A path with no NUL. Most name something in the fuzzer's folder, and some try to leave it.
    pub fn path(&mut self) -> Vec<u8> {
        if self.once_in(8) { self.text() } else { self.one_of(PATHS).into() }
    }
}
