//! An expectations file means the same with any line endings, or is refused in plain text.

use warpcall_suite::{Case, Expectations};

pub fn check(input: &[u8]) {
    let cases = ["ring/read/a", "ring/read/b", "ports/x/y"]
        .map(|name| Case::ports(name, "nothing", |_| ()));
    let read = |text: &str| match Expectations::parse(text, &cases) {
        Ok(expectations) => format!("{expectations:?}"),
        Err(error) => error.to_string(),
    };
    let text = String::from_utf8_lossy(input).replace('\r', "");
    super::assert_printable(&read(&text));
    assert_eq!(read(&text), read(&text.replace('\n', " \r\n")));
}
