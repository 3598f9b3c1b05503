//! A project, real or emulated, and plain HTTP calls to it.

use std::collections::HashMap;

use crate::world::*;

pub struct Service {
    http: reqwest::blocking::Client,
    /// With `{host}` in it.
    endpoint: String,
    token: String,
    pub project: String,
    /// What this run made, to be deleted in reverse order whatever happens.
    pub made: Vec<String>,
    pub suffix: String,
    /// The `DEOP_CONTRACT_` variables, without that prefix.
    pub options: HashMap<String, String>,
}

impl Service {
    fn new(http: reqwest::blocking::Client, endpoint: &str, token: &str, project: &str) -> Self {
        Self {
            http,
            endpoint: endpoint.into(),
            token: token.into(),
            project: project.into(),
            made: Vec::new(),
            options: HashMap::new(),
            suffix: format!("deop-contract-{:08x}", fastrand::u32(..)),
        }
    }

    pub fn emulated(emulator: &Emulator) -> Self {
        let http = http().build().unwrap();
        Self::new(http, &emulator.endpoint(), "some-token", "acme")
    }

    /// The real project that the environment names, if it does.
    pub fn real() -> Option<Self> {
        let own =
            |(name, value): (String, _)| Some((name.strip_prefix("DEOP_CONTRACT_")?.into(), value));
        let options: HashMap<String, String> = std::env::vars().filter_map(own).collect();
        let project = options.get("PROJECT")?;
        let file = options.get("TOKEN_FILE");
        let token = std::fs::read_to_string(file.expect("DEOP_CONTRACT_TOKEN_FILE is needed too"));
        let http = reqwest::blocking::Client::new();
        let mut service = Self::new(http, "https://{host}", token.unwrap().trim(), project);
        service.options = options;
        Some(service)
    }

    pub fn option(&self, name: &str) -> Option<String> {
        self.options.get(name).cloned()
    }

    pub fn send(
        &self,
        host: &str,
        method: &str,
        path: &str,
        body: &Value,
    ) -> reqwest::Result<(u16, Value)> {
        let version = if host.starts_with("pubsub.") || path.contains("/a2a/") {
            "v1"
        } else {
            "v1alpha"
        };
        let url = format!("{}/{version}/{path}", self.endpoint.replace("{host}", host));
        let request = self
            .http
            .request(method.parse().unwrap(), url)
            .bearer_auth(&self.token)
            .header("x-goog-user-project", &self.project);
        let response = if body.is_null() {
            request
        } else {
            request.json(body)
        }
        .send()?;
        Ok((
            response.status().as_u16(),
            response.json().unwrap_or_default(),
        ))
    }

    pub fn call(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        self.send(&host_of(path), method, path, &body).unwrap()
    }

    pub fn get(&self, name: &str) -> Value {
        self.call("GET", name, Value::Null).1
    }

    pub fn patch(&self, name: &str, mask: &str, body: Value) -> bool {
        self.call("PATCH", &format!("{name}?updateMask={mask}"), body)
            .0
            == 200
    }

    /// Returns the new name and Google's reply, once the resource can be read.
    pub fn create(
        &mut self,
        parent: &str,
        collection: &str,
        id: &str,
        body: Value,
    ) -> Result<(String, Value), Value> {
        let (name, parameter) = (
            format!("{parent}/{collection}/{id}"),
            format!("{}Id", collection.trim_end_matches('s')),
        );
        self.made.push(name.clone());
        let (code, reply) = self.call(
            "POST",
            &format!("{parent}/{collection}?{parameter}={id}"),
            with(json!({"displayName": id}), body),
        );
        if code != 200 {
            return Err(reply);
        }
        eventually(|| {
            Some(self.get(&name))
                .filter(|found| found["name"].is_string())
                .ok_or_else(|| format!("{name} never showed"))
        });
        Ok((name, reply))
    }
}

fn host_of(name: &str) -> String {
    match name.split(['/', ':']).nth(3) {
        None | Some("global") => "discoveryengine.googleapis.com".into(),
        Some(location) => format!("{location}-discoveryengine.googleapis.com"),
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        for name in self.made.iter().rev() {
            if !self
                .send(&host_of(name), "DELETE", name, &Value::Null)
                .is_ok_and(|(code, _)| matches!(code, 200 | 404))
            {
                eprintln!("Check that this is gone: {name}");
            }
        }
    }
}
