//! The tables of `docs/gallery.md`.

use std::{env, fs};

use warpcall_launch::Discovery;

use crate::exhibit::{Exhibit, REWRITE_VARIABLE, Recording};

const MANUAL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/gallery.md");
const START: &str = "<!-- Written by `cargo xtask gallery table`. -->\n";
const END: &str = "<!-- End of what it writes. -->";

pub struct Row {
    text: String,
    has_host_side: bool,
    recording: Recording,
}

impl Row {
    pub fn new(exhibit: &Exhibit, found: &Discovery) -> anyhow::Result<Self> {
        let (name, recording) = (&exhibit.kernel.name, exhibit.recording()?);
        recording.check()?;
        let (mistake, cells) = (exhibit.text("mistake"), recording.cells());
        let text = format!("| `{name}` | {mistake} | {}, {} | {cells} |\n", found.kind, found.seed);
        Ok(Self { text, has_host_side: name.starts_with("host_"), recording })
    }
}

fn tables(rows: &[Row]) -> String {
    let (host, device): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.has_host_side);
    let total = |method: &str, shows: &dyn Fn(&Recording) -> bool| {
        let [device, host] =
            [&device, &host].map(|rows| rows.iter().filter(|row| shows(&row.recording)).count());
        format!("| {method} | {device} | {host} | {} |\n", device + host)
    };
    let is_plain = |it: &Recording| it.plainly().is_some();
    let is_reported = |it: &Recording| !it.telling_tools().is_empty();
    let totals = [
        // A row is made only of a twin that was caught.
        total("`warpcall explore`", &|_| true),
        total("Plain runs on a GPU", &is_plain),
        total("A report from compute-sanitizer", &is_reported),
        total("Either of the last two, or going wrong under a tool", &|it| {
            is_plain(it) || is_reported(it) || it.fails_under_a_tool()
        }),
    ];
    let twins: String = device.iter().chain(&host).map(|row| &row.text[..]).collect();
    format!(
        "\n| Caught by | Device only | With a host side | All |\n|---|---|---|---|\n{}\n\
         | Twin | Its mistake | `explore`: kind, seed | Plain rounds | compute-sanitizer |\n\
         |---|---|---|---|---|\n{twins}\n",
        totals.concat()
    )
}

pub fn check_or_rewrite(rows: &[Row]) {
    let manual = fs::read_to_string(MANUAL).unwrap().replace("\r\n", "\n");
    let (before, rest) = manual.split_once(START).expect("the manual marks its tables' start");
    let (written, after) = rest.split_once(END).expect("the manual marks its tables' end");
    let tables = tables(rows);
    if env::var_os(REWRITE_VARIABLE).is_some() {
        return fs::write(MANUAL, [before, START, &tables, END, after].concat()).unwrap();
    }
    let change = tables.lines().zip(written.lines()).find(|(new, old)| new != old);
    assert!(tables == written, "run `cargo xtask gallery table`: new and old are {change:#?}");
}
