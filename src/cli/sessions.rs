//! `deop sessions`: lists, shows and deletes an engine's chat sessions.

use std::process::ExitCode;

use reqwest::Method;
use serde_json::{Value, json};

use super::options::Global;
use super::target::{TargetArgs, engine_of, session_name};
use super::{CommandResult, Failure, Format, table};
use crate::model::json::{items, text};
use crate::model::resource::{Listing, Request, ResourceName, Service};
use crate::model::text::{printable, shorten};

/// List, show or delete an engine's sessions
#[derive(clap::Args)]
#[command(after_help = "Examples:
  deop sessions list aimodeengine/orders --user ada
  deop sessions get assistant/helpdesk 4718290013")]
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
    output: Format,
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
            args.output.show(&sessions, &(lines.join("\n") + "\n"))?;
        }
        Subcommand::Get(session) => {
            let name = session.name().await?;
            let request =
                Request::get(service, &name).with_parameter("includeAnswerDetails", "true");
            let session = google.json(&request).await?;
            let chat: String = items(&session["turns"]).iter().map(chat_turn).collect();
            let text = format!("Session: {name}\n{chat}");
            args.output.show(&session, &text)?;
        }
        Subcommand::Delete(session) => {
            let name = session.name().await?;
            let request = Request::new(Method::DELETE, service, &name, "");
            google.json(&request).await?;
            let json = json!({"deleted": name.to_string()});
            args.output.show(&json, &format!("Deleted {name}\n"))?;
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

fn chat_turn(turn: &Value) -> String {
    let mut answer = text(&turn["detailedAnswer"]["answerText"]).to_owned();
    for reply in items(&turn["detailedAssistAnswer"]["replies"]) {
        let content = &reply["groundedContent"]["content"];
        if content["thought"] != true {
            answer += text(&content["text"]);
        }
    }
    printable(&format!("\n> {}\n{answer}\n", text(&turn["query"]["text"])))
}
