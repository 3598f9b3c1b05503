//! The TARGET argument: an object in the cluster, or a full resource name.

use kube::Api;

use super::Failure;
use super::manifest::ManifestSet;
use super::options::{self, Kube};
use crate::google::Client;
use crate::google::answers::Target;
use crate::model::api::{Object, ObjectKey};
use crate::model::kinds;
use crate::model::resource::{Answers, Kind, Request, ResourceName, Service};

#[derive(clap::Args)]
pub struct TargetArgs {
    /// KIND/NAME in the cluster, such as assistant/helpdesk; or a resource name that starts with projects/
    pub target: String,
    /// The object's namespace. The default is the context's
    #[arg(short, long, value_name = "NAME", value_parser = options::namespace)]
    pub namespace: Option<String>,
    #[command(flatten)]
    kube: Kube,
}

/// The resource behind a target.
pub struct Found {
    pub name: ResourceName,
    /// The object's kind, if the target is an object.
    kind: Option<&'static Kind>,
    pub reasoning_engine: Option<String>,
    /// The object, and the client that read it.
    pub object: Option<(Object, kube::Client)>,
}

impl Found {
    /// The assistant, agent or engine that checks would be on.
    pub async fn asked(&self, google: &Client) -> Result<(&'static Kind, ResourceName), Failure> {
        let name = match self.name.collection() {
            "servingConfigs" => self.name.parent(),
            _ => self.name.clone(),
        };
        let kind = match (self.kind, name.collection()) {
            (Some(kind), _) => Some(kind),
            (None, "engines") => {
                kinds::of_resource(&google.get(&kinds::engines().get_request(&name)).await?)
            }
            (None, collection) => kinds::of_collection(collection),
        };
        let is_asked = |kind: &&Kind| {
            takes_questions(kind).is_ok()
                && (name == self.name || kind.serving_config(&name).as_ref() == Some(&self.name))
        };
        match kind.filter(is_asked) {
            Some(kind) => Ok((kind, name)),
            None => bail!(
                "{} takes no checks; name an assistant, an agent or an engine",
                self.name
            ),
        }
    }
}

impl TargetArgs {
    pub fn new(target: String, namespace: Option<String>, kube: Kube) -> Self {
        Self {
            target,
            namespace,
            kube,
        }
    }

    /// The resource name that was given, or the one that the object's questions go to. This makes no call to Google.
    pub async fn name(&self) -> Result<ResourceName, Failure> {
        let Found { name, kind, .. } = self.find(takes_questions).await?;
        Ok(kind
            .and_then(|kind| kind.serving_config(&name))
            .unwrap_or(name))
    }

    /// Reads what a question needs from Google.
    pub async fn resolve(&self, google: &Client) -> Result<Target, Failure> {
        let Found {
            name,
            kind,
            reasoning_engine,
            ..
        } = self.find(takes_questions).await?;
        let serves_here = |answers| matches!(answers, Some(Answers::Serve { config, predefined_agent: false }) if config == name.id());
        let target = match name.collection() {
            "agents" => Target::of_agent(google, &name).await?,
            "assistants" => Target::plain(name),
            "servingConfigs" => {
                let mut target = Target::plain(name.clone());
                target.predefined_agent = !kinds::ALL.iter().any(|kind| serves_here(kind.answers));
                target
            }
            "engines" => {
                let request = Request::get(Service::DiscoveryEngine, &name);
                let kind = match kind {
                    Some(kind) => Some(kind),
                    None => kinds::of_resource(&google.get(&request).await?),
                };
                kind.and_then(|kind| Target::of(kind, &name, reasoning_engine)).ok_or(
                    "that engine is neither a search app nor an AI-mode app; name its assistant",
                )?
            }
            _ => bail!(
                "{name} takes no questions; name an assistant, an agent, an engine or a serving config"
            ),
        };
        Ok(target.with_tools(google).await?)
    }

    /// `check` refuses a kind that the command can't use, before the cluster is asked.
    pub async fn find(&self, check: fn(&Kind) -> Result<(), Failure>) -> Result<Found, Failure> {
        let target = &self.target;
        if target.starts_with("projects/") {
            return Ok(Found {
                name: target.parse()?,
                kind: None,
                reasoning_engine: None,
                object: None,
            });
        }
        let (kind, name) = object_named(target)?;
        check(kind)?;
        let client = self.kube.client().await?;
        let object = fetch(&client, kind, self.namespace.as_deref(), name).await?;
        let status = object.status();
        let why = "has no resource in Google yet; kubectl describe says why";
        Ok(Found {
            name: status.name().ok_or(format!("{} {name} {why}", kind.name))?,
            kind: Some(kind),
            reasoning_engine: status.reasoning_engine,
            object: Some((object, client)),
        })
    }
}

fn object_named(target: &str) -> Result<(&'static Kind, &str), Failure> {
    let Some((kind, name)) = kind_and_name(target) else {
        bail!(
            "{target:?} is no target; write KIND/NAME, or a resource name that starts with projects/"
        );
    };
    Ok((kinds::parse(kind)?, name))
}

/// The object among the files that a target names. The namespace is needed only where several have that name.
pub fn in_files<'a>(
    manifests: &'a ManifestSet,
    target: &str,
    namespace: Option<&str>,
) -> Result<&'a ObjectKey, Failure> {
    let mut found = Vec::from_iter(manifests.objects.keys());
    if target.starts_with("projects/") {
        let name: ResourceName = target.parse()?;
        found.retain(|key| manifests.resource_name(key).is_ok_and(|it| it == name));
    } else {
        let (kind, name) = object_named(target)?;
        found.retain(|key| key.kind == kind.name && &*key.name == name);
    }
    found.retain(|key| namespace.is_none_or(|it| it == &*key.namespace));
    let key = match found[..] {
        [only] => only,
        [] => bail!("{target} is not among the files; check the name and -n, or add it with -f"),
        _ => bail!("the files have {target} in several namespaces; choose one with -n"),
    };
    let manifest = manifests
        .valid_manifest(key)
        .ok_or(format!("{key} is not valid"))?;
    takes_questions(manifest.kind)?;
    Ok(key)
}

/// Whether a preflight copy has a resource of this kind to ask.
pub fn can_be_copied(kind: &Kind) -> bool {
    kind.answers.is_some() && kind.address.collection() != "agents"
}

pub fn takes_questions(kind: &Kind) -> Result<(), Failure> {
    if kind.answers.is_none() {
        bail!(
            "the kind {} takes no questions; name an Assistant, Agent, AiModeEngine or SearchEngine",
            kind.name
        );
    }
    Ok(())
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
