//! The commands that follow a fleet through a repository, as processes and with no cluster.
#![allow(clippy::unwrap_used)]

mod charts;
mod check;
mod diff;
mod explain;
mod faults;
mod layout;
mod portable;
mod references;
mod review;
mod schemas;
mod sources;
mod waits;

use std::process::{Command, Stdio};

use tempfile::TempDir;
use weir_e2e::{process, tools};

/// A Git repository with no commit.
struct Repo(TempDir);

struct Run {
    code: i32,
    out: String,
    err: String,
}

impl Repo {
    fn new(files: &[(&str, &str)]) -> Self {
        let repo = Self(tempfile::tempdir().unwrap());
        repo.git("init -q -b main");
        repo.write(files);
        repo
    }

    fn write(&self, files: &[(&str, &str)]) {
        for (path, content) in files {
            let path = self.0.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
    }

    fn git(&self, arguments: &str) {
        let mut git = tools::command("git").unwrap();
        git.current_dir(&self.0)
            .env("GIT_CONFIG_GLOBAL", "/dev/null");
        git.args(["-c", "maintenance.auto=false"]);
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]);
        process::run(git.args(arguments.split(' '))).unwrap();
    }

    fn commit(&self) {
        self.git("add -A");
        self.git("commit -qm Change");
    }

    fn command(&self, folder: &str, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_weir"));
        command
            .current_dir(self.0.path().join(folder))
            .args(arguments.split(' '));
        command.env("KUBECONFIG", self.0.path().join("no-cluster"));
        // Only the tests' own servers are reached, and with no login or cache of the user's.
        for proxy in ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"] {
            command.env(proxy, "http://127.0.0.1:1");
        }
        for exception in ["NO_PROXY", "no_proxy"] {
            command.env(exception, "127.0.0.1,localhost");
        }
        for folder in ["XDG_CACHE_HOME", "HELM_CONFIG_HOME", "DOCKER_CONFIG"] {
            command.env(folder, self.0.path().join(".git/home"));
        }
        command
    }

    fn weir_in(&self, folder: &str, arguments: &str) -> Run {
        let output = process::output(&mut self.command(folder, arguments), b"").unwrap();
        Run {
            code: output.status.code().unwrap(),
            out: String::from_utf8(output.stdout).unwrap(),
            err: String::from_utf8(output.stderr).unwrap(),
        }
    }

    fn weir(&self, arguments: &str) -> Run {
        self.weir_in("", arguments)
    }

    /// Each finding as `severity file:line rule`.
    fn findings(&self, arguments: &str) -> Vec<String> {
        let run = self.weir(&format!("check {arguments} -o json"));
        assert!(!run.out.is_empty(), "{}", run.err);
        let report: serde_json::Value = serde_json::from_str(&run.out).unwrap();
        assert_eq!(run.code, i32::from(report["summary"]["errors"] != 0));
        eprintln!("{}", run.out);
        let brief = |finding: &serde_json::Value| {
            let [severity, file, rule] =
                ["severity", "file", "rule"].map(|key| finding[key].as_str().unwrap_or("-"));
            format!(
                "{severity} {file}:{} {rule}",
                finding["line"].as_u64().unwrap_or(0)
            )
        };
        report["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(brief)
            .collect()
    }
}

impl Run {
    #[track_caller]
    fn says(&self, parts: &[&str]) {
        let all = format!("{}{}", self.out, self.err);
        for part in parts {
            assert!(all.contains(part), "no `{part}` in:\n{all}");
        }
    }
}

/// Ten lines, which build the folder of its own name. `spec` follows on the eleventh.
fn kustomization(name: &str, spec: &str) -> String {
    format!(
        "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata:\n  name: {name}\n  namespace: flux-system\n\
         spec:\n  interval: 1h\n  prune: true\n  sourceRef: {{kind: GitRepository, name: flux-system}}\n  path: ./{name}\n{spec}"
    )
}

/// Its data is on the fourth line.
fn config_map(name: &str, data: &str) -> String {
    format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}, namespace: flux-system}}\ndata: {{{data}}}\n"
    )
}

const DEPLOYMENT: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
spec:
  replicas: 1
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: app
        image: web:1
        args:
        - serve
        resources:
          limits: {cpu: 0.5, memory: 1Gi}
";

#[test]
fn colour_and_progress_are_for_terminals_alone() {
    let repo = Repo::new(&[("cluster/a.yaml", &kustomization("absent", ""))]);
    let on_terminal = |no_color: &str| {
        let mut python = Command::new("python3");
        python.args([
            "-c",
            "import pty, sys; pty.spawn(sys.argv[1:])",
            env!("CARGO_BIN_EXE_weir"),
            "check",
            "cluster",
        ]);
        process::run(
            python
                .current_dir(&repo.0)
                .env("TERM", "xterm")
                .env("NO_COLOR", no_color),
        )
        .unwrap()
    };
    const RED: &str = "\x1b[31m";
    let screen = on_terminal("");
    assert!(
        screen.contains(RED) && screen.contains("Building"),
        "{screen:?}"
    );
    assert!(!on_terminal("1").contains(RED));
    let piped = repo.weir("check cluster");
    assert!(!piped.out.contains('\x1b') && piped.err.is_empty());
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_exit_status() {
    let repo = Repo::new(&[
        ("cluster/a.yaml", &kustomization("a", "")),
        ("a/web.yaml", DEPLOYMENT),
    ]);
    repo.commit();
    repo.write(&[("cluster/b.yaml", &config_map("b", ""))]);
    for (arguments, code) in [
        ("check cluster", 0),
        ("explain deploy/web -C cluster", 0),
        ("diff cluster --base HEAD", 1),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = repo
            .command("", arguments)
            .stdout(writer)
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        assert_eq!(
            (output.status.code(), &output.stderr[..]),
            (Some(code), &b""[..]),
            "{arguments}"
        );
    }
}

#[test]
fn help_has_examples() {
    let repo = Repo::new(&[]);
    for command in ["check", "diff", "explain", "render", "status"] {
        repo.weir(&format!("{command} --help"))
            .says(&[&format!("Examples:\n  weir {command}")]);
    }
}
