//! Lines of the code under test. Each remembered access holds one, so it is only a number.

use std::panic::Location;
use std::ptr;

use crate::engine::with_engine;

/// Set in the numbers of a [`Listing`].
const LISTED: u32 = 1 << 31;

/// A line of the code under test, within one run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site(u32);

impl Site {
    /// Where a processor stands before its first turn.
    pub(crate) const UNSTARTED: Self = Self(u32::MAX);

    #[inline]
    pub(crate) fn numbered(number: u32) -> Self {
        Self(number)
    }
}

/// What reports say of a [`Site`].
#[derive(Clone, Debug, Default)]
pub struct Whereabouts {
    /// The one line that its author would look at, as `file:line`.
    pub line: String,
    /// All that is known, such as what it was inlined from.
    pub in_full: String,
}

/// The lines of some code that is not Rust.
#[derive(Clone, Copy, Debug)]
pub struct Listing {
    first: u32,
}

impl Listing {
    /// Adds `count` lines to the current run, unless that makes 2^31. Reports `describe` them.
    pub fn new(count: u32, describe: impl Fn(u32) -> Whereabouts + 'static) -> Option<Self> {
        with_engine(|engine| {
            let sites = &mut engine.roster.sites;
            let first = sites.listed | LISTED;
            sites.listed = sites.listed.checked_add(count).filter(|&end| end < LISTED)?;
            sites.listings.push((first, Box::new(describe)));
            Some(Self { first })
        })
    }

    /// Its line number `index`.
    #[inline]
    pub fn site(self, index: u32) -> Site {
        Site::numbered(self.first + index)
    }
}

type Describe = Box<dyn Fn(u32) -> Whereabouts>;

pub(crate) struct Sites {
    callers: Vec<&'static Location<'static>>,
    /// Guesses at a caller's number, by its address.
    guesses: [u16; 256],
    listings: Vec<(u32, Describe)>,
    listed: u32,
}

impl Default for Sites {
    fn default() -> Self {
        Self { callers: Vec::new(), guesses: [0; _], listings: Vec::new(), listed: 0 }
    }
}

impl Sites {
    pub(crate) fn of_caller(&mut self, caller: &'static Location<'static>) -> Site {
        let guess = &mut self.guesses[ptr::from_ref(caller).addr() / 8 % 256];
        if self.callers.get(usize::from(*guess)).is_some_and(|known| ptr::eq(*known, caller)) {
            return Site((*guess).into());
        }
        let index = self.callers.iter().position(|known| ptr::eq(*known, caller));
        let index = index.unwrap_or_else(|| {
            self.callers.push(caller);
            self.callers.len() - 1
        });
        *guess = index as u16;
        Site(index as u32)
    }

    pub(crate) fn describe(&self, site: Site) -> String {
        self.find(site).in_full
    }

    pub(crate) fn line(&self, site: Site) -> String {
        self.find(site).line
    }

    pub(crate) fn find(&self, Site(number): Site) -> Whereabouts {
        if let Some((first, describe)) = self.listings.iter().rfind(|(first, _)| *first <= number) {
            return describe(number - first);
        }
        let line = (self.callers.get(number as usize))
            .map_or_else(String::new, |caller| format!("{}:{}", caller.file(), caller.line()));
        Whereabouts { in_full: line.clone(), line }
    }
}
