//! Handlers by their opcodes' numbers.

use crate::SetupError;

/// A sorted list, since it never changes once it is built.
pub(crate) struct ByNumber<H> {
    numbers: Vec<u32>,
    handlers: Vec<H>,
}

impl<H> ByNumber<H> {
    /// Each entry is a number, a name and a handler. Those with no number are left out.
    pub(crate) fn new(
        entries: impl Iterator<Item = Result<(Option<u32>, &'static str, H), SetupError>>,
    ) -> Result<Self, SetupError> {
        let mut table = Vec::with_capacity(entries.size_hint().0);
        for entry in entries {
            let (number, name, handler) = entry?;
            table.extend(number.map(|number| (number, name, handler)));
        }
        table.sort_by_key(|entry| entry.0);
        if let Some(&[(number, first, _), (_, second, _)]) =
            table.windows(2).find(|it| it[0].0 == it[1].0)
        {
            return Err(SetupError::NumberTaken { number, first, second });
        }
        let (numbers, handlers) = table.into_iter().map(|(number, _, it)| (number, it)).unzip();
        Ok(Self { numbers, handlers })
    }

    pub(crate) fn get(&self, number: u32) -> Option<&H> {
        self.numbers.binary_search(&number).ok().map(|index| &self.handlers[index])
    }

    pub(crate) fn map<T>(&self, change: impl Fn(&H) -> T) -> ByNumber<T> {
        ByNumber {
            numbers: self.numbers.clone(),
            handlers: self.handlers.iter().map(change).collect(),
        }
    }
}
