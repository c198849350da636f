//! Atomic accesses.
//!
//! loom's atomic holds the number of a version, and the values are kept here. So a plain write to
//! the same word can change what a later load gets, and a spin can tell that its value was stale.

use std::rc::Rc;
use std::sync::atomic::Ordering;

use loom::sync::atomic::AtomicUsize;
use warpcall_world::{Order, Update};

use super::execution::{self, Execution, switching, with};
use super::exploring::{count_stale_load, unexplored};
use super::memory::Word;
use super::races::{self, Kind, Site};

pub(super) struct Flag {
    /// By version.
    values: Vec<u32>,
    newest: usize,
    readers: Vec<Reader>,
}

/// loom compares a store with the word's last access only. If that is another load, it never tries
/// the store before an earlier thread's load. So each reader leaves a mark, which stores look at.
struct Reader {
    thread: usize,
    mark: Rc<AtomicUsize>,
    has_loaded_since_store: bool,
}

impl Flag {
    /// A plain write that does not race comes after every earlier store and before every later
    /// load, so no older value can be seen again.
    pub(super) fn overwrite(&mut self, value: u32) {
        self.values.fill(value);
    }
}

pub(super) fn ordering(acquires: bool, releases: bool) -> Ordering {
    match (acquires, releases) {
        (false, false) => Ordering::Relaxed,
        (true, false) => Ordering::Acquire,
        (false, true) => Ordering::Release,
        (true, true) => Ordering::AcqRel,
    }
}

impl Execution {
    fn flag(&mut self, word: Word) -> &mut Flag {
        let region = &mut self.regions[word.region];
        let value = region.word(word.at);
        let untouched = || Flag { values: vec![value], newest: 0, readers: Vec::new() };
        region.flags.entry(word.at).or_insert_with(untouched)
    }

    pub(super) fn newest_version(&self, word: Word) -> usize {
        self.regions[word.region].flags[&word.at].newest
    }

    fn add_version(&mut self, word: Word, value: u32) -> usize {
        let values = &mut self.flag(word).values;
        values.push(value);
        values.len() - 1
    }

    fn own_mark(&mut self, word: Word) -> Option<Rc<AtomicUsize>> {
        let thread = self.running;
        if self.flag(word).readers.iter().all(|reader| reader.thread != thread) {
            let mark = self.spare_atomic()?;
            self.flag(word).readers.push(Reader { thread, mark, has_loaded_since_store: false });
        }
        let reader = self.flag(word).readers.iter_mut().find(|reader| reader.thread == thread)?;
        reader.has_loaded_since_store = true;
        Some(reader.mark.clone())
    }

    fn take_others_marks(&mut self, word: Word) -> Vec<Rc<AtomicUsize>> {
        let thread = self.running;
        let mark = |reader: &mut Reader| {
            let has_loaded = std::mem::take(&mut reader.has_loaded_since_store);
            (has_loaded && reader.thread != thread).then(|| reader.mark.clone())
        };
        self.flag(word).readers.iter_mut().filter_map(mark).collect()
    }
}

/// Begins an access. There is no atomic under shuttle, where every load gets the newest value.
fn begin(word: Word, kind: Kind, site: Site) -> Option<Rc<AtomicUsize>> {
    if !execution::step() {
        return None;
    }
    switching(super::Checker::offer_switch);
    races::check(word.region, word.at..word.at + 4, kind, site);
    races::atomic(word)
}

fn publish(word: Word, version: usize) {
    let marks = with(|execution| execution.take_others_marks(word));
    if !marks.is_empty() && execution::is_live() {
        // Relaxed: a mark must order nothing.
        unexplored(|| marks.iter().for_each(|mark| _ = mark.load(Ordering::Relaxed)));
    }
    with(|execution| {
        let flag = execution.flag(word);
        flag.newest = version;
        let bytes = flag.values[version].to_le_bytes();
        execution.regions[word.region].bytes[word.at..][..4].copy_from_slice(&bytes);
        execution.wake(|thread| thread.waits_on(word));
    });
}

pub(super) fn load(word: Word, order: Order, site: Site) -> u32 {
    let version = match begin(word, Kind::Load, site) {
        Some(atomic) => {
            let version = switching(|_| atomic.load(ordering(order.acquires(), false)));
            if let Some(mark) = with(|execution| execution.own_mark(word)) {
                // Relaxed: a mark must order nothing.
                unexplored(|| mark.store(0, Ordering::Relaxed));
            }
            if version != with(|execution| execution.flag(word).newest) {
                count_stale_load();
            }
            version
        }
        None => with(|execution| execution.flag(word).newest),
    };
    with(|execution| {
        let polled = &mut execution.threads[execution.running].polled;
        polled.retain(|seen| seen.0 != word);
        polled.push((word, version));
        execution.flag(word).values[version]
    })
}

pub(super) fn store(word: Word, value: u32, order: Order, site: Site) {
    let atomic = begin(word, Kind::Store, site);
    let version = with(|execution| execution.add_version(word, value));
    if let Some(atomic) = atomic {
        let store = || atomic.store(version, ordering(false, order.releases()));
        races::reporting(word, Kind::Store, site, store);
    }
    publish(word, version);
    // No spin stores, so what this thread loaded before is not what it will wait for.
    with(|execution| execution.threads[execution.running].polled.clear());
}

pub(super) fn update(word: Word, update: Update, order: Order, site: Site) -> u32 {
    let atomic = begin(word, Kind::Store, site);
    let old_version = match &atomic {
        // It always fails, and so reads as an update does without storing yet.
        Some(atomic) => switching(|_| {
            let order = ordering(order.acquires(), false);
            atomic.compare_exchange(usize::MAX, 0, order, order).unwrap_or_else(|version| version)
        }),
        None => with(|execution| execution.flag(word).newest),
    };
    let old = with(|execution| execution.flag(word).values[old_version]);
    let has_failed = matches!(update, Update::Replace(expected, _) if expected != old);
    // One that neither changes nor releases anything is a load of the newest value. As a store, loom
    // would leave it unordered with a later plain store, and let its thread read it for ever.
    if !has_failed && (update.apply(old) != old || order.releases()) {
        let version = with(|execution| execution.add_version(word, update.apply(old)));
        if let Some(atomic) = atomic {
            let swap = || _ = atomic.swap(version, ordering(order.acquires(), order.releases()));
            unexplored(|| races::reporting(word, Kind::Store, site, swap));
        }
        publish(word, version);
    }
    old
}
