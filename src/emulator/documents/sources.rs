//! What an import reads from: Cloud Storage buckets and BigQuery tables.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Map, Value};

/// In a name or a text that is made many times, this stands for the number of each copy.
const NUMBER: &str = "{n}";

#[derive(Default)]
pub struct Sources {
    buckets: HashMap<String, Bucket>,
    /// Rows as JSON, by `PROJECT.DATASET.TABLE`.
    tables: HashMap<String, Vec<String>>,
}

#[derive(Default)]
struct Bucket {
    folder: Option<PathBuf>,
    /// These go before the folder's files, which are never written. `None` is a file that was removed.
    files: BTreeMap<String, Option<Arc<str>>>,
}

pub enum File {
    OnDisk(PathBuf),
    InMemory(Arc<str>),
}

impl File {
    pub fn read(&self, max_bytes: u64) -> Result<Vec<u8>, String> {
        let size = match self {
            Self::OnDisk(path) => path.metadata().map_err(|error| error.to_string())?.len(),
            Self::InMemory(text) => text.len() as u64,
        };
        match self {
            _ if size > max_bytes => Err(format!(
                "The file has {size} bytes, and the limit is {max_bytes}."
            )),
            Self::OnDisk(path) => std::fs::read(path).map_err(|error| error.to_string()),
            Self::InMemory(text) => Ok(text.as_bytes().into()),
        }
    }
}

/// Hidden files, such as `.git`, are no part of the bucket.
fn files_in(folder: &Path) -> impl Iterator<Item = (String, File)> {
    let entries = walkdir::WalkDir::new(folder)
        .follow_links(true)
        .min_depth(1);
    entries
        .into_iter()
        .filter_entry(|entry| !entry.file_name().to_string_lossy().starts_with('.'))
        .flatten()
        .filter(|entry| entry.file_type().is_file())
        .filter_map(move |entry| {
            let name = entry.path().strip_prefix(folder).ok()?.to_str()?;
            let name = name.replace(std::path::MAIN_SEPARATOR, "/");
            Some((name, File::OnDisk(entry.into_path())))
        })
}

/// `*` stays within a folder, and `**` does not.
fn wildcard(pattern: &str) -> Result<regex::Regex, String> {
    let pattern = regex::escape(pattern)
        .replace(r"\*\*", ".*")
        .replace(r"\*", "[^/]*");
    regex::Regex::new(&format!("^{pattern}$")).map_err(|error| error.to_string())
}

fn copies(text: &str, count: Option<usize>) -> Vec<String> {
    match count {
        Some(count) => (1..=count)
            .map(|number| text.replace(NUMBER, &number.to_string()))
            .collect(),
        None => vec![text.into()],
    }
}

impl Sources {
    pub fn new(folders: &BTreeMap<String, PathBuf>) -> Self {
        let mut sources = Self::default();
        for (name, folder) in folders {
            sources.buckets.entry(name.clone()).or_default().folder = Some(folder.clone());
        }
        sources
    }

    /// The files that a `gs://` address or pattern names, by their addresses.
    pub fn matching(&self, uri: &str) -> Result<BTreeMap<String, File>, String> {
        let path = uri.trim_start_matches("gs://");
        let (name, pattern) = path.split_once('/').unwrap_or((path, ""));
        let bucket = self.buckets.get(name);
        let bucket = bucket.ok_or_else(|| format!("The bucket gs://{name} does not exist."))?;
        if !pattern.contains('*') {
            let file = match bucket.files.get(pattern) {
                Some(text) => text.clone().map(File::InMemory),
                None => (bucket.folder.iter().flat_map(|folder| files_in(folder)))
                    .find_map(|(path, file)| (path == pattern).then_some(file)),
            };
            return Ok(file.map(|file| (uri.into(), file)).into_iter().collect());
        }
        let pattern = wildcard(pattern)?;
        let on_disk = (bucket.folder.iter().flat_map(|folder| files_in(folder)))
            .filter(|(path, _)| !bucket.files.contains_key(path));
        let in_memory = (bucket.files.iter())
            .filter_map(|(path, text)| Some((path.clone(), File::InMemory(text.clone()?))));
        Ok(on_disk
            .chain(in_memory)
            .filter(|(path, _)| pattern.is_match(path))
            .map(|(path, file)| (format!("gs://{name}/{path}"), file))
            .collect())
    }

    pub fn table(&self, name: &str) -> Result<&[String], String> {
        let rows = self.tables.get(name).map(Vec::as_slice);
        rows.ok_or_else(|| format!("Not found: Table {name}"))
    }

    /// A file is a text, a list of JSON lines, or null to remove it. A count makes that many files
    /// where the name holds `{n}`, and else repeats the file's lines.
    pub fn put_files(&mut self, bucket: &str, files: &Map<String, Value>, count: Option<usize>) {
        let bucket = self.buckets.entry(bucket.into()).or_default();
        for (name, value) in files {
            let text = match value {
                Value::Null => None,
                Value::String(text) => Some(text.clone()),
                Value::Array(rows) => Some(rows.iter().map(|row| format!("{row}\n")).collect()),
                row => Some(format!("{row}\n")),
            };
            let texts = text.map(|text| copies(&text, count));
            if name.contains(NUMBER) {
                for (index, name) in copies(name, count).into_iter().enumerate() {
                    let text = texts.as_ref().map(|texts| texts[index].as_str().into());
                    bucket.files.insert(name, text);
                }
            } else {
                let text = texts.map(|texts| texts.concat().into());
                bucket.files.insert(name.clone(), text);
            }
        }
    }

    pub fn put_table(&mut self, name: &str, rows: &[Value], count: Option<usize>) {
        let rows = rows.iter().flat_map(|row| copies(&row.to_string(), count));
        self.tables.insert(name.into(), rows.collect());
    }

    pub fn remove_bucket(&mut self, name: &str) {
        self.buckets.remove(name);
    }

    pub fn remove_table(&mut self, name: &str) {
        self.tables.remove(name);
    }

    /// After this the folder is not empty, so the next import can't name it for its errors.
    pub(super) fn write_errors(&mut self, prefix: &str, errors: &[Value]) {
        let path = format!("{}/errors.json", prefix.trim_end_matches('/'));
        let (name, file) = (path.trim_start_matches("gs://").split_once('/')).unwrap_or_default();
        if !errors.is_empty() && self.buckets.contains_key(name) {
            let files = Map::from_iter([(file.into(), errors.into())]);
            self.put_files(name, &files, None);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_read_afresh_and_nothing_outside_it_is() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("served");
        std::fs::create_dir_all(folder.join("sub")).unwrap();
        let sources = Sources::new(&BTreeMap::from([("b".into(), folder.clone())]));
        let names = |uri: &str| Vec::from_iter(sources.matching(uri).unwrap().into_keys());
        assert!(names("gs://b/*").is_empty());
        for name in ["a.txt", "sub/b.txt", ".hidden", "../outside.txt"] {
            std::fs::write(folder.join(name), name).unwrap();
        }
        assert_eq!(names("gs://b/*"), ["gs://b/a.txt"]);
        assert_eq!(names("gs://b/**"), ["gs://b/a.txt", "gs://b/sub/b.txt"]);
        assert!(names("gs://b/../outside.txt").is_empty());
        let file = &sources.matching("gs://b/a.txt").unwrap()["gs://b/a.txt"];
        assert_eq!(file.read(5).unwrap(), b"a.txt");
        assert!(file.read(4).is_err());
    }
}
