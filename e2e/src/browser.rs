//! Headless Chromium, driven through ChromeDriver as a user would drive it.

use std::net::SocketAddr;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::net::{Request, reserve_port};
use crate::process::{Server, poll};
use crate::tools;

/// Far beyond what any step needs. It only ends a test that has already failed.
const PATIENCE: Duration = Duration::from_secs(120);

const FLAGS: [&str; 11] = [
    "--headless",
    "--hide-scrollbars",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    // With a pipe, the browser ends when its driver does.
    "--remote-debugging-pipe",
];

/// WebDriver's code for the key.
pub const ENTER: &str = "\u{e007}";
/// Likewise.
pub const TAB: &str = "\u{e004}";

/// One browser with a profile of its own.
pub struct Browser {
    address: SocketAddr,
    session: String,
    _driver: Server,
    _dir: TempDir,
}

/// The program that `variable` names, or else `name`, in `PATH`.
fn find(variable: &str, name: &str) -> Result<PathBuf> {
    let name = std::env::var(variable).unwrap_or_else(|_| name.to_owned());
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut candidates = std::env::split_paths(&path).map(|dir| dir.join(&name));
    let found = candidates.find(|it| it.is_file());
    found.with_context(|| format!("{name} is not in PATH: install it, or set {variable}"))
}

impl Browser {
    /// Its window is 1280 by 800, and its theme is light.
    pub fn start() -> Result<Self> {
        let (dir, port) = (tempfile::tempdir()?, reserve_port()?);
        let mut driver = Command::new(find("CHROMEDRIVER", "chromedriver")?);
        driver.arg(format!("--port={port}"));
        driver.envs(["HOME", "TMPDIR"].map(|name| (name, dir.path())));
        let mut driver = Server::start(&driver, &dir.path().join("chromedriver.log"))?;
        let address = SocketAddr::from(([127, 0, 0, 1], port));
        driver.wait_until(|| call(address, "GET", "/status", &Value::Null).map(drop))?;
        let mut flags = FLAGS.to_vec();
        // Chromium's sandbox does not start for root.
        flags.extend((dir.path().metadata()?.uid() == 0).then_some("--no-sandbox"));
        let wishes = json!({"capabilities": {"alwaysMatch": {
            "goog:chromeOptions": {"binary": find("CHROMIUM", "chromium")?, "args": flags},
            "goog:loggingPrefs": {"browser": "SEVERE"},
            "timeouts": {"script": PATIENCE.as_millis()},
        }}});
        let session = call(address, "POST", "/session", &wishes)?;
        let browser = Self {
            address,
            session: format!(
                "/session/{}",
                session["sessionId"].as_str().context("no session")?
            ),
            _driver: driver,
            _dir: dir,
        };
        browser.resize(1280, 800)?;
        browser.prefer("light")?;
        Ok(browser)
    }

    fn post(&self, path: &str, body: Value) -> Result<Value> {
        call(
            self.address,
            "POST",
            &format!("{}{path}", self.session),
            &body,
        )
    }

    fn devtools(&self, command: &str, params: Value) -> Result<Value> {
        self.post(
            "/goog/cdp/execute",
            json!({"cmd": command, "params": params}),
        )
    }

    /// Loads a URL, as from the address bar.
    pub fn open(&self, url: &str) -> Result<()> {
        self.post("/url", json!({"url": url})).map(drop)
    }

    /// Presses the back button.
    pub fn back(&self) -> Result<()> {
        self.post("/back", json!({})).map(drop)
    }

    /// Sets the size of the page, in CSS pixels.
    pub fn resize(&self, width: u32, height: u32) -> Result<()> {
        let metrics =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", metrics)
            .map(drop)
    }

    /// Sets the system's theme, `light` or `dark`.
    pub fn prefer(&self, theme: &str) -> Result<()> {
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": theme}]});
        self.devtools("Emulation.setEmulatedMedia", features)
            .map(drop)
    }

    /// The value of a JavaScript expression, or of the promise that it gives.
    pub fn evaluate(&self, expression: &str) -> Result<Value> {
        self.post(
            "/execute/sync",
            json!({"script": format!("return ({expression})"), "args": []}),
        )
    }

    /// Waits until a JavaScript expression is true.
    pub fn until(&self, expression: &str) -> Result<()> {
        let outcome = poll(PATIENCE, || {
            ensure!(
                self.evaluate(expression)? == true,
                "never true: {expression}"
            );
            Ok(())
        });
        outcome.with_context(|| self.text("body").unwrap_or_default())
    }

