//! The TARGET argument: an object in the cluster, or a full resource name.

use kube::Api;

use super::Failure;
use super::options::{self, Kube};
use crate::google::Client;
use crate::google::answers::Target;
use crate::model::api::Object;
use crate::model::kinds;
use crate::model::resource::{Answers, Kind, Request, ResourceName, Service};

#[derive(clap::Args)]
pub struct TargetArgs {
    /// KIND/NAME in the cluster, such as assistant/helpdesk; or the resource name of an assistant, engine or serving
    /// config
    target: String,
    /// The object's namespace. The default is the context's
    #[arg(short, long, value_name = "NAME", value_parser = options::namespace)]
    namespace: Option<String>,
    #[command(flatten)]
    kube: Kube,
}

impl TargetArgs {
    /// The resource name that was given, or the object's. This makes no call to Google.
    pub async fn name(&self) -> Result<ResourceName, Failure> {
        match self.is_resource_name() {
            true => Ok(self.target.parse()?),
            false => Ok(self.object().await?.name),
        }
    }

    pub async fn resolve(&self, google: &Client) -> Result<Target, Failure> {
        if !self.is_resource_name() {
            return self.object().await;
        }
        let name = self.name().await?;
        let serves_here = |answers| matches!(answers, Some(Answers::Serve { config, predefined_agent: false }) if config == name.id());
        let predefined_agent = match name.collection() {
            "assistants" => false,
            "servingConfigs" => !kinds::ALL.iter().any(|kind| serves_here(kind.answers)),
            "engines" => {
                let request = Request::get(Service::DiscoveryEngine, &name);
                let kind = kinds::of_resource(&google.get(&request).await?);
                return Ok(kind.and_then(|kind| Target::of(kind, &name, None)).ok_or(
                    "that engine is neither a search app nor an AI-mode app; name its assistant",
                )?);
            }
            _ => {
                bail!("{name} takes no questions; name an assistant, an engine or a serving config")
            }
        };
        Ok(Target {
            name,
            predefined_agent,
            reasoning_engine: None,
        })
    }

    fn is_resource_name(&self) -> bool {
        self.target.starts_with("projects/")
    }

    async fn object(&self) -> Result<Target, Failure> {
        let target = &self.target;
        let Some((kind, name)) = kind_and_name(target) else {
            bail!(
                "{target:?} is no target; write KIND/NAME, or a resource name that starts with projects/"
            );
        };
        let kind = kinds::parse(kind)?;
        if kind.answers.is_none() {
            bail!(
                "the kind {} takes no questions; name an Assistant, AiModeEngine or SearchEngine",
                kind.name
            );
        }
        let client = self.kube.client().await?;
        let object = fetch(&client, kind, self.namespace.as_deref(), name).await?;
        let status = object.status();
        let target = status
            .name()
            .and_then(|it| Target::of(kind, &it, status.reasoning_engine));
        let why = "has no resource in Google yet; kubectl describe says why";
        Ok(target.ok_or(format!("{} {name} {why}", kind.name))?)
    }
}

pub fn kind_and_name(text: &str) -> Option<(&str, &str)> {
    let is_name = |name: &str| name.split('.').all(|part| options::namespace(part).is_ok());
    text.split_once('/').filter(|(_, name)| is_name(name))
}

/// The default namespace is the context's.
pub async fn fetch(
    client: &kube::Client,
    kind: &Kind,
    namespace: Option<&str>,
    name: &str,
) -> Result<Object, Failure> {
    let namespace = namespace.unwrap_or(client.default_namespace());
    let api = Api::<Object>::namespaced_with(client.clone(), namespace, &kind.api_resource());
    let kind = kind.name;
    let absent =
        format!("{kind} {name} is not in namespace {namespace}; check the name, or pass -n");
    Ok(api.get_opt(name).await?.ok_or(absent)?)
}

/// A session's full name, from either its full name or its id.
pub fn session_name(target: &ResourceName, session: &str) -> Result<ResourceName, Failure> {
    let name = if session.contains('/') {
        session.parse()?
    } else {
        engine_of(target)?.child("sessions", session)?
    };
    if name.collection() != "sessions" {
        bail!("{name} is not a session");
    }
    Ok(name)
}

pub fn engine_of(target: &ResourceName) -> Result<ResourceName, Failure> {
    let engine = target.ancestor("engines");
    Ok(engine.ok_or(format!("{target} is not an engine, or under one"))?)
}
