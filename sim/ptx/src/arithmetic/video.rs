//! The video instructions, with no selectors on their operands.

use super::bits::{limit, require_limit};
use super::compare::{holds, require_comparison};
use super::integer::{extend, saturate};
use super::{Arithmetic, Decoded, Formula, Modifiers};
use crate::error::Rejection;
use crate::types::Type::{self, S32, U32};

/// ptxas emulates most video instructions, and gets these wrong, so they have no one right answer.
const DISPUTED: Rejection =
    Rejection::Unsupported("video instructions for which the hardware contradicts PTX's manual");

const OPERATIONS: [&str; 10] =
    ["vadd", "vsub", "vavrg", "vabsdiff", "vmin", "vmax", "vshl", "vshr", "vset", "vmad"];

/// The modifiers, which travel in a formula's mode.
#[derive(Clone, Copy)]
struct Video {
    /// An index into [`OPERATIONS`].
    operation: u8,
    /// Whether the result and the first two operands are signed, and whether it saturates.
    flags: [bool; 4],
    /// A comparison's table, a shift's limit, or the scale of `vmad`.
    detail: u8,
    /// What is done with the third operand: 0 for nothing, then `.add`, `.min` and `.max`.
    secondary: u8,
}

impl Video {
    /// Takes the modifiers that all share, and returns the types of the result and two operands.
    fn take(form: &mut Modifiers) -> Result<(Self, [Type; 3]), Rejection> {
        let name = form.opcode.trim_end_matches(['2', '4']);
        let operation = OPERATIONS.iter().position(|it| *it == name).unwrap_or(0) as u8;
        let is_shift = name.starts_with("vsh");
        let result = if name == "vset" { U32 } else { form.require_type(&[U32, S32])? };
        let a = form.require_type(&[U32, S32])?;
        let b = form.require_type(if is_shift { &[U32] } else { &[U32, S32] })?;
        let detail = match name {
            "vset" => require_comparison(form, S32)?,
            "vmad" => form.take_one(&["shr7", "shr15"]).map_or(0, |index| [7, 15][index]),
            _ if is_shift => require_limit(form)?,
            _ => 0,
        };
        let flags = [result == S32, a == S32, b == S32, name != "vset" && form.take("sat")];
        Ok((Self { operation, flags, detail: detail as u8, secondary: 0 }, [result, a, b]))
    }

    fn formula(self, compute: fn(u32, u64, u64, u64, u64) -> u64) -> Formula {
        let flags = self.flags.iter().rev().fold(0, |packed, &flag| packed << 1 | u8::from(flag));
        let mode = u32::from_le_bytes([self.operation, flags, self.detail, self.secondary]);
        Formula::new(compute, mode)
    }

    fn unpack(mode: u32) -> Self {
        let [operation, flags, detail, secondary] = mode.to_le_bytes();
        Self { operation, flags: [0, 1, 2, 3].map(|bit| flags >> bit & 1 == 1), detail, secondary }
    }

    /// The main operation, on fields of `width` bits.
    fn primary(self, a: u64, b: u64, width: u32) -> i128 {
        let [is_signed, a_is_signed, b_is_signed, saturates] = self.flags;
        let a = i128::from(extend(a, width, a_is_signed));
        let b = i128::from(extend(b, width, b_is_signed));
        let value = match self.operation {
            0 => a + b,
            1 => a - b,
            2 => (a + b + i128::from(a + b >= 0)) >> 1,
            3 => (a - b).abs(),
            4 => a.min(b),
            5 => a.max(b),
            6 => a << limit(self.detail.into(), b as u64),
            7 => a >> limit(self.detail.into(), b as u64),
            _ => holds(self.detail.into(), a, b, 0).into(),
        };
        if saturates { saturate(value, width, is_signed) } else { value }
    }

    fn result(self, value: i128) -> u64 {
        extend(value as u64, 32, self.flags[0]) as u64
    }
}

pub(super) fn scalar(form: &mut Modifiers) -> Decoded {
    let (mut video, [result, a, b]) = Video::take(form)?;
    video.secondary = form.take_one(&["add", "min", "max"]).map_or(0, |index| index as u8 + 1);

    let saturates = video.flags[3];
    let is_disputed = match form.opcode {
        "vmin" | "vmax" => video.secondary > 1 && [a, b] != [result; 2],
        _ if video.secondary > 1 => true,
        "vshl" => saturates,
        "vshr" => false,
        _ => saturates && result == U32,
    };
    if is_disputed {
        return Err(DISPUTED);
    }
    let formula = video.formula(|mode, a, b, c, _| {
        let video = Video::unpack(mode);
        let (value, c) = (video.primary(a, b, 32), i128::from(extend(c, 32, video.flags[0])));
        video.result(match video.secondary {
            0 => value,
            1 => value + c,
            2 => value.min(c),
            _ => value.max(c),
        })
    });
    Ok(Arithmetic::new(formula, result, &[a, b, result][..2 + usize::from(video.secondary > 0)]))
}

pub(super) fn packed(form: &mut Modifiers) -> Decoded {
    fn compute<const WIDTH: u32>(mode: u32, a: u64, b: u64, c: u64, _: u64) -> u64 {
        let video = Video::unpack(mode);
        let fields = (0..32).step_by(WIDTH as usize).map(|shift| {
            let value = video.primary(a >> shift, b >> shift, WIDTH);
            if video.secondary == 0 { (value & ((1 << WIDTH) - 1)) << shift } else { value }
        });
        video.result(fields.sum::<i128>() + i128::from(c) * i128::from(video.secondary))
    }
    let (mut video, [result, a, b]) = Video::take(form)?;
    video.secondary = u8::from(!video.flags[3] && form.take("add"));
    let formula =
        video.formula(if form.opcode.ends_with('2') { compute::<16> } else { compute::<8> });
    Ok(Arithmetic::new(formula, result, &[a, b, result]))
}

pub(super) fn multiply_add(form: &mut Modifiers) -> Decoded {
    let (mut video, [result, a, b]) = Video::take(form)?;
    video.secondary = form.take("po").into();
    // Only the low 32 bits of a product with an unsigned factor are agreed on.
    if (video.flags[3] || video.detail > 0) && [a, b] != [S32; 2] {
        return Err(DISPUTED);
    }
    let formula = video.formula(|mode, a, b, c, _| {
        let video = Video::unpack(mode);
        let [a, b, c] = [a, b, c].map(|bits| i128::from(bits as i32));
        let value = (a * b + c + i128::from(video.secondary)) >> video.detail;
        video.result(if video.flags[3] { saturate(value, 32, true) } else { value })
    });
    Ok(Arithmetic::new(formula, result, &[a, b, result]))
}
