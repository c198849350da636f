//! What the test `hardware` cannot show: that its list is whole, and what lies outside it.

#[path = "../../tests/hardware/forms/table.rs"]
#[allow(dead_code)]
mod table;

use std::collections::BTreeSet;
use std::fs;

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

use super::integer::extend;
use super::{Decoded, combination, decode};
use crate::Module;
use crate::error::Rejection;
use crate::types::Type;

fn decode_words(words: &[&str], source_count: usize) -> Decoded {
    decode(words[0], &words[1..], source_count).expect("the opcode is known")
}

fn decode_text(instruction: &str, source_count: usize) -> Decoded {
    decode_words(&instruction.split('.').collect::<Vec<_>>(), source_count)
}

/// With any number of operands.
fn is_accepted(words: &[&str]) -> bool {
    match decode_words(words, 2) {
        Err(Rejection::Malformed(cause)) => cause.contains("operands, not"),
        decoded => decoded.is_ok(),
    }
}

/// Every word that the decoder's source quotes, so a new opcode or modifier is among them.
fn vocabulary() -> BTreeSet<String> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/src/arithmetic");
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let sources = paths.filter(|path| !path.ends_with("tests.rs"));
    let text: String = sources.map(|path| fs::read_to_string(path).unwrap()).collect();
    let is_word = |word: &&str| !word.is_empty() && word.chars().all(char::is_alphanumeric);
    let text = text + include_str!("../types.rs");
    text.split('"').filter(is_word).map(str::to_owned).collect()
}

/// The same for two spellings of a form: the opcode, the types in order, then the sorted rest.
fn canonical<'a>(words: &[&'a str]) -> Vec<&'a str> {
    let mut words = words.to_vec();
    words[1..].sort_by_key(|word| Type::named(word).is_none().then_some(*word));
    words
}

#[test]
fn no_form_that_is_one_edit_from_a_listed_one_is_accepted_and_unlisted() {
    let (listed, vocabulary) = (table::listed(), vocabulary());
    let forms: Vec<Vec<&str>> =
        listed.iter().map(|it| it.instruction.split('.').collect()).collect();
    let known: BTreeSet<_> = forms.iter().map(|form| canonical(form)).collect();
    let opcodes: BTreeSet<_> = forms.iter().map(|form| form[0]).collect();
    for word in vocabulary.iter().filter(|word| decode(word, &[], 0).is_some()) {
        assert!(opcodes.contains(word.as_str()), "no form of `{word}` is listed");
    }

    // An edit drops a modifier, adds one, or both. Many forms share what is left after the drop.
    let mut stems = BTreeSet::new();
    for form in &forms {
        stems.insert((form.clone(), Vec::new()));
        stems.extend((1..form.len()).map(|at| (form[..at].to_vec(), form[at + 1..].to_vec())));
    }
    let modifiers = vocabulary.iter().map(String::as_str).filter(|word| {
        !opcodes.contains(word) || forms.iter().any(|form| form[1..].contains(word))
    });
    let additions: Vec<_> = modifiers.map(Some).chain([None]).collect();
    let mut unlisted = BTreeSet::new();
    for (before, after) in stems {
        for added in &additions {
            let form = [&before, added.as_slice(), &after].concat();
            if is_accepted(&form) && !known.contains(&canonical(&form)) {
                unlisted.insert(form.join("."));
            }
        }
    }
    assert_eq!(unlisted, BTreeSet::new(), "list these in arithmetic.txt, and record again");
}

#[test]
fn every_atomic_that_is_accepted_is_listed() {
    let patterns = table::ATOMICS.iter().chain(&table::VECTOR_ATOMICS);
    let listed: Vec<String> = patterns.flat_map(|pattern| table::expand(pattern)).collect();
    let vocabulary = vocabulary();
    for element in vocabulary.iter().filter_map(|word| Type::named(word)) {
        for operation in &vocabulary {
            let (start, end) = (format!("{operation}."), format!(".{}", element.name()));
            let is_listed = listed.iter().any(|it| it.starts_with(&start) && it.ends_with(&end));
            assert_eq!(combination(operation, element).is_ok(), is_listed, "{operation}{end}");
        }
    }
}

/// Registers keep whatever an earlier, wider or signed, result left above an operand.
#[test]
fn formulas_ignore_high_bits_and_extend_their_results() {
    let mut random = SplitMix64::seed_from_u64(1);
    for table::Listed { instruction, operands, .. } in table::listed() {
        let form =
            decode_text(&instruction, operands.len() - 1).unwrap_or_else(|it| panic!("{it:?}"));
        let widths = form.sources.iter().map(|it| it.bits()).chain(form.reads_carry.then_some(1));
        for _ in 0..32 {
            let (mut clean, mut dirty) = ([0; 4], [0; 4]);
            for (index, bits) in widths.clone().enumerate() {
                let value = random.next_u64();
                clean[index] = extend(value, bits, false) as u64;
                dirty[index] = if bits == 1 { clean[index] } else { value };
            }
            let flags = form.carry.into_iter().chain(form.second).map(|it| (it, Type::Pred));
            for (formula, result) in flags.chain([(form.formula, form.result)]) {
                let extended = extend(formula.apply(clean), result.bits(), result.is_signed());
                assert_eq!(formula.apply(dirty), extended as u64, "{instruction} of {dirty:x?}");
            }
        }
    }
}

