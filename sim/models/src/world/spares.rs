//! loom's cells and atomics, made before any thread starts and handed out on first use.
//!
//! loom takes an object's creation for a write, so one made later would race. One for every word
//! of memory would take longer to make than the execution takes to run.

use std::rc::Rc;

use loom::cell::UnsafeCell;
use loom::sync::atomic::AtomicUsize;

use super::execution::{Execution, Stop};

/// How many of each an execution starts with.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stock {
    cells: usize,
    atomics: usize,
}

pub(super) struct Spares {
    stock: Stock,
    cells: Vec<UnsafeCell<()>>,
    atomics: Vec<AtomicUsize>,
}

fn grown(count: usize) -> usize {
    count + count / 2 + 32
}

impl Spares {
    pub(super) fn new(stock: Stock) -> Self {
        Self {
            stock,
            cells: (0..stock.cells).map(|_| UnsafeCell::new(())).collect(),
            atomics: (0..stock.atomics).map(|_| AtomicUsize::new(0)).collect(),
        }
    }
}

/// Each of these stops the execution if it has nothing to give.
impl Execution {
    pub(super) fn spare_cell(&mut self) -> Option<UnsafeCell<()>> {
        let (cell, stock) = (self.spares.cells.pop(), self.spares.stock);
        if cell.is_none() {
            self.stop(Stop::Needs(Stock { cells: grown(stock.cells), ..stock }));
        }
        cell
    }

    pub(super) fn spare_atomic(&mut self) -> Option<Rc<AtomicUsize>> {
        let (atomic, stock) = (self.spares.atomics.pop(), self.spares.stock);
        if atomic.is_none() {
            self.stop(Stop::Needs(Stock { atomics: grown(stock.atomics), ..stock }));
        }
        atomic.map(Rc::new)
    }
}
