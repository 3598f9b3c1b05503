//! `deop ask`: sends questions to an assistant, an agent or an engine, and prints the answers.

use std::io::IsTerminal;
use std::process::ExitCode;

use reqwest::Method;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::options::Global;
use super::target::{TargetArgs, engine_of, session_name};
use super::{CommandResult, Failure, Format, show, tell};
use crate::google::Client;
use crate::google::answers::{Answer, Question, Target, ask};
use crate::model::api::verify;
use crate::model::resource::{Request, ResourceName, Service};
use crate::model::text::{one_line, printable};

/// Ask an assistant, an agent or an engine, and stream its answer. With no question, start a chat
#[derive(clap::Args)]
#[command(after_help = "Examples:
  deop ask assistant/helpdesk 'How many days of leave do I get?'
  deop ask agent/leave-booker 'Book next Friday off'
  deop ask aimodeengine/orders 'Where is order 17?' -o json
  deop ask aimodeengine/orders 'And order 18?' --session 4718290013")]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// The question, as one quoted argument
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    question: Option<String>,
    /// Continue this session, by id or full name. The default is a new one
    #[arg(long, value_name = "SESSION")]
    session: Option<String>,
    /// A pseudonym for the person who asks
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    /// The reasoning engine that holds an engine's sessions. The default is the object's
    #[arg(long, value_name = "NAME")]
    reasoning_engine: Option<ResourceName>,
    /// Print the answer only when it is whole; for an assistant, call assist
    #[arg(long)]
    no_stream: bool,
    /// Ask a search engine without Google's predefined agent
    #[arg(long)]
    no_agent: bool,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

pub async fn run(args: Args, global: &Global) -> CommandResult {
    let google = global.google(0.0)?;
    let mut target = args.target.resolve(&google).await?;
    if args.no_agent && !target.predefined_agent {
        bail!("--no-agent is for search engines; this target has no predefined agent to turn off");
    }
    if args.reasoning_engine.is_some() && (target.is_assistant() || args.no_agent) {
        bail!("--reasoning-engine is for an engine's agent; leave it out here");
    }
    if args.no_agent {
        (target.predefined_agent, target.reasoning_engine) = (false, None);
    } else if let Some(name) = &args.reasoning_engine {
        target.reasoning_engine = Some(name.to_string());
    }
    if target.forgets_earlier_turns() && (args.session.is_some() || args.question.is_none()) {
        tell(
            "warning: this engine's agent forgets earlier turns without a reasoning engine; set reasoningEngineRef on the object, or pass --reasoning-engine",
        );
    }
    let mut session = first_session(&google, &target, &args).await?;
    if let Some(question) = &args.question {
        chat_turn(&google, &target, &args, question, &mut session).await?;
        return Ok(ExitCode::SUCCESS);
    }
    let interactive = std::io::stdin().is_terminal();
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    loop {
        if interactive {
            eprint!("> ");
        }
        let Some(question) = lines.next_line().await? else {
            return Ok(ExitCode::SUCCESS);
        };
        if !question.trim().is_empty() {
            match chat_turn(&google, &target, &args, &question, &mut session).await {
                Err(error) if interactive => tell(&format!("error: {error}")),
                result => result?,
            }
        }
    }
}

async fn first_session(
    google: &Client,
    target: &Target,
    args: &Args,
) -> Result<Option<String>, Failure> {
    Ok(match (&args.session, &args.user) {
        (Some(session), _) => Some(session_name(&target.name, session)?.to_string()),
        // An assistant's query has no field for the user, but its session does.
        (None, Some(user)) if target.is_assistant() => {
            let (engine, body) = (engine_of(&target.name)?, json!({"userPseudoId": user}));
            let call = Request::new(Method::POST, Service::DiscoveryEngine, &engine, "/sessions")
                .with_body(body);
            Some(ResourceName::of(&google.json(&call).await?)?.to_string())
        }
        _ => (!target.is_assistant()).then(|| target.new_session()),
    })
}

async fn chat_turn(
    google: &Client,
    target: &Target,
    args: &Args,
    text: &str,
    session: &mut Option<String>,
) -> Result<(), Failure> {
    let question = Question {
        text,
        session: session.as_deref(),
        user: args.user.as_deref(),
        all_at_once: args.no_stream,
        forbids_actions: false,
        wants_related: true,
    };
    let (streams, mut in_line) = (args.output == Format::Text && !args.no_stream, false);
    let result = ask(google, target, &question, |piece| {
        if streams && !piece.is_empty() {
            in_line = !piece.ends_with('\n');
            // If standard output is closed, the next write below reports it.
            drop(show(&printable(&piece.replace("\r\n", "\n"))));
        }
    })
    .await;
    show(if in_line { "\n" } else { "" })?;
    let answer = result?;
    *session = answer.session.clone().or(session.take());
    let mut rest = footer(&answer);
    if !streams && !answer.text.is_empty() {
        rest = printable(answer.text.replace("\r\n", "\n").trim_end()) + "\n" + &rest;
    }
    args.output.show(&answer, &rest)
}

fn footer(answer: &Answer) -> String {
    let mut lines = Vec::new();
    if answer.outcome != verify::Outcome::Answered {
        let reasons = answer.reasons.join(", ");
        lines.push(format!("{:?}: {reasons}", answer.outcome));
    }
    let mut number = 0;
    for (heading, cited) in [("Sources:", true), ("Retrieved, but not cited:", false)] {
        let mut sources = answer
            .sources
            .iter()
            .filter(|it| it.cited == cited)
            .peekable();
        if sources.peek().is_some() {
            lines.extend([String::new(), heading.into()]);
        }
        for source in sources {
            number += 1;
            let uri = Some(&source.uri).filter(|uri| !uri.is_empty());
            let label = format!("{} {}", source.title, uri.unwrap_or(&source.document));
            lines.push(format!("  [{number}] {}", label.trim_start()));
            lines.extend(source.queries.iter().map(|it| format!("      query: {it}")));
        }
    }
    if !answer.related_questions.is_empty() {
        lines.extend([String::new(), "Related questions:".into()]);
        lines.extend(answer.related_questions.iter().map(|it| format!("  {it}")));
    }
    if let Some(session) = &answer.session {
        lines.extend([String::new(), format!("Session: {session}")]);
    }
    lines.iter().map(|line| one_line(line) + "\n").collect()
}
