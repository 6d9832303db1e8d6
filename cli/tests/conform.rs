//! `tenantwall conform`, on doubles that are right, wrong and broken.
#![cfg(test)]

use std::process::Command;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// The exit status, and all that was printed.
fn conform(arguments: &[&str]) -> (Option<i32>, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tenantwall"));
    let output = command.arg("conform").args(arguments).current_dir(ROOT).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn fails(script: &str, message: &str) {
    let (status, printed) = conform(&["--timeout", "2", "--cases", "20", "--", "sh", "-c", script]);
    assert!(status == Some(1) && printed.contains(message), "{status:?}: {printed}");
}

/// Answers rightly where the tree is `{}`, and otherwise refuses.
const MODEST: &str = r#"
    require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
        const { rows, where } = JSON.parse(line);
        console.log(JSON.stringify(Object.keys(where).length ? { refuse: true } : { matches: [...rows.keys()] }));
    })"#;

#[test]
fn refusals_are_only_counted_and_the_seed_decides_the_cases() {
    let run = |seed| conform(&["--seed", seed, "--cases", "500", "--", "node", "--eval", MODEST]);
    let (status, printed) = run("1");
    assert!(status == Some(0) && printed.starts_with("no drift: "), "{printed}");
    let counts = |printed: &str| printed.split('(').next().unwrap().to_owned();
    assert_eq!(run("1").1, printed);
    assert_ne!(counts(&run("2").1), counts(&printed));
}

#[test]
fn the_example_drifts_as_the_manual_shows() {
    let (status, printed) = conform(&["--", "node", "fidelity/examples/node/double.ts"]);
    assert_eq!(status, Some(1));
    let shown = format!("$ tenantwall conform -- node fidelity/examples/node/double.ts\n{printed}```");
    assert!(std::fs::read_to_string(format!("{ROOT}/docs/fidelity.md")).unwrap().contains(&shown), "{printed}");
}

#[test]
fn a_stub_that_matches_nothing_is_shown_one_row() {
    fails(r#"while read -r _; do echo '{"matches": []}'; done"#, r#""rows":[{"name":"a"}],"where":{}}"#);
}

#[test]
fn refusing_everything_fails() {
    fails(r#"while read -r _; do echo '{"refuse": true}'; done"#, "refused every case");
}

#[test]
fn a_double_that_hangs_is_stopped() {
    fails("exec sleep 600", "gave no answer in 2 s");
}

#[test]
fn a_double_that_dies_is_reported_with_its_own_words() {
    fails("read -r _; echo 'no such module' >&2; exit 3", "no such module\nerror: the double ended (exit status: 3)");
    fails("exec sleep 600 >&-", "closed its output");
}

#[test]
fn nonsense_is_quoted() {
    fails("echo 'listening on 3000'; read -r _", r#"printed "listening on 3000", which is no answer"#);
    fails(r#"echo '{"matches": [-1]}'"#, "which is no answer");
    fails(r#"echo '{"matches": [0], "refuse": true}'"#, "which is no answer");
    fails(r#"echo '{"refuse": false}'"#, "which is no answer");
    fails(r#"echo '{"matches": [2]}'"#, "matched row 2 of 2");
    fails(r"printf '\377\n'", "which is no answer");
    fails("exec cat /dev/zero", "which is no answer");
}

#[test]
fn a_double_that_dies_while_its_drift_is_shrunk_is_still_shown_the_drift() {
    let known = tenantwall_fidelity::conform::known_drifts().count();
    fails(
        &format!(r#"for _ in $(seq {known}); do read -r _; echo '{{"matches": []}}'; done"#),
        "the databases match [0]",
    );
}

#[test]
fn a_command_that_cannot_start_is_status_2() {
    let (status, printed) = conform(&["--", "./no-such-double"]);
    assert!(status == Some(2) && printed.contains("cannot start `./no-such-double`"), "{printed}");
    assert_eq!(conform(&[]).0, Some(2));
}
