//! A variadic argument, after C's promotions.

#[derive(Clone, Debug)]
pub enum Argument {
    Int(i32),
    Long(i64),
    Double(f64),
    /// A pointer to this string.
    Text(Vec<u8>),
}
