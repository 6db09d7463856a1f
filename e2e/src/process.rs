//! Child processes: commands that run to their end, and servers that end with their owner.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

/// Runs `command` with `input` on its standard input, whatever its exit status.
pub fn output(command: &mut Command, input: &[u8]) -> Result<Output> {
    let mut stdin = tempfile::tempfile()?;
    stdin.write_all(input)?;
    std::io::Seek::rewind(&mut stdin)?;
    let output = command.stdin(stdin).output();
    output.with_context(|| format!("cannot run {command:?}"))
}

/// Runs `command` and returns its standard output, or its standard error as the failure.
pub fn run(command: &mut Command) -> Result<String> {
    run_with_input(command, b"")
}

/// Like [`run`], with `input` on standard input.
pub fn run_with_input(command: &mut Command, input: &[u8]) -> Result<String> {
    let output = output(command, input)?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed: {stderr}");
    Ok(String::from_utf8(output.stdout)?)
}

/// Calls `attempt` until it succeeds, or returns its last error after `limit`.
pub fn retry<T>(limit: Duration, attempt: impl FnMut() -> Result<T>) -> Result<T> {
    // An attempt is often a whole kubectl, which would take the CPU from what is awaited.
    let pause = |waited| Duration::from_secs(1).min(Duration::from_millis(100) + waited / 2);
    repeat(limit, pause, attempt)
}

/// Like [`retry`] with shorter pauses, for an attempt that costs no more than a request.
pub fn poll<T>(limit: Duration, attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let pause = |waited| Duration::from_millis(250).min(Duration::from_millis(10) + waited / 32);
    repeat(limit, pause, attempt)
}

fn repeat<T>(
    limit: Duration,
    pause_after: impl Fn(Duration) -> Duration,
    mut attempt: impl FnMut() -> Result<T>,
) -> Result<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(_) if start.elapsed() < limit => std::thread::sleep(pause_after(start.elapsed())),
            result => return result,
        }
    }
}

/// A server that is killed when this value is dropped.
#[derive(Debug)]
pub struct Server {
    child: Child,
    id: u32,
    // Closing this pipe, by a drop or by the death of this process, stops the server.
    lifeline: Option<std::process::ChildStdin>,
    log: PathBuf,
}

impl Server {
    /// Starts `command`, appending its output to the file `log`.
    ///
    /// A shell stands between, because a server held in a static is never dropped and a killed
    /// test runs no destructor.
    pub fn start(command: &Command, log: &Path) -> Result<Self> {
        const SUPERVISE: &str = r#"exec 3<&0; "$@" 3<&- >&2 & server=$!; echo $server
            (read -r signal <&3; kill -s "${signal:-KILL}" $server) 2>/dev/null & watcher=$!
            wait $server; status=$?; kill $watcher 2>/dev/null; exit $status"#;
        let file = File::options().create(true).append(true).open(log)?;
        let mut shell = Command::new("sh");
        shell.args(["-c", SUPERVISE, "sh"]);
        shell.arg(command.get_program()).args(command.get_args());
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => shell.env(name, value),
                None => shell.env_remove(name),
            };
        }
        if let Some(dir) = command.get_current_dir() {
            shell.current_dir(dir);
        }
        shell.stdin(Stdio::piped()).process_group(0);
        shell.stdout(Stdio::piped()).stderr(file);
        let mut child = shell.spawn().context("cannot start sh")?;
        let mut id = String::new();
        BufReader::new(child.stdout.take().context("sh has no output")?).read_line(&mut id)?;
        Ok(Self {
            id: id.trim().parse().context("sh gave no process id")?,
            lifeline: child.stdin.take(),
            child,
            log: log.to_owned(),
        })
    }

    /// The process id of the server itself, not of the shell.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// Waits until `probe` succeeds, and fails with the log if the server exits first.
    pub fn wait_until(&mut self, mut probe: impl FnMut() -> Result<()>) -> Result<()> {
        let outcome = poll(Duration::from_secs(120), || {
            match self.child.try_wait()? {
                Some(status) => Ok(Some(status)),
                None => probe().map(|()| None),
            }
        });
        match outcome {
            Ok(None) => Ok(()),
            Ok(Some(status)) => bail!("the server ended ({status}):\n{}", self.log()),
            Err(error) => Err(error.context(self.log())),
        }
    }

    /// Sends SIGTERM and waits for the exit status.
    pub fn terminate(mut self) -> Result<std::process::ExitStatus> {
        if let Some(lifeline) = &mut self.lifeline {
            lifeline.write_all(b"TERM\n")?;
        }
        Ok(self.child.wait()?)
    }

    /// All that the server has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.lifeline = None;
        let _ = self.child.wait();
    }
}