    /// What the user can read in the elements of a CSS selector, on one line.
    pub fn text(&self, selector: &str) -> Result<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let text = self.evaluate(&format!(
            "{all}.map(it => it.innerText ?? it.textContent).join(' ')"
        ))?;
        Ok(Vec::from_iter(text.as_str().unwrap_or_default().split_whitespace()).join(" "))
    }

    /// Waits until that text has `part`, and returns it.
    pub fn shows(&self, selector: &str, part: &str) -> Result<String> {
        let outcome = poll(PATIENCE, || {
            let text = self.text(selector)?;
            ensure!(
                text.contains(part),
                "{selector} never showed {part:?}: {text}"
            );
            Ok(text)
        });
        outcome.with_context(|| self.text("body").unwrap_or_default())
    }

    /// Clicks the link or the enabled button with this text, inside a CSS selector, once it is there.
    pub fn click(&self, within: &str, label: &str) -> Result<()> {
        let selector = format!(":is({within}) :is(a, button:not([aria-disabled]), option)");
        let find = format!(
            "[...document.querySelectorAll({})].find(it => (it.ariaLabel ?? it.textContent).trim().startsWith({}))",
            json!(selector),
            json!(label)
        );
        let outcome = poll(PATIENCE, || {
            let element = self.evaluate(&find)?;
            let id = element
                .as_object()
                .and_then(|it| it.values().next()?.as_str());
            let id = id.with_context(|| format!("{within} never had {label:?} to click"))?;
            self.post(&format!("/element/{id}/click"), json!({}))
                .map(drop)
        });
        outcome.with_context(|| self.text("body").unwrap_or_default())
    }

    /// Presses each key, wherever the focus is.
    pub fn press(&self, keys: &str) -> Result<()> {
        let strokes = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|it| json!({"type": it, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": Vec::from_iter(strokes)});
        self.post("/actions", json!({"actions": [keyboard]}))
            .map(drop)
    }

    /// What the window shows, as PNG.
    pub fn screenshot(&self) -> Result<Vec<u8>> {
        let shot = self.devtools("Page.captureScreenshot", json!({}))?;
        Ok(BASE64_STANDARD.decode(shot["data"].as_str().context("no screenshot")?)?)
    }

    /// The console's errors since the last call, which include what the content security policy refused.
    pub fn take_errors(&self) -> Result<Vec<String>> {
        let log = self.post("/se/log", json!({"type": "browser"}))?;
        Ok(log
            .as_array()
            .into_iter()
            .flatten()
            .map(|it| it["message"].to_string())
            .collect())
    }

    /// Fails on whatever axe-core finds, by this rule or else by all its default ones.
    pub fn check_accessibility(&self, rule: Option<&str>) -> Result<()> {
        if self.evaluate("'axe' in window")? != true {
            let axe = tools::project_root().join(".tools/axe/node_modules/axe-core/axe.min.js");
            let axe = std::fs::read_to_string(axe)
                .context("axe-core is not installed: run `make tools`")?;
            self.post("/execute/sync", json!({"script": axe, "args": []}))?;
        }
        let mut options = json!({"preload": false, "resultTypes": ["violations"]});
        if let Some(rule) = rule {
            options["runOnly"] = json!([rule]);
        }
        let tell =
            "rule => rule.nodes.map(it => `${rule.id} at ${it.target}: ${it.failureSummary}`)";
        let found = self.evaluate(&format!(
            "axe.run({options}).then(it => it.violations.flatMap({tell}))"
        ))?;
        ensure!(
            found == json!([]),
            "{} is not accessible: {found:#}",
            self.evaluate("location.href")?
        );
        Ok(())
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = call(self.address, "DELETE", &self.session, &Value::Null);
    }
}

fn call(driver: SocketAddr, method: &str, path: &str, body: &Value) -> Result<Value> {
    let body = if body.is_null() {
        String::new()
    } else {
        body.to_string()
    };
    let mut request = Request::new(method, path, body);
    request.headers.insert("host".into(), driver.to_string());
    let (status, text) = request.send_current(driver)?.read();
    let mut answer: Value = serde_json::from_str(&text)?;
    ensure!(
        status == 200,
        "{method} {path}: {}",
        answer["value"]["message"]
    );
    Ok(answer["value"].take())
}
