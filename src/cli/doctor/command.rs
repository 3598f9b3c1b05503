//! The flags of `deop doctor`, and its report.

use serde_json::json;

use crate::cli::doctor::{self, Diagnosis, Grade};
use crate::cli::options::{self, Global, Kube, Throughput};
use crate::cli::target::TargetArgs;
use crate::cli::{CommandResult, Format, exit_with};
use crate::model::kinds;
use crate::model::resource::Kind;
use crate::model::text::one_line;

const CONTRACT: &str = "deop has never run against Google. To see whether Google behaves as it expects, run the contract suite
from deop's repository, on a scratch project. It creates a few resources, and deletes them again:

  gcloud auth print-access-token >token
  DEOP_CONTRACT_PROJECT=my-scratch-project DEOP_CONTRACT_TOKEN_FILE=token make contract
";

/// Check the credentials, the project and the cluster. Without --ask it only reads. Exits with 0 if all is well, 2 for a problem
#[derive(clap::Args)]
#[command(after_help = "Examples:
  deop doctor --project acme-prod
  deop doctor --project acme-prod --ask assistant/helpdesk --question 'How many days of leave do I get?'
  deop doctor --project acme-prod --kind Assistant --impersonate-service-account deop@acme-prod.iam.gserviceaccount.com")]
pub struct Args {
    /// The project, by id or number
    #[arg(long, value_name = "PROJECT", value_parser = options::project)]
    project: String,
    /// Check only what this kind needs; repeatable
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = kinds::parse)]
    kind: Vec<&'static Kind>,
    /// Ask this assistant or engine one real question, as a check would: KIND/NAME, or a resource name. Google bills it
    #[arg(long, value_name = "TARGET")]
    ask: Option<String>,
    /// The question for --ask. One that the app's documents answer tells the most
    #[arg(
        long,
        value_name = "TEXT",
        requires = "ask",
        default_value = "What topics do your documents cover?"
    )]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    question: String,
    /// The namespace of the object that --ask names. The default is the context's
    #[arg(short, long, value_name = "NAME", requires = "ask", value_parser = options::namespace)]
    namespace: Option<String>,
    /// Leave out the cluster, even if there is a kubeconfig
    #[arg(long)]
    no_cluster: bool,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    throughput: Throughput,
    #[command(flatten)]
    kube: Kube,
}

pub async fn run(args: Args, global: &Global) -> CommandResult {
    let google = global.google(args.throughput.rate_limit)?;
    let mut checks = doctor::google::check(&google, &args.project, &args.kind).await;
    checks.extend(doctor::copies::check(&google, &args.project).await);
    if !args.no_cluster {
        match args.kube.client().await {
            Ok(client) => checks.extend(doctor::cluster::check(&client).await),
            Err(error) if args.kube.is_chosen() => return Err(error),
            Err(_) => checks
                .push(Grade::Warning.of("Cluster", "There is no kubeconfig, so none was checked.")),
        }
    }
    if let Some(target) = args.ask {
        let target = TargetArgs::new(target, args.namespace, args.kube);
        checks.push(doctor::question::check(&google, &target, &args.question).await?);
    }
    let problems = checks
        .iter()
        .filter(|it| it.result == Grade::Problem)
        .count();
    let json = json!({"healthy": problems == 0, "checks": checks});
    let text = format!("{}\nProblems: {problems}.\n\n{CONTRACT}", lines(&checks));
    args.output.show(&json, &text)?;
    exit_with(false, problems > 0)
}

/// Consecutive checks with the same fix show it once.
fn lines(checks: &[Diagnosis]) -> String {
    let mut out = String::new();
    for alike in checks.chunk_by(|one, next| one.fix == next.fix) {
        for check in alike {
            let message = one_line(&check.message);
            out += &format!("{:<8} {}: {message}\n", check.result, check.name);
        }
        if let Some(fix) = &alike[0].fix {
            out += &format!("         $ {}\n", one_line(fix));
        }
    }
    out
}
