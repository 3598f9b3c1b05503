//! A headless Chromium, driven through ChromeDriver. It can look up no host.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, Stdio};

use base64::Engine;

use crate::world::*;

pub const ENTER: &str = "\u{e007}";
pub const TAB: &str = "\u{e004}";
pub const RIGHT: &str = "\u{e014}";

pub struct Browser {
    driver: Child,
    session: String,
    _profile: tempfile::TempDir,
}

/// It picks a port that is free for IPv6, and exits if another test has that port for IPv4.
fn start_driver() -> Result<(Child, u16), String> {
    let mut driver = command("chromedriver");
    let driver = driver.arg("--port=0").stdout(Stdio::piped()).spawn();
    let mut driver = driver.expect("chromedriver is not installed");
    let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines();
    let port = lines.find_map(|line| {
        let (_, port) = line.as_ref().ok()?.split_once("successfully on port ")?;
        port.trim_end_matches('.').parse().ok()
    });
    match port {
        Some(port) => Ok((driver, port)),
        None => Err(format!("chromedriver ended with {:?}", driver.wait())),
    }
}

impl Browser {
    /// `DEOP_BROWSER` names another program than `chromium`.
    pub fn start() -> Self {
        let program = std::env::var("DEOP_BROWSER").unwrap_or("chromium".into());
        let found = run(
            command("sh").args(["-c", "command -v \"$0\"", &program]),
            "",
        );
        assert_eq!(found.code, 0, "{program} is not installed");
        let (driver, port) = eventually(start_driver);
        let profile = scratch();
        let mut flags = Vec::from(
            [
                "--headless",
                "--disable-gpu",
                "--disable-quic",
                "--no-first-run",
                "--disable-background-networking",
                "--disable-component-update",
                "--disable-sync",
                "--host-resolver-rules=MAP * ~NOTFOUND",
            ]
            .map(String::from),
        );
        flags.push(format!("--user-data-dir={}", profile.path().display()));
        // Chromium doesn't start as root with its sandbox.
        flags
            .extend((profile.path().metadata().unwrap().uid() == 0).then(|| "--no-sandbox".into()));
        let mut browser = Self {
            driver,
            session: format!("http://127.0.0.1:{port}/session"),
            _profile: profile,
        };
        let options = json!({"goog:chromeOptions": {"binary": found.out.trim(), "args": flags}, "goog:loggingPrefs": {"browser": "ALL"}});
        let session = browser.post("", json!({"capabilities": {"alwaysMatch": options}}));
        browser.session += &format!("/{}", text(&session["sessionId"]));
        browser
    }

    fn post(&self, path: &str, body: Value) -> Value {
        let request = http()
            .build()
            .unwrap()
            .post(format!("{}{path}", self.session));
        let response = request.json(&body).send().unwrap();
        let (status, mut reply) = (response.status(), response.json::<Value>().unwrap());
        assert!(status.is_success(), "{path}: {reply}");
        reply["value"].take()
    }

    fn devtools(&self, method: &str, parameters: Value) -> Value {
        self.post(
            "/goog/cdp/execute",
            json!({"cmd": method, "params": parameters}),
        )
    }

    pub fn open(&self, file: &Path, (width, height): (u32, u32), scheme: &str) {
        let screen = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500});
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        self.devtools("Emulation.setEmulatedMedia", json!({"features": features}));
        self.post("/url", json!({"url": "about:blank"}));
        self.post(
            "/url",
            json!({"url": url::Url::from_file_path(file).unwrap().as_str()}),
        );
    }

    pub fn value_of(&self, expression: &str) -> Value {
        self.post(
            "/execute/sync",
            json!({"script": format!("return {expression}"), "args": []}),
        )
    }

    /// The text of each element that the selector finds, and that is shown.
    pub fn texts(&self, selector: &str) -> Value {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        self.value_of(&format!(
            "{all}.filter(it => it.checkVisibility()).map(it => it.textContent)"
        ))
    }

    pub fn press(&self, keys: &str) {
        let strokes = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|it| json!({"type": it, "value": key})));
        let keyboard =
            json!({"type": "key", "id": "keyboard", "actions": Value::from_iter(strokes)});
        self.post("/actions", json!({"actions": [keyboard]}));
    }

    /// Errors of scripts, and whatever the page's policy has refused.
    pub fn console(&self) -> Value {
        self.post("/se/log", json!({"type": "browser"}))
    }

    pub fn screenshot(&self) -> Vec<u8> {
        let reply = self.devtools("Page.captureScreenshot", json!({}));
        base64::prelude::BASE64_STANDARD
            .decode(text(&reply["data"]))
            .unwrap()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        drop(http().build().unwrap().delete(&self.session).send());
        drop(self.driver.kill());
        drop(self.driver.wait());
    }
}
