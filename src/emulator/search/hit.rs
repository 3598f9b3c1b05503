//! A document that a search found, and the text in it.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::bm25;
use crate::emulator::documents::{Version, name_of};
use crate::emulator::text;

const MAX_PASSAGE_CHARS: usize = 600;

static TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?is)<(?:script|style|title)\b.*?</(?:script|style|title)>|<[^>]*>")
        .expect("it is valid")
});
static TITLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?is)<title>(.*?)</title>").expect("it is valid"));

pub struct Hit<'a> {
    pub store: &'a str,
    pub id: &'a str,
    pub version: &'a Version,
    pub score: f64,
}

fn data_of(document: &Value) -> Value {
    match document["jsonData"].as_str() {
        Some(data) => serde_json::from_str(data).unwrap_or_default(),
        None => document["structData"].clone(),
    }
}

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

impl Hit<'_> {
    pub fn name(&self) -> String {
        name_of(self.store, self.id)
    }

    /// Its structured data, or null.
    pub fn data(&self) -> Value {
        data_of(&self.version.document())
    }

    /// The title and the address that Google derives from a file. A structured document has neither.
    pub fn derived(&self) -> Option<(String, String)> {
        let document = self.version.document();
        let uri = text(&document.get("content")?["uri"]);
        let file = uri.rsplit('/').next().unwrap_or_default();
        let in_markup = self
            .version
            .content
            .as_ref()
            .and_then(|it| TITLE.captures(it));
        let title = match (data_of(&document)["title"].as_str(), in_markup) {
            (Some(title), _) => title.into(),
            (None, Some(found)) => found[1].trim().into(),
            (None, None) => file.rsplit_once('.').map_or(file, |(stem, _)| stem).into(),
        };
        Some((title, uri.into()))
    }

    /// The text of its file, or else of its fields.
    fn body(&self) -> String {
        let document = self.version.document();
        match &self.version.content {
            Some(markup) if text(&document["content"]["mimeType"]).ends_with("ml") => {
                TAG.replace_all(markup, " ").into()
            }
            Some(content) => content.clone(),
            None => strings(&data_of(&document)).join("\n"),
        }
    }

    pub(super) fn indexed_text(&self) -> String {
        match self.derived() {
            Some((title, _)) => {
                format!(
                    "{title}\n{}\n{}",
                    self.body(),
                    strings(&self.data()).join("\n")
                )
            }
            None => self.body(),
        }
    }

    /// The paragraph that best fits the terms, on one line. Of a long one, only the best sentence.
    pub fn passage(&self, terms: &[String]) -> String {
        let best = |parts: Vec<&str>| {
            let scores = bm25::scores(terms, parts.iter());
            let ranked = parts.into_iter().zip(scores).rev();
            let best = ranked.max_by(|(_, a), (_, b)| a.total_cmp(b));
            best.map_or(String::new(), |(part, _)| part.into())
        };
        let body = self.body().replace('\r', "");
        let mut passage = best(
            body.split("\n\n")
                .filter(|it| !it.trim().is_empty())
                .collect(),
        );
        if passage.chars().count() > MAX_PASSAGE_CHARS {
            passage = best(
                passage
                    .lines()
                    .flat_map(|line| line.split_inclusive(". "))
                    .collect(),
            );
        }
        let line = passage.split_whitespace().collect::<Vec<_>>().join(" ");
        line.chars().take(MAX_PASSAGE_CHARS).collect()
    }

    /// As a SearchResult. A snippet is given for these terms, if there are any.
    pub(super) fn shown(&self, snippet_terms: Option<&[String]>) -> Value {
        let mut document = json!({"name": self.name(), "id": self.id});
        if let data @ Value::Object(_) = self.data() {
            document["structData"] = data;
        }
        if let Some((title, link)) = self.derived() {
            let derived = &mut document["derivedStructData"];
            *derived = json!({"title": title, "link": link});
            if let Some(terms) = snippet_terms {
                derived["snippets"] =
                    json!([{"snippet": self.passage(terms), "snippet_status": "SUCCESS"}]);
            }
        }
        json!({"id": self.id, "document": document})
    }
}
