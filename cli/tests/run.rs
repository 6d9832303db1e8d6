//! `tenantwall run`, as a process.
#![cfg(test)]

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::channel;
use std::time::Duration;

use tempfile::TempDir;

const DEMO: &str = "run --policy demo/policy.toml --schema demo/schema.sql";
const COUNT: &str = r#"{"scope": {"tenant": "acme"}, "op": "count", "table": "tasks"}"#;
const INSERT: &str = r#"{"scope": {"tenant": "acme"}, "op": "insert", "table": "tasks", "rows": [{"title": "Ship"}]}"#;

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn start(arguments: &str) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tenantwall"));
    command.args(arguments.split_whitespace()).current_dir(repository());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// The exit status, the standard output and the standard error.
fn finish(child: Child) -> (i32, String, String) {
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

fn run(arguments: &str, input: impl AsRef<[u8]>) -> (i32, String, String) {
    let mut child = start(arguments);
    child.stdin.take().unwrap().write_all(input.as_ref()).unwrap();
    finish(child)
}

#[test]
fn a_line_that_is_not_json_fails_alone() {
    let (status, output, errors) = run(DEMO, [b"{\"op\": \n\xff\xfe\n", COUNT.as_bytes()].concat());
    let replies: Vec<_> = output.lines().collect();
    assert!(
        replies[..2].iter().all(|reply| reply.starts_with(r#"{"error":{"code":"INVALID_REQUEST","message":"not JSON"#))
    );
    assert_eq!((status, &replies[2..], errors.as_str()), (1, &[r#"{"count":0}"#][..], ""));
}

#[test]
fn files_saved_on_windows_are_read() {
    let folder = TempDir::new().unwrap();
    let [policy, schema, requests] = ["policy.toml", "schema.sql", "requests.jsonl"].map(|name| {
        let text = fs::read_to_string(repository().join("demo").join(name)).unwrap();
        fs::write(folder.path().join(name), format!("\u{feff}{}", text.replace('\n', "\r\n\r\n"))).unwrap();
        folder.path().join(name).display().to_string()
    });
    let plain = run(&format!("{DEMO} demo/requests.jsonl"), "");
    assert_eq!((plain.0, plain.1.lines().count()), (0, 8));
    assert_eq!(run(&format!("run --policy {policy} --schema {schema} {requests}"), ""), plain);
}

#[test]
fn each_reply_comes_before_the_next_request() {
    let mut child = start(DEMO);
    let (mut input, output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
    let (sender, replies) = channel();
    std::thread::spawn(move || output.lines().try_for_each(|line| sender.send(line.unwrap())));
    // The first half of a line must not hold back the reply to the one before.
    for piece in [format!("{COUNT}\n"), format!("{COUNT}\n\n{}", &COUNT[..9]), format!("{}\n", &COUNT[9..])] {
        input.write_all(piece.as_bytes()).unwrap();
        assert_eq!(replies.recv_timeout(Duration::from_secs(60)).unwrap(), r#"{"count":0}"#);
    }
    drop(input);
    assert_eq!(finish(child).0, 0);
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let mut child = start(DEMO);
    drop(child.stdout.take());
    let mut input = child.stdin.take().unwrap();
    while writeln!(input, "{COUNT}").is_ok() {}
    assert_eq!(finish(child), (0, String::new(), String::new()));
}

#[test]
fn a_file_keeps_what_was_committed_and_gives_its_own_schema() {
    let folder = TempDir::new().unwrap();
    let db = format!("--db sqlite:{}", folder.path().join("app.db").display());
    let (status, _, errors) = run(&format!("{DEMO} {db}"), format!("{INSERT}\n{{\"op\": \"begin\"}}\n{INSERT}"));
    assert!(status == 1 && errors.contains("rolled back"), "{status}: {errors}");
    assert_eq!(
        run(&format!("run --policy demo/policy.toml {db}"), COUNT),
        (0, "{\"count\":1}\n".into(), String::new())
    );
}

#[test]
fn a_run_that_cannot_start_says_why_and_exits_with_2() {
    let folder = TempDir::new().unwrap();
    let scratch = folder.path().display();
    fs::write(folder.path().join("typo.toml"), "tenant_column = 'org_id'\n[tables]\ntaks = 'isolated'").unwrap();
    fs::write(folder.path().join("view.sql"), "\nCREATE VIEW v AS SELECT 1").unwrap();
    for (arguments, words) in [
        ("run".into(), &["--policy"][..]),
        ("run --policy missing.toml".into(), &["cannot read missing.toml"]),
        ("run --policy demo/policy.toml".into(), &["--schema"]),
        (format!("{DEMO} missing.jsonl"), &["cannot read missing.jsonl"]),
        (format!("{DEMO} --db mysql://app:hunter2@localhost/app"), &["sqlite:PATH"]),
        (format!("{DEMO} postgres://app:hunter2@localhost/app"), &["--db"]),
        (format!("run --policy demo/policy.toml --db sqlite:{scratch}/new.db"), &["no SQLite file"]),
        (format!("run --policy demo/policy.toml --schema {scratch}/view.sql"), &["view.sql: line 2", "CREATE VIEW"]),
        (
            format!("run --policy {scratch}/typo.toml --schema demo/schema.sql"),
            &["typo.toml:3", "did you mean `tasks`?"],
        ),
    ] {
        let (status, output, errors) = run(&arguments, "");
        assert_eq!((status, output.as_str()), (2, ""), "{arguments}");
        assert!(words.iter().all(|word| errors.contains(word)) && !errors.contains("hunter2"), "{arguments}: {errors}");
    }
}

#[test]
fn verbose_logs_the_system_scope() {
    let (_, _, log) = run(&format!("{DEMO} -v"), r#"{"scope": {"system": "audit"}, "op": "count", "table": "tasks"}"#);
    assert!(log.contains(r#"reason="audit""#), "{log}");
}

#[test]
fn help_has_examples() {
    let (status, help, _) = run("run --help", "");
    assert!(status == 0 && help.contains("Examples:") && help.contains("tenantwall run --db"), "{help}");
}

/// In a `console` block of the docs, each command that runs `tenantwall run` prints the lines below it.
#[test]
fn the_commands_in_the_docs_print_what_the_docs_show() {
    let docs = fs::read_dir(repository().join("docs")).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut checked = 0;
    for page in docs.chain([repository().join("README.md")]) {
        let text = fs::read_to_string(&page).unwrap();
        let blocks = text.split("```console").skip(1).filter_map(|rest| Some(rest.split_once("```")?.0));
        for example in blocks.flat_map(|block| block.split("\n$ ").skip(1)) {
            let example = example.replace("|\n", "| ").replace("\\\n", "");
            let (command, shown) = example.split_once('\n').unwrap_or((&example, ""));
            let command = command.replace("cargo run -q --", "tenantwall");
            if !command.contains("tenantwall run") {
                continue;
            }
            let script = format!("tenantwall() {{ \"$0\" \"$@\" 2>&1; }}; {command}");
            let mut shell = Command::new("sh");
            let output =
                shell.args(["-c", &script, env!("CARGO_BIN_EXE_tenantwall")]).current_dir(repository()).output();
            assert_eq!(String::from_utf8(output.unwrap().stdout).unwrap().trim(), shown.trim(), "{}", page.display());
            checked += 1;
        }
    }
    assert!(checked > 0);
}
