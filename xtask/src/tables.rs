//! `cargo xtask tables`: the manual's tables of opcodes, which a test holds to the declarations.

use std::fmt::Debug;
use std::fs;

use anyhow::Context;
use warpcall_wire::ports::{Field, Message, PortOpcode, Release, Step};
use warpcall_wire::ring::RingOpcode;
use warpcall_wire::{Permission, ports, ring};

use crate::workspace;

const START: &str = "<!-- Written by `cargo xtask tables`. -->\n";
const END: &str = "<!-- End of what it writes. -->";
const RELEASES: [Release; 3] = [Release::Llvm19, Release::Llvm20, Release::Llvm22];

fn table<const N: usize>(heading: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let line = |cells: &[String]| format!("| {} |\n", cells.join(" | ")).replace("|  ", "| ");
    let start = format!("\n{}{}|\n", line(&heading.map(Into::into)), "|---".repeat(N));
    rows.fold(start, |text, row| text + &line(&row)) + "\n"
}

fn needs(permission: Permission) -> String {
    if permission == Permission::Basic { String::new() } else { format!("`{permission}`") }
}

/// Its name in the code, or nothing if it is that of an opcode which uses no field.
fn role<T: Debug + PartialEq>(role: T, unused: T) -> String {
    if role == unused { String::new() } else { format!("{role:?}") }
}

fn ring_table() -> String {
    let bare = RingOpcode::new("", 0);
    let row = |it: &&RingOpcode| {
        [
            it.number.to_string(),
            it.name.to_owned(),
            needs(it.permission),
            role(it.target, bare.target),
            role(it.offset, bare.offset),
            role(it.count, bare.count),
            role(it.data, bare.data),
            role(it.data2, bare.data2),
            role(it.reply, bare.reply),
        ]
    };
    let heading = ["#", "Name", "Needs", "name", "offset", "count", "data", "data2", "Answer"];
    table(heading, ring::opcodes::ALL.iter().map(row))
}

fn message(side: char, message: Message) -> String {
    let fields = match message {
        Message::Packet(fields) => fields,
        Message::Stream(name, role) => return format!("`{side}({name}: {role:?})`"),
    };
    let word = |index| match fields.iter().find(|field| field.word == index) {
        Some(Field { name, role, .. }) => format!("{name}: {role:?}"),
        None => "_".to_owned(),
    };
    let words = fields.iter().map(|field| field.word + 1).max().unwrap_or(0);
    format!("`{side}{{{}}}`", Vec::from_iter((0..words).map(word)).join(", "))
}

fn exchange(steps: &[Step]) -> String {
    let step = |step: &Step| match *step {
        Step::Client(sent) => message('C', sent),
        Step::Server(sent) => message('S', sent),
        Step::Choice { on, set, clear } => {
            format!("then {} if `{on}` is set, or else {}", exchange(set), exchange(clear))
        }
        Step::Repeat { first, while_set, then } => {
            format!(
                "{}; while `{while_set}` is set, {} and that again",
                exchange(first),
                exchange(then)
            )
        }
        other => format!("{other:?}"),
    };
    Vec::from_iter(steps.iter().map(step)).join(" ")
}

fn port_table() -> String {
    let row = |it: &&PortOpcode| {
        let number = |release| it.number.in_release(release).map(|it| format!("{it:#x}"));
        let [old, middle, new] = RELEASES.map(|release| number(release).unwrap_or_default());
        [it.name.to_owned(), old, middle, new, needs(it.permission), exchange(it.exchange)]
    };
    let heading = ["Name", "19", "20, 21", "22, 23", "Needs", "Exchange"];
    table(heading, ports::opcodes::ALL.iter().map(row))
}

/// Each page's path, its text, and what that should be.
fn pages() -> anyhow::Result<Vec<(&'static str, String, String)>> {
    let page = |(path, table): (&'static str, String)| {
        let text = fs::read_to_string(workspace().join(path))?.replace("\r\n", "\n");
        let parts =
            text.split_once(START).and_then(|(head, rest)| Some((head, rest.split_once(END)?.1)));
        let (head, tail) = parts.with_context(|| format!("{path} has lost its table's marks"))?;
        let fresh = [head, START, &table, END, tail].concat();
        Ok((path, text, fresh))
    };
    [("docs/ring.md", ring_table()), ("docs/ports.md", port_table())]
        .into_iter()
        .map(page)
        .collect()
}

pub(crate) fn rewrite() -> anyhow::Result<()> {
    Ok(pages()?.iter().try_for_each(|(path, _, fresh)| fs::write(workspace().join(path), fresh))?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_has_the_declarations_as_they_are() {
        for (path, text, fresh) in super::pages().unwrap() {
            assert!(text == fresh, "{path} is stale. Run `cargo xtask tables`.");
        }
    }
}
