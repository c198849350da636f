//! Rows of operands: edge values crossed with each other, then seeded random ones.

use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

const SEED: u64 = 1;

/// Besides PTX's types, the kinds are `count` (of bits), `lane`, `offset` (a small signed number),
/// `segment` (the third operand of a shuffle) and `alike` (mostly the same across a block).
pub fn bits(kind: &str) -> u32 {
    match kind.trim_start_matches(['u', 's', 'b', 'f']) {
        "pred" => 1,
        "8" => 8,
        "16" => 16,
        "64" => 64,
        _ => 32,
    }
}

fn ones(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

/// The widths of a float's fields.
#[derive(Clone, Copy)]
struct Float {
    exponent: u32,
    fraction: u32,
}

impl Float {
    fn of(kind: &str) -> Option<Self> {
        let (exponent, fraction) = match kind {
            "f16" => (5, 10),
            "bf16" => (8, 7),
            "f32" => (8, 23),
            "f64" => (11, 52),
            _ => return None,
        };
        Some(Self { exponent, fraction })
    }

    fn bias(self) -> i64 {
        ones(self.exponent - 1) as i64
    }

    fn sign(self) -> u64 {
        1 << (self.exponent + self.fraction)
    }

    /// Two to the power of `exponent`, or the nearest that the field can say.
    fn power(self, exponent: i64) -> u64 {
        ((exponent + self.bias()).clamp(0, 2 * self.bias() + 1) as u64) << self.fraction
    }

    fn edges(self) -> Vec<u64> {
        let (sign, one, normal) = (self.sign(), self.power(0), 1 << self.fraction);
        let (infinity, half) = (sign - normal, normal / 2);
        let mut edges = vec![0, one, infinity | half | 5, sign, sign | one, 1, infinity];
        edges.extend([sign | infinity | 3, infinity - 1, normal, one - 1, sign | infinity]);
        edges.extend([sign | (normal - 1), one + 1, self.power(-1), normal + 1, normal - 1]);
        edges.extend([sign | 1, sign | (infinity - 1), self.power(1) | half, sign | normal]);
        edges.extend([self.power(-i64::from(self.fraction) - 1), one - 2, 2 * normal - 1]);
        edges.extend([one | half, self.power(1) | (half / 2), sign - 1, infinity | half]);
        // Where the integer types and the narrower floats end.
        let limits = [-150, -149, -133, -126, -25, -24, -14, -1, 7, 8, 15, 16, 31, 32, 63, 64];
        for power in limits.into_iter().chain([126, 127, 128]).map(|it| self.power(it).max(1)) {
            edges.extend([power - 1, power, power + 1, sign | (power - 1), sign | power]);
        }
        edges
    }

    fn random(self, random: &mut Xoshiro256PlusPlus) -> u64 {
        let mut below = |limit: i64| (random.next_u64() % limit as u64) as i64;
        let exponent = match below(8) {
            0 => below(2 * self.bias() + 1) - self.bias(),
            1 => below(4) - self.bias(),
            2 => below(6) - 3 - self.bias() / 2,
            3 => below(96).min(self.bias() + 30) - 30,
            4 => below(32) - 16,
            _ => below(8) - 4,
        };
        // Short fractions make ties and exact results.
        let dropped = if below(3) == 0 { below(self.fraction.into()) as u32 } else { 0 };
        random.next_u64() & (self.sign() | ones(self.fraction) & !ones(dropped))
            | self.power(exponent)
    }
}

/// The most telling come first, since only a few can be crossed.
fn edges(kind: &str) -> Vec<u64> {
    if let Some(half) = kind.strip_suffix("x2") {
        let halves = edges(half);
        let upper =
            |at: usize| halves[if at.is_multiple_of(2) { at + 1 } else { at - 1 } % halves.len()];
        return halves.iter().enumerate().map(|(at, lower)| upper(at) << 16 | lower).collect();
    }
    if let Some(float) = Float::of(kind) {
        return float.edges();
    }
    match kind {
        "pred" | "alike" => vec![0, 1],
        "count" => vec![
            0,
            1,
            32,
            31,
            8,
            33,
            64,
            63,
            256,
            16,
            255,
            257,
            15,
            17,
            65,
            1 << 31,
            1 << 16,
            ones(32),
        ],
        "lane" => vec![0, 31, 1, 16, 15, 30],
        "offset" => [0, 1, -1, 2, -2, 32, -32, 33, -33].map(|it: i32| u64::from(it as u32)).into(),
        "segment" => {
            (0..6).map(|log| (32 - (32 >> log)) << 8).flat_map(|it| [it | 31, it]).collect()
        }
        _ => {
            let (all, top) = (ones(bits(kind)), 1 << (bits(kind) - 1));
            let mut edges =
                vec![0, all, top, 1, top - 1, 0x8180_7f01_80ff_017f, 2, all - 1, top + 1];
            for power in [7, 8, 15, 16, 23, 24, 31, 32, 53].map(|log| 1_u64 << log) {
                edges.extend([power, power - 1, power + 1, power.wrapping_neg(), !power]);
            }
            edges.retain(|edge| *edge <= all || *edge > 1 << 63);
            edges.iter().map(|edge| edge & all).collect()
        }
    }
}

fn random_value(kind: &str, random: &mut Xoshiro256PlusPlus) -> u64 {
    if let Some(half) = kind.strip_suffix("x2") {
        return random_value(half, random) << 16 | random_value(half, random);
    }
    if let Some(float) = Float::of(kind) {
        return float.random(random);
    }
    let (value, choice) = (random.next_u64(), random.next_u64());
    let shift = (choice >> 8) as u32 % bits(kind);
    let value = match (kind, choice % 4) {
        ("count", _) => value % 70,
        ("lane", _) => value % 32,
        ("offset", _) => (value % 25).wrapping_sub(12),
        ("segment", _) => value & 0x1f1f,
        (_, 0) => ((value << (64 - bits(kind))) as i64 >> (64 - bits(kind) + shift)) as u64,
        (_, 1) => value << shift,
        _ => value,
    };
    value & ones(bits(kind))
}

/// Blocks where all are zero, all agree, one differs, a few values recur, or halves of warps agree.
fn alike(row: usize, random: &mut Xoshiro256PlusPlus) -> u64 {
    match row / 64 % 6 {
        0 => 0,
        1 => 0x7_0000_0003,
        2 => 0x7_0000_0003 * u64::from(row % 64 != 37),
        3 => u64::from(row % 64 == 5),
        4 => random.next_u64() & 0x1_0000_0003,
        _ => (row / 16 % 2) as u64,
    }
}

/// `count` rows. The operands that a form does not have are zero.
pub fn rows(kinds: &[String], count: usize) -> Vec<[u64; 4]> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(SEED);
    let edges: Vec<Vec<u64>> = kinds.iter().map(|kind| edges(kind)).collect();
    let crossings = |depth: usize| edges.iter().map(|it| it.len().min(depth)).product::<usize>();
    let depth =
        (1..count).take_while(|&depth| crossings(depth) <= count * 2 / 3).last().unwrap_or(1);
    let make = |row: usize| {
        let (mut operands, mut digits) = ([0; 4], row);
        for ((operand, kind), edges) in operands.iter_mut().zip(kinds).zip(&edges) {
            let base = edges.len().min(depth);
            *operand = if kind == "alike" {
                alike(row, &mut random)
            } else if row < crossings(depth) {
                edges[digits % base]
            } else if kinds.len() > 1 && random.next_u64().is_multiple_of(4) {
                edges[(random.next_u64() % edges.len() as u64) as usize]
            } else {
                random_value(kind, &mut random)
            };
            digits /= base;
        }
        operands
    };
    (0..count).map(make).collect()
}
