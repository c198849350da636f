//! The command on a terminal, which script(1) gives it.

use crate::shell;

fn on_a_terminal(typing: &str, command: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    // A background job's children inherit an ignored SIGINT.
    let command = format!("stty cols 120 rows 40; env --default-signal=INT {command}");
    let session = format!(
        "({typing}) | TERM=xterm script --quiet --return --flush --command '{command}' log"
    );
    shell(
        folder.path(),
        &format!("mkdir tmp; TMPDIR=$PWD/tmp; export TMPDIR; {session} || echo code $?; ls tmp"),
    )
}

#[test]
fn a_terminal_gets_colour_and_progress_unless_it_asks_for_no_colour() {
    let run = "warpcall conformance ring/nop --seeds 500";
    let [coloured, plain] =
        ["-u NO_COLOR", "NO_COLOR=1"].map(|it| on_a_terminal("true", &format!("{it} {run}")));
    assert!(
        coloured.contains("\x1b[32mpass ") && coloured.contains("/1500 schedules"),
        "{coloured:?}"
    );
    assert!(
        !plain.contains("\x1b[3") && !plain.contains("\x1b[0m") && plain.contains("3 passed"),
        "{plain:?}"
    );
}

#[test]
fn ctrl_c_ends_a_run_with_its_report_and_no_folder_left() {
    let typing = r"until grep -qs '[1-9]/' log; do sleep 0.1; done; printf '\003'";
    let printed = on_a_terminal(typing, "warpcall conformance ring/nop/one --seeds 99999999");
    assert!(
        printed.contains("and then it was interrupted") && printed.ends_with("code 130\n"),
        "{printed}"
    );
}

#[test]
fn bash_completes_commands_options_and_values() {
    let script = r#"source <(warpcall completions bash)
        complete_last() {
            COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
            _warpcall warpcall "${@: -1}" "${@: -2:1}"
            echo "${COMPREPLY[*]}"
        }
        complete_last warpcall ex
        complete_last warpcall conformance --sha
        complete_last warpcall conformance --device c"#;
    assert_eq!(shell(".".as_ref(), script), "explore\n--shard\ncuda\n");
}
