//! An allocation's lines, of which only those exist that have been touched.

use std::ops::Range;

use super::line::{LINE_BYTES, Line, Span};

/// Lines are made this many at a time, when first touched.
const PAGE_LINES: usize = 64;

pub(super) struct Lines {
    count: usize,
    /// A page is empty until it is touched.
    pages: Vec<Box<[Line]>>,
}

impl Lines {
    pub(super) fn new(count: usize) -> Self {
        Self { count, pages: (0..count.div_ceil(PAGE_LINES)).map(|_| Box::default()).collect() }
    }

    #[inline(always)]
    pub(super) fn get(&mut self, line: usize) -> &mut Line {
        let page = &mut self.pages[line / PAGE_LINES];
        if page.is_empty() {
            *page = Self::page(self.count - line / PAGE_LINES * PAGE_LINES);
        }
        &mut page[line % PAGE_LINES]
    }

    #[cold]
    fn page(lines_left: usize) -> Box<[Line]> {
        (0..lines_left.min(PAGE_LINES)).map(|_| Line::default()).collect()
    }

    /// Those that have been touched, each with its index.
    pub(super) fn numbered(&mut self) -> impl Iterator<Item = (usize, &mut Line)> {
        let pages = self.pages.iter_mut().enumerate();
        pages.flat_map(|(page, lines)| (page * PAGE_LINES..).zip(lines))
    }

    pub(super) fn touched(&mut self) -> impl Iterator<Item = &mut Line> {
        self.pages.iter_mut().flatten()
    }
}

#[inline]
pub(super) fn spans_of(range: &Range<usize>) -> impl Iterator<Item = Span> {
    let end = if range.is_empty() { 0 } else { range.end.div_ceil(LINE_BYTES) };
    (range.start / LINE_BYTES..end).map(|line| Span::new(line, range))
}
