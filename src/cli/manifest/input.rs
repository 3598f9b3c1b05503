//! From `-f` arguments to text.

use std::io::Read;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::{Diagnostic, Folder, Severity};

const MAX_FILE_BYTES: u64 = 256 << 20;

/// Each file's name and text, read one at a time. A folder gives its .yaml, .yml and .json files, as with kubectl.
pub fn files(
    paths: &[PathBuf],
    recursive: bool,
    diagnostics: &mut Vec<Diagnostic>,
) -> impl Iterator<Item = (String, Result<String, String>)> + use<> {
    let mut found = Vec::new();
    for path in paths {
        if path.is_dir() {
            found.extend(in_folder(path, recursive, diagnostics));
        } else {
            found.push(path.clone());
        }
    }
    found.into_iter().map(|path| {
        (
            if path == *"-" {
                "<stdin>".into()
            } else {
                path.display().to_string()
            },
            read_text(&path),
        )
    })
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
    let mut say = |cause: Option<Folder>, path: &Path, message: String| {
        let severity = if cause == Some(Folder::NotRead) {
            Severity::Warning
        } else {
            Severity::Error
        };
        let diagnostic = Diagnostic::in_file(severity, &path.display().to_string(), None, message);
        diagnostics.push(Diagnostic {
            folder: cause,
            ..diagnostic
        });
    };
    let mut found = Vec::new();
    for entry in WalkDir::new(folder)
        .min_depth(1)
        .max_depth(if recursive { usize::MAX } else { 1 })
        .sort_by_file_name()
    {
        match entry.map(walkdir::DirEntry::into_path) {
            Err(error) => say(None, folder, format!("can't be listed: {error}")),
            Ok(path) if path.is_dir() => {
                if !recursive
                    && !path
                        .file_name()
                        .is_some_and(|name| name.to_string_lossy().starts_with('.'))
                {
                    say(
                        Some(Folder::NotRead),
                        &path,
                        "this folder was not read; add -R to read it".into(),
                    );
                }
            }
            Ok(path) => found.extend(
                path.extension()
                    .is_some_and(|end| end == "yaml" || end == "yml" || end == "json")
                    .then_some(path),
            ),
        }
    }
    if found.is_empty() {
        say(
            Some(Folder::Empty),
            folder,
            "holds no .yaml, .yml or .json file; check the path".into(),
        );
    }
    found
}

fn text(source: std::io::Result<impl Read>) -> Result<String, String> {
    let mut bytes = Vec::new();
    source
        .and_then(|source| source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("can't be read: {error}"))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(format!(
            "is over the limit of {} MiB; split it",
            MAX_FILE_BYTES >> 20
        ));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (_, encoding, true) => Err(format!(
            "is not valid {}; save it as UTF-8",
            encoding.name()
        )),
    }
}
