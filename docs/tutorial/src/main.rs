//! warpcall's command line, for this crate's suite.

fn main() -> std::process::ExitCode {
    warpcall::main(count_byte::suite())
}
