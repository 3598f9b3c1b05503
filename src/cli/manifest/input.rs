//! Finds the files that `-f` names, and reads their text.

use std::io::Read;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::{Diagnostic, Folder, Severity};
use crate::model::text::decode;

const MAX_FILE_BYTES: u64 = 256 << 20;

/// Replaces each folder with its .yaml, .yml and .json files, as kubectl does.
pub fn files(
    paths: &[PathBuf],
    recursive: bool,
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<PathBuf> {
    let expand = |path: &PathBuf| match path.is_dir() {
        true => in_folder(path, recursive, diagnostics),
        false => vec![path.clone()],
    };
    paths.iter().flat_map(expand).collect()
}

/// `-` is standard input.
pub fn read_text(path: &Path) -> Result<String, String> {
    if path == "-" {
        text(Ok(crate::cli::process::stdin()))
    } else {
        text(std::fs::File::open(path))
    }
}

fn in_folder(folder: &Path, recursive: bool, diagnostics: &mut Vec<Diagnostic>) -> Vec<PathBuf> {
    let mut report = |severity: Severity, cause, path: &Path, message: &str| {
        let mut diagnostic = severity.in_file(&path.to_string_lossy(), message);
        diagnostic.folder = cause;
        diagnostics.push(diagnostic);
    };
    let depth = if recursive { usize::MAX } else { 1 };
    let entries = WalkDir::new(folder).min_depth(1).max_depth(depth);
    let mut found = Vec::new();
    for entry in entries.sort_by_file_name() {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                let message = format!("can't be listed: {error}");
                report(Severity::Error, None, folder, &message);
                continue;
            }
        };
        let path = entry.path();
        if !path.is_dir() {
            let ending = path.extension().and_then(|ending| ending.to_str());
            found.extend(matches!(ending, Some("yaml" | "yml" | "json")).then(|| path.into()));
        } else if !recursive && !entry.file_name().to_string_lossy().starts_with('.') {
            let message = "this folder was not read; add -R to read it";
            report(Severity::Warning, Some(Folder::NotRead), path, message);
        }
    }
    if found.is_empty() {
        let message = "holds no .yaml, .yml or .json file; check the path";
        report(Severity::Error, Some(Folder::Empty), folder, message);
    }
    found
}

fn text(source: std::io::Result<impl Read>) -> Result<String, String> {
    let mut bytes = Vec::new();
    source
        .and_then(|source| source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("can't be read: {error}"))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let limit = MAX_FILE_BYTES >> 20;
        return Err(format!("is over the limit of {limit} MiB; split it"));
    }
    decode(&bytes).map_err(|encoding| format!("is not valid {encoding}; save it as UTF-8"))
}
