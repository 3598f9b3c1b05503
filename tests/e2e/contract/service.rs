//! A project, real or emulated, and plain HTTP calls to it.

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
    /// A trial licence can never be deleted, so on Google one is made only with `DEOP_CONTRACT_TRIAL`.
    pub may_start_a_trial: bool,
}

impl Service {
    pub fn new(
        http: reqwest::blocking::Client,
        endpoint: String,
        token: String,
        project: String,
    ) -> Self {
        Self {
            http,
            endpoint,
            token,
            project,
            made: Vec::new(),
            may_start_a_trial: true,
            suffix: format!("deop-contract-{:08x}", fastrand::u32(..)),
        }
    }

    /// The real project that the environment names, if it does.
    pub fn real() -> Option<Self> {
        let project = std::env::var("DEOP_CONTRACT_PROJECT").ok()?;
        let file = std::env::var("DEOP_CONTRACT_TOKEN_FILE");
        let token = std::fs::read_to_string(file.expect("DEOP_CONTRACT_TOKEN_FILE is needed too"));
        let (http, endpoint) = (reqwest::blocking::Client::new(), "https://{host}".into());
        Some(Self::new(
            http,
            endpoint,
            token.unwrap().trim().into(),
            project,
        ))
    }

    pub fn send(
        &self,
        host: &str,
        method: &str,
        path: &str,
        body: &Value,
    ) -> reqwest::Result<(u16, Value)> {
        let url = format!("{}/v1alpha/{path}", self.endpoint.replace("{host}", host));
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
        self.send("discoveryengine.googleapis.com", method, path, &body)
            .unwrap()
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

impl Drop for Service {
    fn drop(&mut self) {
        for name in self.made.iter().rev() {
            if !self
                .send(
                    "discoveryengine.googleapis.com",
                    "DELETE",
                    name,
                    &Value::Null,
                )
                .is_ok_and(|(code, _)| matches!(code, 200 | 404))
            {
                eprintln!("Check that this is gone: {name}");
            }
        }
    }
}
