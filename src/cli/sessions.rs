//! `deop sessions`: lists, shows and deletes an engine's chat sessions.

use std::process::ExitCode;

use reqwest::Method;
use serde_json::{Value, json};

use super::options::Global;
use super::target::{TargetArgs, engine_of, session_name};
use super::{CommandResult, Failure, Format, table, tell};
use crate::model::json::{items, text};
use crate::model::resource::{Listing, Request, ResourceName, Service};
use crate::model::text::{printable, shorten};
use crate::model::yaml;

const MAX_FOLLOW_UPS: usize = 10;

/// List, show or delete an engine's sessions
#[derive(clap::Args)]
#[command(after_help = "Examples:
  deop sessions list aimodeengine/orders --user ada
  deop sessions get assistant/helpdesk 4718290013
  deop sessions get assistant/helpdesk 4718290013 -o check")]
pub struct Args {
    #[command(subcommand)]
    subcommand: Subcommand,
    #[arg(
        short,
        long,
        global = true,
        value_name = "FORMAT",
        default_value = "text"
    )]
    output: SessionFormat,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum SessionFormat {
    Text,
    Json,
    /// For get: an entry for spec.verify.checks that asks the session's questions
    Check,
}

#[derive(clap::Subcommand)]
enum Subcommand {
    /// List sessions, newest first
    List {
        #[command(flatten)]
        target: TargetArgs,
        /// Only this person's sessions
        #[arg(long, value_name = "ID", conflicts_with = "filter")]
        user: Option<String>,
        /// A filter in Google's syntax
        #[arg(long)]
        filter: Option<String>,
        /// Stop after this many
        #[arg(long, value_name = "COUNT")]
        limit: Option<usize>,
    },
    /// Show a session's questions and answers
    Get(SessionArgs),
    /// Delete a session
    Delete(SessionArgs),
}

#[derive(clap::Args)]
struct SessionArgs {
    #[command(flatten)]
    target: TargetArgs,
    /// The session's id. Leave it out if TARGET is the session's full name
    session: Option<String>,
}

impl SessionArgs {
    async fn name(&self) -> Result<ResourceName, Failure> {
        let target = self.target.name().await?;
        let session = self.session.clone().unwrap_or(target.to_string());
        session_name(&target, &session)
    }
}

pub async fn run(args: Args, global: &Global) -> CommandResult {
    let (google, service) = (global.google(0.0)?, Service::DiscoveryEngine);
    let format = match (args.output, &args.subcommand) {
        (SessionFormat::Json, _) => Format::Json,
        (SessionFormat::Text, _) | (SessionFormat::Check, Subcommand::Get(_)) => Format::Text,
        (SessionFormat::Check, _) => bail!("-o check is for one session; use deop sessions get"),
    };
    match args.subcommand {
        Subcommand::List {
            target,
            user,
            filter,
            limit,
        } => {
            let filter = filter.or(user.map(|user| format!("user_pseudo_id = {}", json!(user))));
            let engine = engine_of(&target.name().await?)?;
            let mut request = Request::new(Method::GET, service, &engine, "/sessions")
                .with_parameter("orderBy", "create_time desc");
            if let Some(filter) = &filter {
                request = request.with_parameter("filter", filter);
            }
            let listing = Listing::paged(request, "sessions");
            let limit = limit.unwrap_or(usize::MAX);
            let listed = google.list_up_to(limit, &listing).await?;
            let sessions: Vec<_> = listed.into_iter().map(|session| session.fields).collect();
            let heading = ["ID", "STARTED (UTC)", "USER", "TITLE"].map(String::from);
            let lines = table([heading].into_iter().chain(sessions.iter().map(row)));
            format.show(&sessions, &(lines.join("\n") + "\n"))?;
        }
        Subcommand::Get(session) => {
            let name = session.name().await?;
            let request =
                Request::get(service, &name).with_parameter("includeAnswerDetails", "true");
            let session = google.json(&request).await?;
            let chat: String = items(&session["turns"]).iter().map(chat_turn).collect();
            let text = match args.output {
                SessionFormat::Check => as_a_check(&name, items(&session["turns"]))?,
                _ => format!("Session: {name}\n{chat}"),
            };
            format.show(&session, &text)?;
        }
        Subcommand::Delete(session) => {
            let name = session.name().await?;
            let request = Request::new(Method::DELETE, service, &name, "");
            google.json(&request).await?;
            let json = json!({"deleted": name.to_string()});
            format.show(&json, &format!("Deleted {name}\n"))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn row(session: &Value) -> [String; 4] {
    let first_question = text(&session["turns"][0]["query"]["text"]);
    let title = session["displayName"].as_str().unwrap_or(first_question);
    let cells = [
        text(&session["name"]).rsplit('/').next(),
        text(&session["startTime"]).split('.').next(),
        session["userPseudoId"].as_str(),
        Some(&shorten(title, 80)),
    ];
    cells.map(|cell| cell.unwrap_or_default().into())
}

fn answer_in(turn: &Value) -> String {
    let mut answer = text(&turn["detailedAnswer"]["answerText"]).to_owned();
    for reply in items(&turn["detailedAssistAnswer"]["replies"]) {
        let content = &reply["groundedContent"]["content"];
        if content["thought"] != true {
            answer += text(&content["text"]);
        }
    }
    answer
}

fn chat_turn(turn: &Value) -> String {
    let (query, answer) = (text(&turn["query"]["text"]), answer_in(turn));
    printable(&format!("\n> {query}\n{answer}\n"))
}

/// Only a person knows what was wrong with the last answer, so that is shown in a comment, and nothing is expected yet.
fn as_a_check(name: &ResourceName, turns: &[Value]) -> Result<String, Failure> {
    let queries = turns
        .iter()
        .map(|turn| text(&turn["query"]["text"]).replace("\r\n", "\n"));
    let queries = Vec::from_iter(
        queries
            .filter(|it| !it.trim().is_empty())
            .map(|it| printable(&it)),
    );
    let (Some((query, follow_ups)), Some(last)) = (queries.split_first(), turns.last()) else {
        bail!("{name} has no question");
    };
    let mut check = json!({"name": shorten(&format!("session-{}", name.id()), 63), "query": query});
    if !follow_ups.is_empty() {
        check["followUps"] = json!(follow_ups);
    }
    if follow_ups.len() > MAX_FOLLOW_UPS {
        tell(&format!(
            "warning: a check has at most {MAX_FOLLOW_UPS} followUps; remove those that don't matter"
        ));
    }
    check["expect"] = json!({"contains": [], "notContains": []});
    let answer = shorten(&answer_in(last), 2000);
    // YAML ends a comment at these too.
    let lines = answer
        .split(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'])
        .filter(|it| !it.is_empty());
    let comment = String::from_iter(lines.map(|line| format!("#   {}\n", printable(line))));
    let check = yaml::write(&json!([check]));
    Ok(format!(
        "# The last answer was:\n{comment}# Fill in expect, so that this answer fails and a right one passes.\n{check}"
    ))
}
