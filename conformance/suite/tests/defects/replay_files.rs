//! Replay files: those of every released format open, and a bad one is refused with its cause.

use std::fs;
use std::path::Path;

use serde_json::Value;
use warpcall_suite::{Region, Replay, ReplayError, Replayed, Rule, Suite};
use warpcall_wire::ports::Side;
use warpcall_world::Order;

use crate::fuzzing::{assert_found, echoing, trusting};
use crate::twist::{Atomic, FAITHFUL, Twist};

/// These files are never rewritten. A new format adds a folder.
fn stored(name: &str) -> String {
    fs::read_to_string(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/replays/format1").join(name),
    )
    .unwrap()
}

/// Each file, and a suite with the defect that it recorded.
fn recordings() -> [(String, Suite); 3] {
    let twist = Twist { weaken: |atomic| Atomic { order: Order::Relaxed, ..atomic }, ..FAITHFUL };
    let lapping = twist.plant("ring/tickets/wrap_at_slot_count", Side::Client, Region::ClientState);
    [
        (stored("case.json"), Suite::new().case(lapping)),
        (stored("requests.json"), echoing(56)),
        (stored("hostile.json"), trusting()),
    ]
}

fn load(bytes: impl AsRef<[u8]>) -> Result<Replay, ReplayError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    Replay::load(&file)
}

#[test]
fn format_1_opens_whole_and_still_shows_its_defect() {
    for (text, suite) in recordings() {
        let replay = load(&text).unwrap();
        assert_eq!(replay.to_json(), text);
        // The steps may change with the code, but the requests must still lead to the defect.
        match suite.replay(&replay).unwrap() {
            Replayed::Reproduced(failure) | Replayed::Stale { failure: Some(failure), .. } => {
                assert_eq!(failure.rule, replay.rule())
            }
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn generated_requests_do_not_fit_the_ptx_client() {
    let text = stored("requests.json").replacen('{', "{\"client\": \"ptx\",", 1);
    let error = echoing(56).replay(&load(text).unwrap()).unwrap_err();
    assert!(error.to_string().contains("only the model makes generated requests"), "{error}");
}

#[test]
fn a_file_survives_an_editor() {
    let text = stored("requests.json");
    let utf16: Vec<u8> =
        format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [format!("\u{FEFF}\r\n{}\r\n", text.replace('\n', " \r\n")).into_bytes(), utf16] {
        assert_eq!(load(saved).unwrap(), load(&text).unwrap());
    }
}

#[test]
fn every_truncation_is_refused_as_one() {
    let text = stored("hostile.json");
    for length in (0..text.trim_end().len()).filter(|&length| text.is_char_boundary(length)) {
        assert!(
            matches!(text[..length].parse::<Replay>(), Err(ReplayError::Truncated)),
            "{length}"
        );
    }
}

#[test]
fn foreign_newer_and_damaged_files_are_refused_with_their_cause() {
    let refusal = |text: &str| load(text).unwrap_err().to_string();
    let report = r#"{"format": 1, "device": "sim", "cases": []}"#;
    for foreign in
        [report, "[1]", "---\nformat: 1\n", "\u{7F}ELF", r#"{"warpcall": "report", "format": 1}"#]
    {
        assert_eq!(refusal(foreign), "it is not a warpcall replay file");
    }
    assert_eq!(
        refusal(r#"{"warpcall": "replay", "format": 2, "subject": "of a new kind"}"#),
        "it has format 2, and this version of warpcall reads format 1"
    );
    let text = stored("case.json");
    assert!(
        refusal(&text.replace("\"faults\"", "\"fautls\""))
            .starts_with("it is damaged: unknown field `fautls`")
    );
    assert!(refusal(&text.replacen(',', ",,", 3)).starts_with("it is damaged: "));
    assert!(
        refusal(&text.replace("\"format\": 1", "\"format\": \"1\"")).starts_with("it is damaged: ")
    );
    assert!(matches!(Replay::load("/dev/zero"), Err(ReplayError::TooLong)));
}

#[test]
fn a_file_for_another_program_is_refused() {
    let refusal =
        |name| Suite::new().replay(&stored(name).parse().unwrap()).unwrap_err().to_string();
    assert!(refusal("case.json").ends_with("this program has no such case"));
    assert!(refusal("requests.json").ends_with("this program has no opcode \"ECHO\""));
}

#[test]
fn a_schedule_that_does_not_fit_never_passes() {
    let failure = assert_found(&echoing(56), Rule::Property, &[]);
    let on_the_right_server = |text: String| {
        let fixed = echoing(usize::MAX);
        fixed.replay(&text.parse().unwrap()).unwrap()
    };
    // The right server sends one packet more, so its steps differ.
    let text = failure.replay.to_json();
    assert!(matches!(
        on_the_right_server(text.clone()),
        Replayed::Stale { schedules: 100, failure: None }
    ));
    let idle = r#""departures": [{"agent": 77, "step": 1, "switch_to": 78}]"#;
    let replayed =
        echoing(56).replay(&text.replace(r#""departures": []"#, idle).parse().unwrap()).unwrap();
    assert!(matches!(replayed, Replayed::Stale { failure: Some(_), .. }), "{replayed:?}");
}

fn number_pointers(value: &Value, path: &str, found: &mut Vec<String>) {
    match value {
        Value::Number(_) => found.push(path.to_owned()),
        Value::Array(items) => (0..)
            .zip(items)
            .for_each(|(index, item)| number_pointers(item, &format!("{path}/{index}"), found)),
        Value::Object(fields) => fields
            .iter()
            .for_each(|(name, field)| number_pointers(field, &format!("{path}/{name}"), found)),
        _ => {}
    }
}

#[test]
fn no_number_in_a_file_causes_a_panic_or_a_false_finding() {
    let mut refused = 0;
    for (text, suite) in recordings() {
        let (whole, mut pointers) = (serde_json::from_str::<Value>(&text).unwrap(), Vec::new());
        let rule = text.parse::<Replay>().unwrap().rule();
        number_pointers(&whole, "", &mut pointers);
        for pointer in pointers {
            for number in [0, 64, -1, u32::MAX.into(), i64::MAX] {
                let mut edited = whole.clone();
                *edited.pointer_mut(&pointer).unwrap() = number.into();
                match edited.to_string().parse().and_then(|replay| suite.replay(&replay)) {
                    Ok(
                        Replayed::Reproduced(failure)
                        | Replayed::Changed(failure)
                        | Replayed::Stale { failure: Some(failure), .. },
                    ) => {
                        assert_eq!(failure.rule, rule, "{pointer} = {number}");
                    }
                    Ok(replayed) => {
                        assert!(!matches!(replayed, Replayed::Fixed), "{pointer} = {number}")
                    }
                    Err(_) => refused += 1,
                }
            }
        }
    }
    assert!(refused > 50, "{refused}");
}
