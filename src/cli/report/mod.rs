//! `deop report`: the fleet as one web page. This file reads what `page` shows.

mod access;
mod markup;
mod page;

use std::path::PathBuf;

use k8s_openapi::jiff::Timestamp;

use super::history::{parse_time, timeline};
use super::options::Global;
use super::output::write_file;
use super::status::command::Selection;
use super::{CommandResult, exit_with, process, tell};

/// Write one web page on the fleet: what needs attention, each app, what changed, and who has access
#[derive(clap::Args)]
#[command(after_help = "Example:\n  deop report -A --unmanaged --since 7d --html week.html")]
pub struct Args {
    /// The file to write
    #[arg(long, value_name = "FILE")]
    html: PathBuf,
    /// Show the changes from this time on: 2026-03-10, or 7d for that long ago
    #[arg(long, value_name = "TIME", default_value = "7d", value_parser = parse_time)]
    since: Timestamp,
    #[command(flatten)]
    selection: Selection,
}

pub async fn run(args: Args, global: &Global) -> CommandResult {
    let client = args.selection.kube.client().await?;
    let seen = args.selection.read(&client, global).await?;
    let objects = &seen.objects;
    let histories = timeline::read(&client, objects).await?;
    let shown = histories.iter().filter(|history| {
        let projects = match (&history.former_apps, objects.cache.get(&history.key)) {
            (None, Some(cached)) => vec![cached.project()],
            (former, _) => former.iter().flatten().map(|it| it.project()).collect(),
        };
        let is_shown = |project: &&str| {
            args.selection
                .shows(&client, &history.key, project, &objects.projects)
        };
        projects.iter().any(is_shown)
    });
    let report = page::Report {
        changes: timeline::entries(&Vec::from_iter(shown), Some(args.since)),
        seen: &seen,
        since: args.since,
        now: process::now(),
    };
    write_file(&args.html, &report.write())?;
    tell(&format!("Wrote {}.", args.html.display()));
    exit_with(!seen.is_whole, false)
}
