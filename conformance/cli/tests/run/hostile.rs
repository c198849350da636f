//! A report that means harm.

use serde_json::json;

const HOSTILE: &str =
    "</pre></svg><script>alert(1)</script>&amp;]]>\"'\x1b[2J\u{0}\u{FFFF}\u{202E}";

/// Adds to every text that is not one of a few fixed words.
fn poison(value: &mut serde_json::Value, key: &str) {
    match value {
        serde_json::Value::String(text) if !["status", "kind"].contains(&key) => *text += HOSTILE,
        serde_json::Value::Array(items) => items.iter_mut().for_each(|it| poison(it, key)),
        serde_json::Value::Object(fields) => {
            fields.iter_mut().for_each(|(key, it)| poison(it, key))
        }
        _ => {}
    }
}

/// A stored report in which every text is hostile, and an arrow leads nowhere.
pub fn hostile_report() -> String {
    let mut report: serde_json::Value =
        serde_json::from_str(include_str!("reports/format-1.json")).unwrap();
    let finding = &mut report["cases"][0]["finding"];
    finding["kind"] = HOSTILE.into();
    let line = json!({"row": 1, "file": "a", "path": "b", "number": u64::MAX, "text": "\n é\n"});
    finding["excerpts"] = json!([line]);
    let drawn = &mut finding["shrunk"]["interleaving"];
    drawn["arrows"] = json!([{"kind": "race", "from": 0, "to": u64::MAX}]);
    drawn["steps"].as_array_mut().unwrap().last_mut().unwrap()["owners"][HOSTILE] = "x".into();
    (report["card"], report["server"]) = ("a card".into(), "a server".into());
    poison(&mut report, "");
    report.to_string()
}
