//! `--shard` and `merge`.

use serde_json::json;

use crate::rig::Rig;

const RUN: &str = "conformance ring/nop ports/noop storage/cap/unlimited --seed 5";

impl Rig {
    /// Writes `K.json`.
    fn shard(&self, shard: &str, options: &str) {
        let (index, _) = shard.split_once('/').unwrap();
        self.call(&format!("{RUN} {options} --shard {shard} --json {index}.json"))
            .reports(0, &[&format!(", in shard {shard}\n")]);
    }
}

#[test]
fn merged_shards_are_the_report_of_one_machine() {
    for seeds in [1, 2, 17] {
        let (rig, options) = (Rig::new(), format!("--seeds {seeds}"));
        let whole = rig.call(&format!("{RUN} {options} --json whole.json")).stdout;
        ["1/3", "2/3", "3/3"].iter().for_each(|shard| rig.shard(shard, &options));
        let merged = rig.call("merge 3.json 1.json 2.json --json all.json");
        assert!(merged.code == 0 && whole.ends_with(&merged.stdout), "{merged:?}");
        assert_eq!(rig.json("all.json"), rig.json("whole.json"));
    }
}

#[test]
fn the_lowest_failing_seed_of_any_shard_is_the_cases() {
    let rig = Rig::new();
    ["1/3", "2/3", "3/3"].iter().for_each(|shard| rig.shard(shard, "--seeds 30"));
    for (file, seed) in [("1.json", 20), ("3.json", 13)] {
        let mut report = rig.json(file);
        let finding = json!({"kind": "hang", "message": file, "seed": seed, "replay": "again"});
        (report["cases"][0]["status"], report["cases"][0]["finding"]) = (json!("fail"), finding);
        rig.write(file, report.to_string());
    }
    let merged = rig.call("merge 1.json 2.json 3.json --json all.json");
    merged.reports(1, &["error[hang]: 3.json", "at seed 13", " 1 failed"]);
    assert_eq!(rig.json("all.json")["cases"][0]["schedules"], 9);
}

#[test]
fn a_shard_of_another_run_is_named_with_its_difference() {
    let rig = Rig::new();
    rig.write("known", "ring/nop/one why");
    rig.shard("1/2", "--seeds 2");
    for (shard, options, cause) in [
        ("2/3", "--seeds 2", "differ in the number of shards"),
        ("2/2", "--seeds 3", "differ in --seeds"),
        ("2/2", "--seeds 2 ring/exit", "differ in their cases"),
        ("2/2", "--seeds 2 --faults none", "differ in --faults"),
        ("2/2", "--seeds 2 --patience 3", "differ in --patience"),
        ("2/2", "--seeds 2 --expect known", "differ in --expect"),
        ("2/2", "--seeds 2 --device host", "different devices"),
        ("2/2", "--seeds 2 --client ptx", "with the ptx client"),
    ] {
        rig.shard(shard, options);
        rig.call("merge 1.json 2.json --html all.html").fails(2, &[cause]);
    }
    assert!(!rig.path("all.html").exists());
}

#[test]
fn a_missing_repeated_or_damaged_shard_is_refused() {
    let rig = Rig::new();
    ["1/4", "2/4", "3/4", "4/4"].iter().for_each(|shard| rig.shard(shard, "--seeds 4"));
    rig.call("merge 1.json 3.json").fails(2, &["of 4 shards, these are missing: 2,4."]);
    rig.call("merge 1.json 2.json 3.json 4.json 2.json").fails(2, &["shard 2/4 is repeated"]);
    rig.call("merge 1.json 2.json 3.json 4.json --json all.json").reports(0, &[]);
    rig.call("merge 1.json all.json").fails(2, &["\"all.json\" is a whole run"]);
    let last = rig.text("4.json");
    for (from, to, cause) in [
        ("\"seed\": 5", "\"seed\": 6", "differ in --seed."),
        ("\"version\": \"", "\"version\": \"9", "differ in warpcall's version"),
        ("\"seed\": 5", "\"seed\": 5, \"interrupted\": true", "these are interrupted: 4."),
        ("\"schedules\": 1", "\"schedules\": 18446744073709551615", "do not add up"),
        ("\"name\": \"ring/nop/one", "\"name\": \"other", "do not add up"),
        ("4/4", "5/4", "it is damaged: a shard is K/N"),
        ("\"format\": 1", "\"format\": 2", "it has format 2"),
        ("\"format\": 1", "\"format\": 1, \"warpcall\": \"replay\"", "not a report"),
        (&last[last.len() / 2..], "", "empty or cut short"),
    ] {
        rig.write("4.json", last.replace(from, to));
        rig.call("merge 1.json 2.json 3.json 4.json").fails(2, &[cause]);
    }
    rig.call("merge none.json").fails(2, &["cannot use \"none.json\": No such file"]);
    for shard in ["0/4", "5/4", "-1/4", "4"] {
        rig.call(&format!("conformance --shard {shard}")).fails(2, &["K from 1 to N"]);
    }
}

#[test]
fn two_devices_share_a_page_but_no_json_report() {
    let rig = Rig::new();
    for device in ["sim", "host"] {
        rig.call(&format!("{RUN} --seeds 1 --device {device} --json {device}.json"))
            .reports(0, &[]);
    }
    rig.call("merge sim.json host.json --html r.html").reports(0, &["on host", "on sim"]);
    assert_eq!(rig.text("r.html").matches("<th>Case</th><th>host</th><th>sim</th>").count(), 3);
    rig.call("merge sim.json host.json --json r.json").fails(2, &["Leave out --json"]);
}

#[test]
fn shards_of_an_opcode_file_are_judged_together() {
    let rig = Rig::new();
    let server = shlex::try_quote(env!("CARGO_BIN_EXE_warpcall")).unwrap().into_owned() + " serve";
    let run = |file: &str, shard: &str| {
        let (server, index) = (shlex::try_quote(&server).unwrap(), &shard[..1]);
        let options =
            format!("--server-cmd {server} --opcodes {file} --shard {shard} --json {index}.json");
        rig.call(&format!("conformance ports/inc ports/noop --seeds 1 {options}")).reports(0, &[]);
    };
    rig.write("one", "port INC = 0x9000\n  C{x} S{y}\n");
    rig.write("same", "\u{FEFF}port  INC = 0x9000\r\n\tC{x} S{y}\r\n\r\n");
    rig.write("other", "port INC = 0x9001\n  C{x} S{y}\n");
    run("one", "1/2");
    run("same", "2/2");
    rig.call("merge 1.json 2.json").fails(2, &["every case from --opcodes was skipped"]);
    run("other", "2/2");
    rig.call("merge 1.json 2.json").fails(2, &["differ in --opcodes"]);
}
