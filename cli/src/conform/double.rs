//! The double's process. Threads do its I/O, so that one which neither reads nor writes cannot hang the judge.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

use tenantwall::matcher::excerpt;
use tenantwall_fidelity::conform::{Answer, Sample};

use crate::Failure;

/// Far more than any answer needs. A longer line is cut here, and so reads as nonsense.
const LINE_BYTES: u64 = 1 << 16;
/// How long a double has to exit once its input or its output has ended.
const GRACE: Duration = Duration::from_millis(500);

pub struct Double {
    process: Child,
    /// Dropping it ends the double's input.
    cases: Option<Sender<String>>,
    answers: Receiver<Vec<u8>>,
    timeout: Duration,
}

impl Double {
    pub fn start(command: &[OsString], timeout: Duration) -> Result<Self, Failure> {
        let (program, arguments) = command.split_first().ok_or("there is no command after `--`")?;
        let process = Command::new(program).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut process = process.map_err(|cause| format!("cannot start `{}`: {cause}", program.display()))?;
        let (mut input, output) = process.stdin.take().zip(process.stdout.take()).ok_or("the double has no pipes")?;

        let ((cases, unsent), (read, answers)) = (channel::<String>(), sync_channel(0));
        thread::spawn(move || unsent.iter().try_for_each(|case| input.write_all(case.as_bytes())));
        thread::spawn(move || {
            let mut output = BufReader::new(output);
            let lines = std::iter::from_fn(|| {
                let mut line = Vec::new();
                matches!(output.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line), Ok(1..)).then_some(line)
            });
            lines.map(|line| read.send(line)).all(|sent| sent.is_ok())
        });
        Ok(Self { process, cases: Some(cases), answers, timeout })
    }

    pub fn ask(&mut self, sample: &Sample) -> Result<Answer, String> {
        // A double that has stopped reading shows in what it answers.
        let _ = self.cases.as_ref().map(|cases| cases.send(format!("{sample}\n")));
        let (what, help) = match self.answers.recv_timeout(self.timeout) {
            Ok(line) => match Answer::parse(&line) {
                Some(Answer::Matches(ref rows))
                    if let Some(row) = rows.iter().find(|row| **row >= sample.rows.len()) =>
                {
                    (
                        format!("matched row {row} of {}", sample.rows.len()),
                        "`matches` holds indexes into `rows`, from 0",
                    )
                }
                Some(answer) => return Ok(answer),
                None => (
                    format!("printed {:?}, which is no answer", excerpt(String::from_utf8_lossy(line.trim_ascii()))),
                    r#"print only {"matches": […]} or {"refuse": true}, and log to standard error"#,
                ),
            },
            Err(RecvTimeoutError::Timeout) => (
                format!("gave no answer in {} s", self.timeout.as_secs()),
                "flush each line without waiting for the input to end, or raise `--timeout`",
            ),
            Err(RecvTimeoutError::Disconnected) => (
                self.exit_status().map_or("closed its output".into(), |status| format!("ended ({status})")),
                r#"answer every line, with {"refuse": true} if its tree is not supported"#,
            ),
        };
        Err(format!("the double {what}\n  on {sample}\nhelp: {help}"))
    }

    fn exit_status(&mut self) -> Option<std::process::ExitStatus> {
        let deadline = Instant::now() + GRACE;
        loop {
            match self.process.try_wait() {
                Ok(None) if Instant::now() < deadline => thread::sleep(GRACE / 100),
                status => return status.ok()?,
            }
        }
    }
}

impl Drop for Double {
    fn drop(&mut self) {
        self.cases = None;
        if self.exit_status().is_none() {
            // It may have exited since, which is as good.
            let _ = self.process.kill().and_then(|()| self.process.wait());
        }
    }
}
