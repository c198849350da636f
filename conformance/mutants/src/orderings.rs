//! A mutant for every ordering in the protocol crates. They are found by parsing, so a new one
//! cannot be forgotten.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::ensure;
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{Expr, ItemMod, Macro, Signature, UsePath};
use walkdir::WalkDir;

use crate::mutant::{Edit, Kind, Mutant};
use crate::source::{Site, Sources};

const CRATES: [&str; 3] = ["wire", "server", "streams"];

/// Code that no device runs. Any other file is taken to be a device's.
const HOST_ONLY: [&str; 5] = [
    "protocol/server",
    "protocol/streams",
    "protocol/wire/src/ports/server.rs",
    "protocol/wire/src/ring/program.rs",
    "protocol/wire/src/ring/server.rs",
];

/// A type, one of its variants, and a variant that is one step weaker.
const WEAKENINGS: [(&str, &str, &str); 6] = [
    ("Order", "Acquire", "Relaxed"),
    ("Order", "Release", "Relaxed"),
    ("Order", "AcqRel", "Acquire"),
    ("Order", "AcqRel", "Release"),
    ("Scope", "System", "Device"),
    ("Scope", "Device", "Block"),
];

/// The simulator cannot see std's atomics, so no case could catch one of these weakened.
const STD_ORDERINGS: [&str; 4] = ["Acquire", "Release", "AcqRel", "SeqCst"];

struct Weakening {
    function: String,
    change: String,
    defect: String,
    is_scope: bool,
    site: Site,
    becomes: String,
}

#[derive(Default)]
struct Finder {
    function: String,
    found: Vec<Weakening>,
    /// Orderings that are written where no edit can reach them.
    hidden: Vec<String>,
}

impl Finder {
    fn add(&mut self, expression: &Expr, change: String, what: &str, becomes: String) {
        let line = syn::spanned::Spanned::span(expression).start().line;
        self.found.push(Weakening {
            function: self.function.clone(),
            change,
            defect: format!("{what} on line {line}"),
            is_scope: becomes.contains("Scope::"),
            site: Site::of(expression),
            becomes,
        });
    }
}

impl Visit<'_> for Finder {
    fn visit_item_mod(&mut self, module: &ItemMod) {
        if module.ident != "tests" {
            visit::visit_item_mod(self, module);
        }
    }

    fn visit_signature(&mut self, signature: &Signature) {
        self.function = signature.ident.to_string();
    }

    fn visit_expr(&mut self, expression: &Expr) {
        match expression {
            Expr::Path(named) => {
                let parts: Vec<_> = named.path.segments.iter().map(|part| &part.ident).collect();
                if matches!(parts[..], [.., a, b] if a == "Ordering" && STD_ORDERINGS.iter().any(|strong| b == strong))
                {
                    self.hidden.push(named.to_token_stream().to_string());
                }
                for (kind, strong, weak) in WEAKENINGS {
                    if matches!(parts[..], [.., a, b] if a == kind && b == strong) {
                        let change = format!("{strong}_to_{weak}").to_lowercase();
                        let what = format!("{strong} becomes {weak}");
                        self.add(
                            expression,
                            change,
                            &what,
                            format!("warpcall_world::{kind}::{weak}"),
                        );
                    }
                }
            }
            // A file's `sync` takes no mask, and is not awaited.
            Expr::Await(awaited) if matches!(&*awaited.base, Expr::MethodCall(call) if call.method == "sync" && call.args.len() == 1) =>
            {
                self.add(expression, "no_barrier".into(), "The warp barrier goes", String::new());
            }
            _ => {}
        }
        visit::visit_expr(self, expression);
    }

    fn visit_macro(&mut self, call: &Macro) {
        let code: String = call.tokens.to_string().split_whitespace().collect();
        let names = |(kind, strong, _): &(_, _, _)| code.contains(&format!("{kind}::{strong}"));
        if WEAKENINGS.iter().any(names) || code.contains(").await") && code.contains(".sync(") {
            self.hidden.push(call.to_token_stream().to_string());
        }
    }

    fn visit_use_path(&mut self, path: &UsePath) {
        if WEAKENINGS.iter().any(|(kind, ..)| path.ident == kind) {
            self.hidden.push(format!("use {}", path.to_token_stream()));
        }
        visit::visit_use_path(self, path);
    }
}

