//! The `warpcall` command.

fn main() -> std::process::ExitCode {
    warpcall::run(std::env::args_os().skip(1), "warpcall")
}
