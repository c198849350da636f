//! warpcall beside its peers, for `cargo xtask bench`. What needs no GPU is in `benches`, under criterion.

mod row;
pub mod storage;

pub use row::{Figure, Row, Side, Unit, alternate};
