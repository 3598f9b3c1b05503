use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::{API_VERSION, Output, command, http, items, run, scratch, text, until, write};

pub const CRDS: &str = "charts/deop/files/crds";

/// etcd and kube-apiserver. They end when the last clone is dropped, or the process does.
#[derive(Clone)]
pub struct Cluster {
    pub url: String,
    pub kubeconfig: PathBuf,
    script: Arc<Mutex<Script>>,
    folder: Arc<tempfile::TempDir>,
    http: reqwest::blocking::Client,
    token: String,
}

struct Script {
    child: Child,
    lines: BufReader<ChildStdout>,
}

impl Cluster {
    pub fn start() -> Self {
        let folder = scratch();
        let mut start = command("scripts/control-plane.sh");
        let mut child = start
            .envs(std::env::vars().filter(|(name, _)| name == "FOR_BENCHMARK"))
            .arg(folder.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap());
        assert!(
            lines.read_line(&mut String::new()).unwrap() > 0,
            "the control plane did not start"
        );
        let read = |name: &str| std::fs::read_to_string(folder.path().join(name)).unwrap();
        let authority = reqwest::Certificate::from_pem(read("ca.crt").as_bytes()).unwrap();
        Self {
            url: read("kubeconfig")
                .split('"')
                .find(|part| part.starts_with("https://"))
                .unwrap()
                .into(),
            kubeconfig: folder.path().join("kubeconfig"),
            http: http().tls_certs_only([authority]).build().unwrap(),
            token: read("token").trim().into(),
            script: Arc::new(Script { child, lines }.into()),
            folder: folder.into(),
        }
    }

    pub fn with_crds() -> Self {
        let cluster = Self::start();
        cluster.apply_crds_from(CRDS);
        cluster
    }

    /// Applies the CRDs with these plural names, whatever the cluster has of them.
    pub fn apply_crds(&self, plurals: &[&str]) {
        let files = plurals.iter().map(|plural| format!("{CRDS}/{plural}.yaml"));
        self.apply_crds_from(&Vec::from_iter(files).join(","));
    }

    pub fn apply_crds_from(&self, paths: &str) {
        let files = format!("--filename={paths}");
        let apply = [
            "apply",
            "--server-side",
            "--force-conflicts",
            "--validate=false",
            &files,
        ];
        self.kubectl(&apply, "").expect(0);
        self.await_crds();
    }

    /// For a few seconds after a CRD is established, the API server still delays each create.
    pub fn await_crds(&self) {
        let crds = self.crds();
        for crd in &crds {
            let plural = text(&crd["spec"]["names"]["plural"]);
            let path = format!("/apis/{API_VERSION}/{plural}");
            until(&path, || self.call("GET", &path, &Value::Null).0 == 200);
        }
        // kubectl finds kinds through discovery, which follows a moment later.
        let list = [
            "api-resources",
            "--api-group=discoveryengine.deop.dev",
            "-o",
            "name",
        ];
        until("discovery to list the CRDs", || {
            self.kubectl(&list, "").out.lines().count() == crds.len()
        });
    }

    pub fn crds(&self) -> Vec<Value> {
        let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
        items(&self.call("GET", path, &Value::Null).1["items"]).to_vec()
    }

    pub fn restart_api_server(&self) {
        let Script { child, lines } = &mut *self.script.lock().unwrap();
        writeln!(child.stdin.as_ref().unwrap(), "restart").unwrap();
        assert!(
            lines.read_line(&mut String::new()).unwrap() > 0,
            "the API server did not come back"
        );
        self.await_crds();
    }

    /// A kubeconfig with another address or another token.
    pub fn kubeconfig_with(&self, url: Option<&str>, token: Option<&str>) -> PathBuf {
        let config = std::fs::read_to_string(&self.kubeconfig).unwrap();
        let config = config
            .replace(&self.url, url.unwrap_or(&self.url))
            .replace(&self.token, token.unwrap_or(&self.token));
        write(
            self.folder.path(),
            &format!("kubeconfig-{}", fastrand::u64(..)),
            config,
        )
    }

    pub fn tool(&self, program: &str) -> Command {
        let mut tool = command(program);
        tool.env("KUBECONFIG", &self.kubeconfig)
            .env("KUBECACHEDIR", self.folder.path().join("cache"));
        tool
    }

    pub fn kubectl(&self, args: &[&str], input: &str) -> Output {
        run(self.tool("kubectl").args(args), input)
    }

    /// APPLY is a server-side apply, PATCH a merge patch, and JSONPATCH a JSON patch.
    pub fn call(&self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        let (method, content_type) = match method {
            "APPLY" => ("PATCH", "application/apply-patch+yaml"),
            "PATCH" => ("PATCH", "application/merge-patch+json"),
            "JSONPATCH" => ("PATCH", "application/json-patch+json"),
            other => (other, "application/json"),
        };
        let request = self
            .http
            .request(method.parse().unwrap(), format!("{}{path}", self.url))
            .bearer_auth(&self.token);
        let request = if body.is_null() {
            request
        } else {
            request
                .header("content-type", content_type)
                .body(body.to_string())
        };
        let response = request.send().unwrap();
        (
            response.status().as_u16(),
            response.json().unwrap_or_default(),
        )
    }

    /// A streamed reply, such as a watch, line by line.
    pub fn lines(&self, path: &str) -> impl Iterator<Item = String> + Send + use<> {
        let request = self
            .http
            .get(format!("{}{path}", self.url))
            .bearer_auth(&self.token)
            .timeout(std::time::Duration::from_secs(3600));
        BufReader::new(request.send().unwrap())
            .lines()
            .map_while(Result::ok)
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        // Waiting closes the script's input, which is its signal to end.
        drop(self.child.wait());
    }
}
