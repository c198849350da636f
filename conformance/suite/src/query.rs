//! Choosing cases by name.

use globset::{GlobBuilder, GlobMatcher};

use crate::Case;

const QUERY_BYTES_MAX: usize = 200;

/// A query that selects nothing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum QueryError {
    #[error("no case matches {query:?}.{}", nearest.as_ref().map(|name| format!(" Did you mean {name:?}?")).unwrap_or_default())]
    NoMatch { query: String, nearest: Option<String> },
    #[error("{query:?} is not a valid glob: {problem}.")]
    BadGlob { query: String, problem: String },
    #[error("a query may have at most {QUERY_BYTES_MAX} bytes.")]
    TooLong,
}

/// The cases that any of `queries` selects, in their own order; all of them if there is no query.
///
/// A query is a case's whole name, or else a prefix or a glob, in which `*` also matches `/`.
/// Letter case and surrounding spaces do not count.
pub fn select(cases: Vec<Case>, queries: &[impl AsRef<str>]) -> Result<Vec<Case>, QueryError> {
    select_by(cases, Case::name, queries)
}

/// The same among anything that has a name.
pub fn select_by<T>(
    cases: Vec<T>,
    name: impl Fn(&T) -> &str,
    queries: &[impl AsRef<str>],
) -> Result<Vec<T>, QueryError> {
    let names: Vec<String> = cases.iter().map(|case| name(case).to_lowercase()).collect();
    let mut selected = vec![queries.is_empty(); cases.len()];
    for typed in queries.iter().map(AsRef::as_ref) {
        selected
            .iter_mut()
            .zip(matching(&names, typed)?)
            .for_each(|(selected, is)| *selected |= is);
    }
    Ok(cases
        .into_iter()
        .zip(selected)
        .filter_map(|(case, selected)| selected.then_some(case))
        .collect())
}

/// A query in lower case, and as a glob.
pub(crate) fn compile(typed: &str) -> Result<(String, GlobMatcher), QueryError> {
    let query = typed.trim().to_lowercase();
    if query.len() > QUERY_BYTES_MAX {
        return Err(QueryError::TooLong);
    }
    let glob = GlobBuilder::new(&query).build().map_err(|error| QueryError::BadGlob {
        query: typed.to_owned(),
        // It quotes a bad range's ends as they are, and they must not reach a terminal.
        problem: error.kind().to_string().replace(char::is_control, "\u{FFFD}"),
    })?;
    Ok((query, glob.compile_matcher()))
}

/// Whether the query selects each of `names`, which are in lower case.
pub(crate) fn matching(names: &[String], typed: &str) -> Result<Vec<bool>, QueryError> {
    let (query, glob) = compile(typed)?;
    let is_whole_name = names.contains(&query);
    let selects =
        |name: &String| glob.is_match(name) || (!is_whole_name && name.starts_with(&query));
    let matches: Vec<_> = names.iter().map(selects).collect();
    if !matches.contains(&true) {
        return Err(QueryError::NoMatch {
            query: typed.to_owned(),
            nearest: nearest(&query, names),
        });
    }
    Ok(matches)
}

/// A glob if `query` is part of a name. Otherwise the case, topic or suite that is most like it,
/// with or without the leading parts.
fn nearest(query: &str, names: &[String]) -> Option<String> {
    let query = query.trim_matches(['/', '*']);
    if names.iter().any(|name| name.contains(query)) {
        return Some(format!("*{query}*"));
    }
    let prefixes = names
        .iter()
        .flat_map(|name| name.match_indices('/').map(|(end, _)| &name[..end]).chain([&**name]));
    let distance = |candidate: &&str| {
        let tails = candidate
            .match_indices('/')
            .map(|(start, _)| &candidate[start + 1..])
            .chain([*candidate]);
        tails.map(|tail| strsim::osa_distance(query, tail)).min()
    };
    prefixes.min_by_key(distance).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_passes_on_no_control_character() {
        let message = select(Vec::new(), &["[z-\u{1b}]"]).err().unwrap().to_string();
        assert!(message.contains("invalid range") && !message.contains('\u{1b}'), "{message:?}");
    }
}
