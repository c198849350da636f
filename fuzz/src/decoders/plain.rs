//! Data to encode, described in few bytes so that a short input can span several blocks.

use arbitrary::Arbitrary;

/// Past three of the encoder's steps, and past the furthest that an LZ4 match can reach.
const BYTES_MAX: usize = 200_000;

#[derive(Arbitrary)]
enum Run {
    Literal([u8; 4]),
    Noise { length: Length },
    Repeat { length: Length, distance: u16 },
}

/// Mostly short, since long data is slow.
#[derive(Arbitrary)]
struct Length(u16, u8);

impl Length {
    fn bytes(&self) -> usize {
        usize::from(if self.1 == u8::MAX { self.0 } else { self.0 % 300 })
    }
}

#[derive(Arbitrary)]
pub struct Plain(Vec<Run>);

impl Plain {
    pub fn bytes(&self) -> Vec<u8> {
        let mut state = 1_u64;
        let mut noise = move || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 56) as u8
        };
        let mut bytes = Vec::new();
        for run in &self.0 {
            match run {
                _ if bytes.len() >= BYTES_MAX => break,
                Run::Literal(literal) => bytes.extend(literal),
                Run::Noise { length } => {
                    bytes.resize_with(bytes.len() + length.bytes(), &mut noise)
                }
                Run::Repeat { .. } if bytes.is_empty() => {}
                Run::Repeat { length, distance } => {
                    let start = bytes.len() - 1 - usize::from(*distance) % bytes.len();
                    let end = bytes.len() + length.bytes();
                    while bytes.len() < end {
                        bytes.extend_from_within(start..bytes.len().min(start + end - bytes.len()));
                    }
                }
            }
        }
        bytes
    }
}
