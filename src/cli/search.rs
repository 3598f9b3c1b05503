//! `deop search`: shows which documents a data store or an engine finds, with no model in between.

use std::process::ExitCode;

use serde::Serialize;
use serde_json::{Value, json};

use super::options::Global;
use super::target::TargetArgs;
use super::{CommandResult, Failure, Format, table};
use crate::google::Client;
use crate::model::json::{items, text};
use crate::model::resource::{Kind, Request, ResourceName};
use crate::model::text::one_line;

const SEARCHABLE: [&str; 3] = ["DataStore", "SearchEngine", "ServingConfig"];
const MAX_RESULTS: u16 = 1000;
/// The most that every type of data store gives at once.
const PAGE_SIZE: usize = 25;

/// Search a data store or an engine, and list the documents found
#[derive(clap::Args)]
#[command(after_help = "Examples:
  deop search datastore/handbook 'parental leave'
  deop search searchengine/intranet 'parental leave' --filter 'year >= 2025' -o json
  deop search datastore/handbook '' --limit 100")]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// The words to look for, as one quoted argument. An empty one lists all documents
    query: String,
    /// Only documents that match this expression of Google's, such as 'team: ANY("hr")'
    #[arg(long, value_name = "EXPRESSION")]
    filter: Option<String>,
    /// The most results to show, up to 1000
    #[arg(long, value_name = "N", default_value_t = 10)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=i64::from(MAX_RESULTS)))]
    limit: u16,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

/// The fields of `deop search -o json`.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Found {
    results: Vec<Hit>,
    /// Google's estimate of how many documents match.
    total_size: u64,
    redirect_uri: Option<String>,
}

#[derive(Serialize)]
struct Hit {
    id: String,
    title: String,
    uri: String,
    document: String,
}

impl Hit {
    fn of(result: &Value) -> Self {
        let document = &result["document"];
        let first = |places: &[&str]| {
            let values = places.iter().filter_map(|place| document.pointer(place));
            let mut texts = values.map(text);
            texts
                .find(|it| !it.is_empty())
                .unwrap_or_default()
                .to_owned()
        };
        Self {
            id: text(&result["id"]).into(),
            title: first(&["/structData/title", "/derivedStructData/title"]),
            uri: first(&[
                "/structData/uri",
                "/derivedStructData/link",
                "/structData/url",
                "/derivedStructData/url",
            ]),
            document: text(&document["name"]).into(),
        }
    }
}

pub async fn run(args: Args, global: &Global) -> CommandResult {
    let name = args.target.find(is_searchable).await?.name;
    let config = match name.collection() {
        "servingConfigs" => name,
        "dataStores" | "engines" => name.child("servingConfigs", "default_search")?,
        _ => bail!("{name} can't be searched; name a data store, an engine or a serving config"),
    };
    let found = search(&global.google(0.0)?, &config, &args).await?;
    args.output.show(&found, &render(&found))?;
    Ok(ExitCode::SUCCESS)
}

fn is_searchable(kind: &Kind) -> Result<(), Failure> {
    if !SEARCHABLE.contains(&kind.name) {
        bail!(
            "the kind {} can't be searched; name a DataStore, SearchEngine or ServingConfig",
            kind.name
        );
    }
    Ok(())
}

async fn search(google: &Client, config: &ResourceName, args: &Args) -> Result<Found, Failure> {
    let limit = usize::from(args.limit);
    let mut body = json!({"query": args.query, "pageSize": limit.min(PAGE_SIZE)});
    if let Some(filter) = &args.filter {
        body["filter"] = json!(filter);
    }
    let mut found = Found::default();
    while found.results.len() < limit {
        let mut request = Request::verb(config, "search", body.clone());
        request.only_reads = true;
        let page = google.json(&request).await?;
        let (results, token) = (items(&page["results"]), text(&page["nextPageToken"]));
        found.results.extend(results.iter().map(Hit::of));
        found.total_size = found
            .total_size
            .max(page["totalSize"].as_u64().unwrap_or_default());
        found.redirect_uri = page["redirectUri"].as_str().map(String::from);
        if results.is_empty() || token.is_empty() || token == text(&body["pageToken"]) {
            break;
        }
        body["pageToken"] = json!(token);
    }
    found.total_size = found.total_size.max(found.results.len() as u64);
    found.results.truncate(limit);
    Ok(found)
}

fn render(found: &Found) -> String {
    if let Some(uri) = &found.redirect_uri {
        return format!("A control redirects this query to {}\n", one_line(uri));
    }
    if found.results.is_empty() {
        return "No results. A search shows only what is indexed, and what your account may read.\n".into();
    }
    let heading = ["ID", "TITLE", "URI"].map(String::from);
    let rows = found.results.iter();
    let rows = rows.map(|hit| [&hit.id, &hit.title, &hit.uri].map(String::clone));
    let lines = table([heading].into_iter().chain(rows)).join("\n");
    format!(
        "{lines}\n\nResults: {} of {}.\n",
        found.results.len(),
        found.total_size
    )
}
