//! `deop call`: sends a raw request to one of an assistant's other methods.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::Value;

use super::options::{self, Global};
use super::target::TargetArgs;
use super::{CommandResult, show, show_json};
use crate::google::{Error, stream};
use crate::model::resource::Request;
use crate::model::text::printable;

const METHODS: [&str; 6] = [
    "generateContent",
    "streamGenerateContent",
    "predict",
    "streamRawPredict",
    "createCachedContent",
    "deleteCachedContent",
];

/// Call another method of an assistant. Google restricts these to its own clients and publishes few of their schemas,
/// so the body and the reply pass through unchanged
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  deop call assistant/helpdesk generateContent --query model=gemini-2.5-flash -f request.json
  deop call assistant/helpdesk deleteCachedContent -d '{"model": "m", "cachedContent": "cachedContents/1"}'"#)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// For assist and streamAssist, use deop ask
    #[arg(value_parser = METHODS)]
    method: String,
    /// The JSON body
    #[arg(
        short,
        long,
        visible_alias = "body",
        value_name = "JSON",
        conflicts_with = "filename"
    )]
    data: Option<String>,
    /// A file with the JSON body. Without this or --data, it is read from standard input
    #[arg(short, long, value_name = "PATH")]
    filename: Option<PathBuf>,
    /// A query parameter; repeatable
    #[arg(short, long, value_name = "NAME=VALUE")]
    query: Vec<String>,
}

pub async fn run(args: Args, global: &Global) -> CommandResult {
    let body = match (args.data, args.filename) {
        (Some(data), _) => data,
        (None, None) if std::io::stdin().is_terminal() => {
            bail!("give the body with --data, with -f, or on standard input");
        }
        (None, file) => {
            let file = file.unwrap_or("-".into());
            crate::cli::manifest::read_text(&file)
                .map_err(|error| format!("{} {error}", file.display()))?
        }
    };
    let body: Value = serde_json::from_str(&body).map_err(|error| {
        format!(
            "the body is not JSON ({error}); give it with --data, with -f, or on standard input"
        )
    })?;
    let name = args.target.name().await?;
    if name.collection() != "assistants" {
        bail!("{name} is not an assistant; these methods exist only there");
    }
    let mut call = Request::verb(&name, &args.method, body);
    for pair in &args.query {
        let (name, value) = options::name_and_value("--query", pair)?;
        call = call.with_parameter(name, value);
    }
    let mut response = global.google(0.0)?.send(&call, None).await?;
    if args.method != "streamRawPredict" && call.parameter("alt") != Some("sse") {
        stream::each_element(response, |element| {
            show_json(&element).map_err(|error| Error::Unanswered(error.to_string()))
        })
        .await?;
        return Ok(ExitCode::SUCCESS);
    }
    let (mut out, mut decoder) = (std::io::stdout(), encoding_rs::UTF_8.new_decoder());
    while let Some(chunk) = response.chunk().await.map_err(Error::from)? {
        if out.is_terminal() {
            let mut text = String::with_capacity(3 * chunk.len() + 4);
            let _whole = decoder.decode_to_string(&chunk, &mut text, false);
            show(&printable(&text.replace("\r\n", "\n")))?;
        } else {
            out.write_all(&chunk).and_then(|()| out.flush())?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
