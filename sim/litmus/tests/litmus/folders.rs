//! A folder and its table.

use std::fs;

use warpcall_litmus::{Folder, Row};

use crate::{HOME, text};

const HEADING: &str = "file\tcondition_holds\tterminates\n";

fn good() -> String {
    text(&[(HOME, "st.weak a, 1")], "forall (a == 1)")
}

/// The rows of a folder with this table, and with `test` as `a.litmus`.
fn score(table: impl AsRef<[u8]>, test: impl AsRef<[u8]>) -> Result<Vec<Row>, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("expected.tsv"), table).unwrap();
    fs::write(folder.path().join("a.litmus"), test).unwrap();
    Folder::open(folder.path()).map(|it| it.score(5).collect()).map_err(|error| error.to_string())
}

#[test]
fn files_give_the_same_rows_however_they_were_saved() {
    let table = format!("{HEADING}a.litmus\tyes\t-\n");
    let clean = score(&table, good()).unwrap();
    assert!(clean.len() == 1 && clean[0].agrees && clean[0].file == "a.litmus");
    let windows = |text: &str| format!("\u{FEFF}{}", text.replace('\n', " \r\n\r\n"));
    assert_eq!(score(windows(&table), windows(&good())).unwrap(), clean);
    let wide = |text: &str| -> Vec<u8> {
        windows(text).encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
    assert_eq!(score(wide(&table), wide(&good())).unwrap(), clean);
    let rearranged = "Terminates\tnote\tFile\tcondition_holds\n-\t\t a.litmus\tYes";
    assert_eq!(score(rearranged, good()).unwrap(), clean);
}

#[test]
fn a_bad_table_is_refused_with_its_line() {
    for (rows, expected) in [
        ("a.litmus\tmaybe\t-", ":2: a verdict is yes, no or -, and not \"maybe\""),
        ("\na.litmus yes -", ":3: cell 2 is missing"),
        ("a.litmus\tyes", ":2: cell 3 is missing"),
        ("a.litmus\tyes\t-\na.litmus\tno\t-", ":3: a.litmus is listed twice"),
        ("", ": it lists no test"),
        ("b.litmus\tyes\t-", ": it lists no test"),
    ] {
        let error = score(format!("{HEADING}{rows}"), good()).unwrap_err();
        assert!(error.contains(&format!("expected.tsv{expected}")), "{error}");
    }
    for table in ["", "a.litmus\tyes\t-\n"] {
        assert!(score(table, good()).unwrap_err().contains(":1: the heading must name"));
    }
}

#[test]
fn a_bad_test_spoils_only_its_own_row() {
    let table = format!("{HEADING}gone.litmus\tyes\t-\n.\t-\t-\na.litmus\tyes\t-\n");
    let rows = score(&table, good()).unwrap();
    let verdicts: Vec<_> = rows.iter().map(|row| (row.agrees, row.unsound)).collect();
    assert_eq!(verdicts, [(false, false), (false, false), (true, false)]);
    assert!(rows[0].reason.as_ref().unwrap().contains("gone.litmus: No such file"));
    for (test, cause) in [
        (
            good().replace("st.weak", "st.feeble").into_bytes(),
            "a.litmus:3: expected an instruction",
        ),
        (vec![0xFF, 0, 7], "a.litmus:1: expected `PTX`"),
        (vec![b' '; 1 << 17], "a.litmus: it has over 65536 bytes"),
    ] {
        let row = score(&table, test).unwrap().remove(2);
        assert!(!row.agrees && row.reason.as_ref().unwrap().contains(cause), "{row:?}");
    }
}
