//! A mutant for each order, scope and barrier in the headers' text, so that none can be left out.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::LazyLock;

use anyhow::{Context, bail};
use regex::{Captures, Regex};
use warpcall_cuda::HEADERS;

use super::Patch;
use crate::mutant::Mutant;

/// The header that spells the accessors in PTX. All others call those.
pub(super) const ACCESSORS: &str = "warpcall/ptx.cuh";

/// What the scan stops at, tried in this order. The last is whatever else could order memory.
static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u)
          //(?u:.)*
        | __device__ [\w\s:<>&*]*? (?<function>\w+) \(
        | \b (?<operation>[a-z]+) _ (?<order>relaxed|acquire|release) _ (?<scope>system|device) \(
        | \b (?<intrinsic>atomic[A-Z][A-Za-z]*) \(
        | \b (?<barrier>__syncwarp) \(
        | \b (?<group_barrier>(?:\w+\.)?sync\(\))
        | \b (?<unknown>asm|volatile|atomic\w*|__threadfence\w*|__syncthreads\w*|__nv_atomic\w*) \b";
    Regex::new(pattern).expect("the pattern is valid")
});

/// The name of a change, what it does in words, and the token's new text.
type Change = (String, String, String);

fn changes(token: &Captures) -> Vec<Change> {
    let part = |name| token.name(name).map(|found| found.as_str());
    let removal = |becomes: &str| {
        vec![("no_barrier".to_owned(), "A warp barrier is removed".to_owned(), becomes.to_owned())]
    };
    let weakening = |called: &str, from: &str, to: &str, becomes: String| {
        (format!("{from}_to_{to}"), format!("In {called}, {from} becomes {to}"), becomes + "(")
    };
    if let (Some(operation), Some(order), Some(scope)) =
        (part("operation"), part("order"), part("scope"))
    {
        let called = format!("{operation}_{order}_{scope}");
        let narrower = if scope == "system" { "device" } else { "block" };
        let relaxed = weakening(&called, order, "relaxed", format!("{operation}_relaxed_{scope}"));
        let narrowed =
            weakening(&called, scope, narrower, format!("{operation}_{order}_{narrower}"));
        (order != "relaxed").then_some(relaxed).into_iter().chain([narrowed]).collect()
    } else if let Some(intrinsic) = part("intrinsic") {
        vec![weakening(intrinsic, "device", "block", format!("{intrinsic}_block"))]
    } else if part("barrier").is_some() {
        removal("(void)(")
    } else if part("group_barrier").is_some() {
        removal("")
    } else {
        Vec::new()
    }
}

fn weaken(header: &'static str, text: &'static str) -> anyhow::Result<Vec<Mutant>> {
    let (mut mutants, mut counts, mut function) = (Vec::new(), BTreeMap::new(), None);
    let stem = header.trim_start_matches("warpcall/").trim_end_matches(".cuh");
    for token in TOKENS.captures_iter(text) {
        function = token.name("function").map(|name| name.as_str()).or(function);
        if let Some(unknown) = token.name("unknown") {
            bail!("{header} has `{}`, which no mutant weakens", unknown.as_str());
        }
        for (change, defect, becomes) in changes(&token) {
            let function = function.with_context(|| format!("{header} has a stray fence"))?;
            let mut name = format!("device/{stem}/{function}/{change}");
            let count = counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
            if *count > 1 {
                _ = write!(name, "_{count}");
            }
            let patch = Patch { header, text, edits: vec![(token.get_match().range(), becomes)] };
            let place = format!("{}:{}", patch.file(), patch.lines().next().unwrap_or_default());
            mutants.push(patch.into_mutant(name, format!("{defect} ({place})")));
        }
    }
    Ok(mutants)
}

pub(super) fn weaken_all() -> anyhow::Result<Vec<Mutant>> {
    let mut mutants = Vec::new();
    for &(header, text) in HEADERS.iter().filter(|(header, _)| *header != ACCESSORS) {
        mutants.extend(weaken(header, text)?);
    }
    Ok(mutants)
}

/// The text of [`ACCESSORS`], with the weaker ones that only mutants call.
pub(super) fn with_weaker_accessors(text: &str) -> String {
    let kinds = [
        ("LOAD", "load", "acquire", ""),
        ("STORE", "store", "release", ""),
        ("UPDATE", "add", "relaxed", ".add.u32"),
        ("UPDATE", "or", "acquire", ".or.b32"),
    ];
    let mut added = String::from(
        "WARPCALL_FENCE(fence_release_device, \"acq_rel.gpu\") \
         __device__ inline void fence_relaxed_system() {} ",
    );
    for (shape, operation, strongest, suffix) in kinds {
        for order in ["relaxed", strongest] {
            for (scope, qualifier) in [("system", "sys"), ("device", "gpu"), ("block", "cta")] {
                let head = format!("WARPCALL_{shape}({operation}_{order}_{scope},");
                if !text.contains(&head) && !added.contains(&head) {
                    _ = write!(added, "{head} \"{order}.{qualifier}{suffix}\") ");
                }
            }
        }
    }
    // They take the empty line after the real ones.
    text.replacen("\n\n#undef", &format!("\n{added}\n#undef"), 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_order_scope_and_barrier_is_weakened_but_not_in_a_comment() {
        let text = "__device__ inline void sync() { __syncwarp(m); } // __syncwarp(m)
            __device__ Pair<u32> f() { load_acquire_system(a); atomicOr(b, 1); g.sync(); sync(); }";
        let mutants = weaken("warpcall/h.cuh", text).unwrap();
        let expected = [
            ("sync/no_barrier", "{ (void)(m); } // __syncwarp"),
            ("f/acquire_to_relaxed", " load_relaxed_system(a);"),
            ("f/system_to_device", " load_acquire_device(a);"),
            ("f/device_to_block", " atomicOr_block(b, 1);"),
            ("f/no_barrier", "1); ; sync(); }"),
            ("f/no_barrier_2", "g.sync(); ; }"),
        ];
        assert_eq!(mutants.len(), expected.len());
        for (mutant, (name, edited)) in mutants.iter().zip(expected) {
            assert_eq!(mutant.name, format!("device/h/{name}"));
            assert!(mutant.patch().unwrap().apply().contains(edited), "{name}");
        }
    }

    #[test]
    fn a_fence_of_another_kind_is_refused() {
        for text in ["__threadfence();", "asm(\"fence.sc.sys;\");", "atomicAdd_system(a, 1);"] {
            assert!(weaken("warpcall/h.cuh", text).is_err(), "{text}");
        }
    }
}
