use std::process::ExitCode;

use reqwest::Method;
use serde_json::{Value, json};

use super::options::{Format, Global};
use super::target::{TargetArgs, engine_of, session_name};
use super::{CommandResult, Failure, show, show_json, table};
use crate::model::json::{items, text};
use crate::model::resource::name::ResourceName;
use crate::model::resource::request::{Listing, Request};
use crate::model::resource::service::Service;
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
        session_name(
            &target,
            &self.session.clone().unwrap_or_else(|| target.to_string()),
        )
    }
}

pub async fn run(args: Args, global: &Global) -> CommandResult {
    let (google, service) = (global.google(0.0)?, Service::DiscoveryEngine);
    let (value, lines_of_text) = match args.subcommand {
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
            let listed = google
                .list_up_to(limit.unwrap_or(usize::MAX), &listing)
                .await?;
            let sessions: Vec<_> = listed.into_iter().map(|session| session.fields).collect();
            let rows = sessions.iter().map(|session| {
                let title = session["displayName"]
                    .as_str()
                    .unwrap_or(text(&session["turns"][0]["query"]["text"]));
                let start = text(&session["startTime"])
                    .split('.')
                    .next()
                    .unwrap_or_default();
                let id = text(&session["name"])
                    .rsplit('/')
                    .next()
                    .unwrap_or_default();
                [
                    id,
                    start,
                    text(&session["userPseudoId"]),
                    &shorten(title, 80),
                ]
                .map(String::from)
            });
            let heading = ["ID", "STARTED (UTC)", "USER", "TITLE"].map(String::from);
            let lines = table([heading].into_iter().chain(rows));
            (Value::from(sessions), lines.join("\n") + "\n")
        }
        Subcommand::Get(session_args) => {
            let name = session_args.name().await?;
            let request =
                Request::get(service, &name).with_parameter("includeAnswerDetails", "true");
            let session = google.json(&request).await?;
            let lines_of_text = format!(
                "Session: {name}\n{}",
                items(&session["turns"])
                    .iter()
                    .map(chat_turn)
                    .collect::<String>()
            );
            (session, lines_of_text)
        }
        Subcommand::Delete(session_args) => {
            let name = session_args.name().await?;
            google
                .json(&Request::new(Method::DELETE, service, &name, ""))
                .await?;
            (
                json!({"deleted": name.to_string()}),
                format!("Deleted {name}\n"),
            )
        }
    };
    if args.output == Format::Json {
        show_json(&value)?
    } else {
        show(&lines_of_text)?
    }
    Ok(ExitCode::SUCCESS)
}

fn chat_turn(chat_turn: &Value) -> String {
    let replies = items(&chat_turn["detailedAssistAnswer"]["replies"])
        .iter()
        .map(|reply| &reply["groundedContent"]["content"]);
    let answer: String = replies
        .filter(|content| content["thought"] != true)
        .map(|content| text(&content["text"]))
        .collect();
    printable(&format!(
        "\n> {}\n{}{answer}\n",
        text(&chat_turn["query"]["text"]),
        text(&chat_turn["detailedAnswer"]["answerText"])
    ))
}
