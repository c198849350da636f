//! `warpcall completions`.

use std::io::{self, Write};

use clap::CommandFactory;
use clap_complete::Shell;

use crate::{Command, Outcome};

pub(crate) const AFTER_HELP: &str = "\
Examples:
  warpcall completions bash > ~/.local/share/bash-completion/completions/warpcall
  warpcall completions fish > ~/.config/fish/completions/warpcall.fish
  warpcall completions zsh > \"${fpath[1]}/_warpcall\"";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub(crate) fn run(Arguments { shell }: &Arguments) -> Outcome {
    // The generator panics if its reader has gone away.
    let mut script = Vec::new();
    clap_complete::generate(*shell, &mut Command::command(), "warpcall", &mut script);
    _ = io::stdout().write_all(&script);
    Outcome::Passed
}
