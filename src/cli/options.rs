//! Flags that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::RangedU64ValueParser;

use super::{Failure, Format, process};
use crate::cli::manifest::ManifestSet;
use crate::cluster::NewClient;
use crate::google::{self, Client, Google, Identity, RetryPolicy};
use crate::model::resource::name::is_project;
use crate::reconcile::diff::{Manifest, Wiring};

#[derive(Args)]
#[command(next_help_heading = "Google")]
pub struct Global {
    /// Base URL for every Google call; {host} stands for the host it would have gone to. With http:// no ambient
    /// credentials are looked up or sent
    #[arg(long, global = true, env = "DEOP_ENDPOINT", value_name = "URL", value_parser = endpoint)]
    endpoint: Option<String>,
    /// A bearer token, read again for each call. The default is Application Default Credentials
    #[arg(long, global = true, env = "DEOP_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// A credentials file of any of Google's types
    #[arg(
        long,
        global = true,
        env = "DEOP_CREDENTIALS_FILE",
        value_name = "FILE",
        conflicts_with = "token_file"
    )]
    credentials_file: Option<PathBuf>,
    /// Act as this service account
    #[arg(long, global = true, env = "DEOP_IMPERSONATE_SERVICE_ACCOUNT", value_name = "EMAIL", value_parser = email)]
    impersonate_service_account: Option<String>,
    /// Sent as x-goog-user-project. The default is $GOOGLE_CLOUD_QUOTA_PROJECT, then the credentials file's
    #[arg(long, global = true, env = "DEOP_QUOTA_PROJECT", value_name = "PROJECT", value_parser = project)]
    quota_project: Option<String>,
    /// The field of Google's engine that holds an AiModeEngine's answer agent settings
    #[arg(long, global = true, env = "DEOP_ANSWER_AGENT_PATH", value_name = "PATH", default_value = "engineConfig.answerAgent", value_parser = field_path)]
    answer_agent_path: String,
    /// Deadline for one call, other than a streamed one
    #[arg(long, global = true, env = "DEOP_REQUEST_TIMEOUT", value_name = "TIME", default_value = "20s", value_parser = duration)]
    request_timeout: Duration,
    /// Questions of checks and suites a minute, for each project; 0 means no limit
    #[arg(long, global = true, env = "DEOP_QUERY_RATE", value_name = "COUNT", default_value = "60", value_parser = RangedU64ValueParser::<usize>::new().range(0..=100_000))]
    query_rate: usize,
}

impl Global {
    pub fn wiring(&self) -> Wiring {
        Wiring {
            answer_agent_path: self.answer_agent_path.clone(),
        }
    }

    pub fn google_settings(&self, rate_limit: f64, retry_policy: RetryPolicy) -> google::Settings {
        let ambient = std::env::var("GOOGLE_CLOUD_QUOTA_PROJECT").ok();
        let ambient = ambient.filter(|project| !project.is_empty());
        google::Settings {
            endpoint: self.endpoint.clone(),
            token_file: self.token_file.clone(),
            credentials_file: self.credentials_file.clone(),
            identity: Identity {
                impersonate: self.impersonate_service_account.clone(),
                quota_project: self.quota_project.clone().or(ambient),
            },
            rate_limit,
            query_rate: self.query_rate,
            timeout: self.request_timeout,
            retry_policy,
            fence: None,
            meter: None,
            network: process::network(),
        }
    }

    pub fn google(&self, rate_limit: f64) -> Result<Client, google::Error> {
        let google = Google::new(self.google_settings(rate_limit, RetryPolicy::Long))?;
        Ok(google.client(Identity::default()))
    }
}

#[derive(Args)]
pub struct Throughput {
    /// Requests a second for each project; 0 turns all limits off
    #[arg(long, env = "DEOP_RATE_LIMIT", value_name = "RATE", default_value = "10", value_parser = rate)]
    pub rate_limit: f64,
    /// Objects in progress at once
    #[arg(long, env = "DEOP_CONCURRENCY", value_name = "COUNT", default_value = "16", value_parser = count())]
    pub concurrency: usize,
}

#[derive(Args)]
pub struct Files {
    /// A manifest file, a folder of them, or - for standard input; repeatable
    #[arg(short = 'f', long = "filename", value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,
    /// Also read the folders inside a folder
    #[arg(short = 'R', long)]
    recursive: bool,
}

impl Files {
    pub fn read(&self, paths: &[PathBuf], namespace: &str, global: &Global) -> ManifestSet {
        self.read_with(paths, &[], namespace, global)
    }

    /// `built` has the name and the output of each kustomization.
    pub fn read_with(
        &self,
        paths: &[PathBuf],
        built: &[(String, String)],
        namespace: &str,
        global: &Global,
    ) -> ManifestSet {
        let wiring = global.wiring();
        ManifestSet::read(paths, self.recursive, built, namespace, &wiring, &|_| {})
    }

