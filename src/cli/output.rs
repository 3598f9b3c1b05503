//! What the commands print, and how.

use std::io::Write;

use super::{Failure, process};
use crate::model::invisible::escaped_in_json;
use crate::model::text::{is_unsafe, one_line, printable};

/// A longer cell is not cut, and moves the rest of its own line.
const WIDEST_COLUMN: usize = 64;
/// GitHub refuses a comment of over 65,536 characters.
pub const MAX_MARKDOWN: usize = 60_000;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

impl Format {
    pub fn show(self, json: &impl serde::Serialize, text: &str) -> Result<(), Failure> {
        match self {
            Self::Text => Ok(show(text)?),
            Self::Json => show_json(json),
        }
    }
}

/// Writes to standard output at once. The caller has made the text safe.
pub fn show(text: &str) -> std::io::Result<()> {
    let mut out = process::stdout();
    out.write_all(text.as_bytes()).and_then(|()| out.flush())
}

/// JSON escapes only the oldest control characters by itself. A terminal obeys others too, and hides some.
pub fn show_json(value: &impl serde::Serialize) -> Result<(), Failure> {
    let mut safe = String::new();
    for c in escaped_in_json(&serde_json::to_string_pretty(value)?).chars() {
        match is_unsafe(c) {
            true => safe += &format!("\\u{:04x}", u32::from(c)),
            false => safe.push(c),
        }
    }
    Ok(show(&(safe + "\n"))?)
}

/// Writes a line to standard error, with unsafe characters spelled out.
pub fn tell(message: &str) {
    drop(writeln!(process::stderr(), "{}", printable(message)));
}

/// Whole lines as a block of Markdown that nothing in them can end; nothing if there are none.
pub fn fenced(language: &str, lines: &str) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let longest_run = lines.split(|c| c != '`').map(str::len).fold(2, usize::max);
    let fence = "`".repeat(longest_run + 1);
    format!("\n{fence}{language}\n{lines}{fence}\n")
}

/// Also makes the folders above the file.
pub fn write_file(file: &std::path::Path, text: &str) -> Result<(), String> {
    let folders = file.parent().map_or(Ok(()), std::fs::create_dir_all);
    let written = folders.and_then(|()| std::fs::write(file, text));
    written.map_err(|error| format!("{}: {error}", file.display()))
}

/// A line for each row, with the columns aligned and each cell made safe.
pub fn table<const COLUMNS: usize>(
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> Vec<String> {
    let rows: Vec<_> = rows
        .into_iter()
        .map(|row| row.map(|cell| one_line(&cell)))
        .collect();
    let widths: [usize; COLUMNS] = std::array::from_fn(|column| {
        let lengths = rows.iter().map(|row| row[column].chars().count());
        lengths.max().unwrap_or_default().min(WIDEST_COLUMN)
    });
    let line = |row: &[String; COLUMNS]| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}  "));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}