#[test]
fn a_primitive_gives_what_its_formula_does() {
    let mut random = SplitMix64::seed_from_u64(2);
    let edges =
        [0, 1, 31, 32, 63, 64, (1 << 31) - 1, 1 << 31, (1 << 32) - 1, 1 << 32, 1 << 63, u64::MAX];
    let values: Vec<u64> = edges.into_iter().chain((0..8).map(|_| random.next_u64())).collect();
    let mut seen = BTreeSet::new();
    for table::Listed { instruction, operands, .. } in table::listed() {
        let form = decode_text(&instruction, operands.len() - 1).unwrap();
        let Some((primitive, is_negated)) = form.formula.primitive() else { continue };
        seen.insert(primitive as u8);
        for (&a, &b) in values.iter().flat_map(|a| values.iter().map(move |b| (a, b))) {
            let c = if form.sources.len() > 2 { random.next_u64() } else { 0 };
            let expected = form.formula.apply([a, b, c, 0]);
            assert_eq!(
                primitive.apply(&is_negated, a, b, || c),
                expected,
                "{instruction} of {a:x}, {b:x}"
            );
            if primitive.commutes() {
                assert_eq!(
                    primitive.apply(&is_negated, b, a, || c),
                    expected,
                    "{instruction} commutes"
                );
            }
        }
    }
    assert_eq!(seen.len(), super::Primitive::MultiplyAddF32 as usize + 1);
}

#[test]
fn modifiers_may_come_in_any_order() {
    for spelling in ["max.relu.s32", "max.s32.relu"] {
        let formula = decode_text(spelling, 2).ok().unwrap().formula;
        assert_eq!(formula.apply([-3_i64 as u64, -2_i64 as u64, 0, 0]), 0);
    }
}

#[test]
fn a_malformed_form_is_told_its_cause() {
    let causes = [
        ("add.s32", 3, "takes 3 operands, not 4"),
        ("add.sat.u32", 2, "cannot have the modifier .sat"),
        ("add.rn.rn.f32", 2, "cannot have the modifier .rn"),
        ("mul.s32", 2, "needs .lo, .hi or .wide"),
        ("fma.f32", 3, "needs .rn, .rz, .rm or .rp"),
        ("popc.u32", 1, "needs .b32 or .b64 in place of .u32"),
        ("popc", 1, "lacks a type: .b32 or .b64"),
        ("setp.lt.b32", 2, "needs .eq or .ne"),
        ("cvt.s32.f32", 1, "needs .rni, .rzi, .rmi or .rpi"),
    ];
    for (instruction, source_count, cause) in causes {
        let expected = Rejection::Malformed(format!("`{instruction}` {cause}"));
        assert_eq!(decode_text(instruction, source_count).err(), Some(expected));
    }
}

#[test]
fn valid_forms_that_are_not_run_leave_their_module_loadable() {
    let forms = [
        ("add.rn.f32x2", 2),
        ("add.rn.f32.f16", 2),
        ("min.f32", 3),
        ("cvt.rs.f16x2.f32", 3),
        ("cvt.rn.satfinite.e2m1x2.f32", 2),
        ("cvt.rn.satfinite.tf32.f32", 1),
        ("fma.rn.oob.f16", 3),
        ("lop3.or.b32", 5),
        ("vadd.u32.u32.u32.sat", 2),
        ("vmad.u32.u32.u32.shr7", 3),
    ];
    for (instruction, source_count) in forms {
        let rejection = decode_text(instruction, source_count).err();
        assert!(
            matches!(rejection, Some(Rejection::Unsupported(_))),
            "{instruction}: {rejection:?}"
        );
    }
}

#[test]
fn a_video_instruction_with_a_selector_leaves_its_module_loadable() {
    let parse = |code: &str| {
        let header = ".version 8.4\n.target sm_90\n.address_size 64";
        Module::parse("video.ptx", &format!("{header}\n.entry k() {{ .reg .b32 %r; {code}; }}"))
    };
    assert!(parse("vadd.s32.s32.s32 %r.h1, %r.b0, %r, %r").is_ok());
    assert!(parse("vmad.s32.s32.s32 %r, -%r, %r, %r").is_ok());
    assert!(parse("add.s32 %r, %r.b0, %r").is_err());
}