    /// As `read` of all the paths, and calls `on_manifest` with each valid manifest as soon as it is read.
    pub fn read_each(
        &self,
        namespace: &str,
        global: &Global,
        on_manifest: &dyn Fn(&Manifest),
    ) -> ManifestSet {
        let (paths, wiring) = (&self.paths, global.wiring());
        ManifestSet::read(paths, self.recursive, &[], namespace, &wiring, on_manifest)
    }

    /// The files that one path stands for.
    pub fn expand(&self, path: &PathBuf) -> Vec<PathBuf> {
        super::manifest::files(std::slice::from_ref(path), self.recursive, &mut Vec::new())
    }
}

pub fn one_standard_input(paths: &[PathBuf], base: &[PathBuf]) -> Result<(), Failure> {
    if paths.iter().chain(base).filter(|path| *path == "-").count() > 1 {
        bail!("standard input can be read only once; give the other as a file");
    }
    Ok(())
}

// The flags of the commands that read files and no cluster. A doc comment here would replace their own help.
#[derive(Args)]
pub struct OfflineArgs {
    #[command(flatten)]
    pub files: Files,
    /// The namespace of objects that name none
    #[arg(short, long, value_name = "NAME", default_value = "default", value_parser = namespace)]
    namespace: String,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: Format,
}

impl OfflineArgs {
    pub fn read(&self, global: &Global) -> ManifestSet {
        self.files.read(&self.files.paths, &self.namespace, global)
    }
}

#[derive(Args)]
pub struct Kube {
    /// The kubeconfig file. The default is $KUBECONFIG, ~/.kube/config, then the pod's ServiceAccount
    #[arg(long, env = "DEOP_KUBECONFIG", value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context
    #[arg(long, env = "DEOP_CONTEXT", value_name = "NAME")]
    context: Option<String>,
}

impl Kube {
    /// Whether a flag names a cluster.
    pub fn is_chosen(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }

    pub async fn client(&self) -> Result<kube::Client, Failure> {
        process::kube_client(self.kubeconfig.as_deref(), self.context.clone()).await
    }

    pub async fn http2_clients(&self) -> Result<NewClient, Failure> {
        process::http2_clients(self.kubeconfig.as_deref(), self.context.clone()).await
    }
}

/// Whether the text has only ASCII letters, digits and these signs, so that it is safe in a URL or a shell command.
pub fn is_plain(text: &str, signs: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || signs.contains(c);
    text.chars().all(is_allowed)
}

fn checked(text: &str, valid: bool, form: &str) -> Result<String, String> {
    valid.then(|| text.into()).ok_or(format!("write {form}"))
}

fn endpoint(text: &str) -> Result<String, String> {
    let parses = reqwest::Url::parse(&text.replace("{host}", "host"))
        .is_ok_and(|url| url.query().is_none() && url.fragment().is_none());
    let valid = parses && (text.starts_with("http://") || text.starts_with("https://"));
    checked(text, valid, "a URL that starts with http:// or https://")
}

pub fn project(text: &str) -> Result<String, String> {
    checked(text, is_project(text), "a project id or number")
}

pub fn namespace(text: &str) -> Result<String, String> {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let valid = !text.is_empty() && text.chars().all(is_allowed);
    checked(text, valid, "a name of lower-case letters, digits and '-'")
}

pub fn subscription(text: &str) -> Result<String, String> {
    let is_id = |id: &str| id.starts_with(char::is_alphabetic) && is_plain(id, "-_.~+");
    let parts: Vec<_> = text.split('/').collect();
    let valid = matches!(parts[..], ["projects", project, "subscriptions", id] if is_project(project) && is_id(id));
    checked(text, valid, "projects/PROJECT/subscriptions/ID")
}

fn email(text: &str) -> Result<String, String> {
    let valid = text.contains('@') && text.splitn(2, '@').all(is_project);
    checked(text, valid, "a service account's email address")
}

fn field_path(text: &str) -> Result<String, String> {
    let valid = text.split('.').all(|it| !it.is_empty() && is_plain(it, ""));
    checked(text, valid, "camelCase field names joined by dots")
}

pub fn name_and_value<'a>(flag: &str, pair: &'a str) -> Result<(&'a str, &'a str), String> {
    pair.split_once('=')
        .ok_or(format!("{flag} {pair}: write NAME=VALUE"))
}

pub fn count() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=10_000)
}

fn rate(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|rate| *rate == 0.0 || (0.001..=1e6).contains(rate))
        .ok_or("write 0, or a number from 0.001 to 1000000".into())
}

pub fn duration_or_zero(text: &str) -> Result<Duration, String> {
    let parsed = humantime::parse_duration(text)
        .ok()
        .filter(|time| time.as_secs() < 400 * 86_400);
    parsed.ok_or("write a time such as 30s, 5m or 1h, of at most a year".into())
}

pub fn duration(text: &str) -> Result<Duration, String> {
    match duration_or_zero(text)? {
        Duration::ZERO => Err("write a time above zero, such as 30s, 5m or 1h".into()),
        time => Ok(time),
    }
}
