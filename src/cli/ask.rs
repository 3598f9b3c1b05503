//! `deop ask`: sends questions to an assistant, an agent or an engine, and prints the answers.

use std::io::IsTerminal;
use std::process::ExitCode;
use std::time::Duration;

use reqwest::Method;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::time::Instant;

use super::options::Global;
use super::plan::PlanAction;
use super::preflight::{ChangeArgs, with_copy};
use super::target::{self, TargetArgs, engine_of, session_name};
use super::{CommandResult, Failure, Format, show, stop_signal, tell};
use crate::google::answers::{Answer, Question, Target, ask};
use crate::google::{Client, Error};
use crate::model::api::verify;
use crate::model::resource::{Request, ResourceName, Service};
use crate::model::text::{one_line, printable};

/// Ask an assistant, an agent or an engine, and stream its answer. With no question, start a chat
#[derive(clap::Args)]
#[command(after_help = "Examples:
  deop ask assistant/helpdesk 'How many days of leave do I get?'
  deop ask agent/leave-booker 'Book next Friday off'
  deop ask aimodeengine/orders 'Where is order 17?' -o json
  deop ask aimodeengine/orders 'And order 18?' --session 4718290013
  deop ask --preflight -f head/ assistant/helpdesk 'How many days of leave do I get?'")]
#[command(mut_arg("paths", |it| it.requires("preflight")))]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// The question, as one quoted argument
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    question: Option<String>,
    /// Continue this session, by id or full name. The default is a new one
    #[arg(long, value_name = "SESSION", conflicts_with = "preflight")]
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
    #[command(flatten)]
    change: ChangeArgs,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

/// One app's side of a chat.
struct Chat {
    target: Target,
    session: Option<String>,
    /// For a copy, until when a refusal may only mean that it is new.
    starting_until: Option<Instant>,
}

pub async fn run(args: Args, global: &Global) -> CommandResult {
    let google = global.google(0.0)?;
    if args.change.preflight {
        Box::pin(beside_a_copy(&google, &args, global)).await?;
    } else {
        let target = args.target.resolve(&google).await?;
        let chat = &mut Chat::new(&google, target, &args).await?;
        each_question(&args, async |question| {
            let answer = chat.turn(&google, &args, question).await?;
            args.output.show(&answer, "")
        })
        .await?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn beside_a_copy(google: &Client, args: &Args, global: &Global) -> Result<(), Failure> {
    let namespace = args.target.namespace.as_deref();
    let manifests = &args.change.read(namespace, global)?;
    let key = target::in_files(manifests, &args.target.target, namespace)?;
    let kind = manifests.objects[key].manifest.kind;
    if !target::can_be_copied(kind) {
        bail!("a copy has no agents; name the app's assistant or its engine");
    }
    if manifests.errors().next().is_some() {
        bail!("the files have errors, so a copy could lack a part of the change");
    }
    let planner = args.change.planner(google, manifests, namespace, global)?;
    let plan = planner.plan().await;
    let item = plan
        .objects
        .iter()
        .find(|it| it.key == *key)
        .expect("each object is planned");
    let desired = item.desired.as_ref();
    let chat_with = async |name: ResourceName| {
        let reasoning_engine = desired.and_then(|it| it.reasoning_engine.clone());
        let target = Target::of(kind, &name, reasoning_engine).expect("it takes questions");
        Chat::new(google, target.with_tools(google).await?, args).await
    };
    let talk = async |copy| {
        let settle = desired
            .and_then(|it| it.verify.as_ref()?.settle())
            .unwrap_or(args.change.settle);
        if !settle.is_zero() {
            tell(&format!(
                "Waiting {} for the copy to serve its settings.",
                humantime::format_duration(settle)
            ));
            tokio::time::sleep(settle).await;
        }
        let mut chats = Vec::new();
        if item.action != PlanAction::Create {
            let name = manifests.resource_name(key).map_err(|it| it.message)?;
            chats.push(("live", "Live app", chat_with(name).await?));
        }
        let mut changed = chat_with(copy).await?;
        changed.starting_until = Some(Instant::now() + verify::DEFAULT_TIMEOUT);
        chats.push(("preflight", "With the change", changed));
        each_question(args, async |question| {
            let mut answers = json!({});
            for (field, heading, chat) in &mut chats {
                if args.output == Format::Text {
                    let bold = anstyle::Style::new().bold();
                    show(&format!("\n{bold}{heading}:{bold:#}\n"))?;
                }
                answers[*field] = json!(chat.turn(google, args, question).await?);
            }
            args.output.show(&answers, "")
        })
        .await
    };
    let (mut talked, stop) = (Ok(()), stop_signal()?);
    let ended = with_copy(&planner, item, &stop, async |copy| {
        talked = talk(copy).await;
        Ok(())
    });
    ended.await.map_err(|it| it.message)?;
    talked
}

/// The one that was given, or else each line of standard input.
async fn each_question(
    args: &Args,
    mut ask: impl AsyncFnMut(&str) -> Result<(), Failure>,
) -> Result<(), Failure> {
    if let Some(question) = &args.question {
        return ask(question).await;
    }
    let interactive = std::io::stdin().is_terminal();
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    loop {
        if interactive {
            eprint!("> ");
        }
        let Some(question) = lines.next_line().await? else {
            return Ok(());
        };
        if !question.trim().is_empty() {
            match ask(&question).await {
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

impl Chat {
    async fn new(google: &Client, mut target: Target, args: &Args) -> Result<Self, Failure> {
        if args.no_agent && !target.predefined_agent {
            bail!(
                "--no-agent is for search engines; this target has no predefined agent to turn off"
            );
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
        Ok(Self {
            session: first_session(google, &target, args).await?,
            target,
            starting_until: None,
        })
    }

    /// It prints the answer, unless the output is JSON.
    async fn turn(&mut self, google: &Client, args: &Args, text: &str) -> Result<Answer, Failure> {
        let question = Question {
            text,
            session: self.session.as_deref(),
            user: args.user.as_deref(),
            all_at_once: args.no_stream,
            // Two apps get the question, and would each act on it.
            forbids_actions: args.change.preflight,
            wants_related: true,
        };
        let (streams, mut in_line) = (args.output == Format::Text && !args.no_stream, false);
        let result = loop {
            let on_text = |piece: &str| {
                if streams && !piece.is_empty() {
                    in_line = !piece.ends_with('\n');
                    // If standard output is closed, the next write below reports it.
                    drop(show(&printable(&piece.replace("\r\n", "\n"))));
                }
            };
            match ask(google, &self.target, &question, on_text).await {
                Err(error @ Error::Api { code: 400, .. })
                    if self.starting_until > Some(Instant::now()) =>
                {
                    tell(&format!(
                        "The copy is a new app, and may not be answering yet. {error}"
                    ));
                    tokio::time::sleep(Duration::from_secs(15)).await;
                }
                result => break result,
            }
        };
        show(if in_line { "\n" } else { "" })?;
        let answer = result?;
        self.session = answer.session.clone().or(self.session.take());
        self.starting_until = None;
        let mut rest = footer(&answer, !args.change.preflight);
        if !streams && !answer.text.is_empty() {
            rest = printable(answer.text.replace("\r\n", "\n").trim_end()) + "\n" + &rest;
        }
        if args.output == Format::Text {
            show(&rest)?;
        }
        Ok(answer)
    }
}

fn footer(answer: &Answer, shows_session: bool) -> String {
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
    if let Some(session) = answer.session.as_ref().filter(|_| shows_session) {
        lines.extend([String::new(), format!("Session: {session}")]);
    }
    lines.iter().map(|line| one_line(line) + "\n").collect()
}
