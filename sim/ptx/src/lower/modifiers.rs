//! An instruction's modifiers, which are taken in any order until none is left.

use warpcall_world::{Order, Scope};

use super::{Outcome, malformed};
use crate::types::{Space, Type};

pub(super) struct Modifiers<'a>(Vec<&'a str>);

impl<'a> Modifiers<'a> {
    pub(super) fn new(modifiers: &[&'a str]) -> Self {
        Self(modifiers.to_vec())
    }

    pub(super) fn take_with<T>(&mut self, read: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, value) =
            self.0.iter().enumerate().find_map(|(index, it)| Some((index, read(it)?)))?;
        self.0.remove(index);
        Some(value)
    }

    pub(super) fn take(&mut self, name: &str) -> bool {
        self.one_of(&[(name, ())]).is_some()
    }

    pub(super) fn one_of<T: Copy>(&mut self, options: &[(&str, T)]) -> Option<T> {
        self.take_with(|modifier| Some(options.iter().find(|(name, _)| *name == modifier)?.1))
    }

    pub(super) fn required<T: Copy>(&mut self, options: &[(&str, T)]) -> Outcome<T> {
        self.one_of(options).map_or_else(
            || {
                let names: Vec<_> = options.iter().map(|(name, _)| format!("`.{name}`")).collect();
                malformed(format!("it needs {}", names.join(" or ")))
            },
            Ok,
        )
    }

    pub(super) fn element(&mut self) -> Outcome<Type> {
        self.take_with(Type::named).map_or_else(|| malformed("it needs a type"), Ok)
    }

    pub(super) fn vector(&mut self) -> usize {
        self.one_of(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1)
    }

    pub(super) fn space(&mut self) -> Option<Space> {
        self.take_with(|modifier| match modifier {
            "global" => Some(Space::Global),
            "shared" | "shared::cta" => Some(Space::Shared),
            "local" => Some(Space::Local),
            "const" => Some(Space::Constant),
            "param" | "param::entry" | "param::func" => Some(Space::Parameter),
            _ => None,
        })
    }

    pub(super) fn order(&mut self) -> Option<Order> {
        self.one_of(&[
            ("relaxed", Order::Relaxed),
            ("acquire", Order::Acquire),
            ("release", Order::Release),
            ("acq_rel", Order::AcqRel),
        ])
    }

    pub(super) fn scope(&mut self) -> Option<Scope> {
        self.one_of(&[("cta", Scope::Block), ("gpu", Scope::Device), ("sys", Scope::System)])
    }

    /// Drops what only tells the caches what to keep. Returns whether a policy is the last operand.
    pub(super) fn drop_cache_hints(&mut self) -> bool {
        let has_policy = self.take("L2::cache_hint");
        self.0.retain(|it| {
            !matches!(*it, "ca" | "cg" | "cs" | "lu" | "cv" | "wb" | "wt" | "nc" | "unified")
                && !it.starts_with("L1::")
                && !it.starts_with("L2::")
        });
        has_policy
    }

    /// For an instruction that changes nothing here, however it is spelled.
    pub(super) fn drop_all(&mut self) {
        self.0.clear();
    }

    pub(super) fn finish(&self) -> Outcome {
        self.0.first().map_or(Ok(()), |left| malformed(format!("it cannot have `.{left}`")))
    }
}
