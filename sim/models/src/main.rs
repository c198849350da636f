//! The `warpcall-models` binary.

fn main() -> std::process::ExitCode {
    warpcall_models::cli::run(std::env::args_os())
}
