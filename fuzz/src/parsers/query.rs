//! A query selects the cases that its documentation says, and a suggestion selects something.

use warpcall_suite::{Case, QueryError, select};

const NAMES: [&str; 4] = ["ring/read/a", "ring/read/a_b", "ring/copy/eof", "ports/read/eof"];

fn selected_by(query: &str) -> Result<Vec<String>, QueryError> {
    let cases = NAMES.map(|name| Case::ports(name, "nothing, as it never runs", |_| ()));
    Ok(select(cases.into(), &[query])?.iter().map(|case| case.name().to_owned()).collect())
}

pub fn check(input: &[u8]) {
    let typed = String::from_utf8_lossy(input);
    let outcome = selected_by(&typed);
    if let Err(error) = &outcome {
        super::assert_printable(&error.to_string());
    }
    match &outcome {
        Ok(names) => assert!(!names.is_empty(), "selecting nothing is an error"),
        Err(QueryError::NoMatch { nearest, .. }) => {
            let nearest = nearest.as_ref().expect("some case is the nearest");
            assert!(selected_by(nearest).is_ok(), "the suggestion {nearest:?} selects nothing");
        }
        Err(QueryError::TooLong) => return,
        Err(_) => {}
    }

    let query = typed.trim().to_lowercase();
    if !query.contains(['[', ']', '{', '}', '\\']) && !query.contains("**") {
        let is_prefix = |name: &str| !NAMES.contains(&&*query) && name.starts_with(&query);
        let expected = NAMES.into_iter().filter(|name| is_prefix(name) || matches(&query, name));
        assert_eq!(outcome.unwrap_or_default(), expected.collect::<Vec<_>>(), "{query:?}");
    }
}

/// Follows every length of `name` that the glob so far can cover.
fn matches(glob: &str, name: &str) -> bool {
    let mut lengths = vec![0];
    for symbol in glob.bytes() {
        let fits =
            |at: &usize| name.as_bytes().get(*at).is_some_and(|&c| [c, b'?'].contains(&symbol));
        lengths = match lengths.first() {
            Some(&shortest) if symbol == b'*' => (shortest..=name.len()).collect(),
            _ => lengths.into_iter().filter(fits).map(|at| at + 1).collect(),
        };
    }
    lengths.contains(&name.len())
}