/// `module` is a part of the names: `ordering/<module>/<function>/<change>`, numbered if need be.
fn weaken(file: &Path, module: &str, syntax: &syn::File) -> anyhow::Result<Vec<Mutant>> {
    let mut finder = Finder::default();
    finder.visit_file(syntax);
    ensure!(
        finder.hidden.is_empty(),
        "{} has orderings that cannot be weakened. Write them in full, outside macros: {:?}",
        file.display(),
        finder.hidden
    );
    let is_hosts = HOST_ONLY.iter().any(|host| file.starts_with(host));
    let mut seen = BTreeMap::<String, u32>::new();
    let mutant = |Weakening { function, change, defect, is_scope, site, becomes }| {
        let mut name = format!("ordering/{module}/{function}/{change}");
        if let count @ 2.. = *seen.entry(name.clone()).and_modify(|n| *n += 1).or_insert(1) {
            name += &format!("_{count}");
        }
        Mutant {
            name,
            defect: format!("{defect} of {}", file.display()),
            edits: vec![Edit { file: file.to_owned(), site, becomes }],
            kind: match (is_scope, is_hosts) {
                (false, _) => Kind::Ordinary,
                (true, false) => Kind::NarrowsScope,
                (true, true) => Kind::ChangesNothing("the host has only one scope".to_owned()),
            },
        }
    };
    Ok(finder.found.into_iter().map(mutant).collect())
}

pub fn weaken_all(workspace: &Path, sources: &mut Sources) -> anyhow::Result<Vec<Mutant>> {
    let mut mutants = Vec::new();
    for name in CRATES {
        let folder = workspace.join("protocol").join(name).join("src");
        for entry in WalkDir::new(&folder).sort_by_file_name() {
            let path = entry?.into_path();
            if path.extension().is_some_and(|extension| extension == "rs") {
                let module = path.strip_prefix(&folder)?.with_extension("");
                let module = module.display().to_string().replace('/', "_");
                // The wire's and the server's modules are named after their protocols already.
                let module = if name == "streams" { format!("{name}/{module}") } else { module };
                let file = path.strip_prefix(workspace)?;
                mutants.extend(weaken(file, &module, sources.parse(file)?)?);
            }
        }
    }
    Ok(mutants)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn weakened(file: &str, code: &str) -> anyhow::Result<Vec<Mutant>> {
        weaken(Path::new(file), "m", &syn::parse_file(code).unwrap())
    }

    #[test]
    fn each_order_scope_and_barrier_is_weakened_by_one_step() {
        let code = "async fn f() {
            m.load(0, Order::Acquire, Scope::System);
            m.store(0, 1, Order::Relaxed, world::Scope::System);
            m.fence(Order::AcqRel, Scope::Block);
            lane.sync(group).await;
            file.sync();
        }";
        let mutants = weakened("protocol/wire/src/new.rs", code).unwrap();
        let names: Vec<_> = mutants.iter().map(|it| &it.name["ordering/m/f/".len()..]).collect();
        let changes = "acquire_to_relaxed system_to_device system_to_device_2 acqrel_to_acquire \
                       acqrel_to_release no_barrier";
        assert_eq!(names.join(" "), changes);
        assert!(mutants.iter().all(|mutant| mutant.excuse().is_none()));

        let on_the_host = weakened("protocol/server/src/new.rs", code).unwrap();
        let unchanged = on_the_host.iter().filter(|mutant| mutant.excuse().is_some());
        assert!(unchanged.map(|mutant| &*mutant.name).eq(mutants[1..3].iter().map(|it| &*it.name)));
    }

    #[test]
    fn an_ordering_that_would_be_missed_is_an_error() {
        for code in ["use world::Order::Acquire;", "fn f() { assert!(m.load(Order::Acquire)) }"] {
            assert!(weakened("f.rs", code).is_err(), "{code}");
        }
    }
}
