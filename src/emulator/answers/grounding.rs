//! What an answer found, and which of that it quotes and cites.

use std::ops::Range;

use serde_json::{Value, json};

use crate::emulator::error::Refusal;
use crate::emulator::search::Found;
use crate::emulator::{Request, World};

const DEFAULT_RETRIEVED: u64 = 10;
/// Of each search, the best few are cited, if they score at least this share of the best one's score.
const CITED_SHARE: f64 = 0.5;
const MAX_CITED: usize = 3;

#[derive(Default)]
pub struct Grounded {
    pub text: String,
    references: Vec<Reference>,
}

struct Reference {
    document: String,
    /// The title and address of a file. A structured document has neither.
    derived: Option<(String, String)>,
    data: Value,
    passage: String,
    query: String,
    /// For one that is cited, the bytes of the text that quote it, once that is written.
    quote: Option<Range<usize>>,
}

impl Reference {
    fn document_metadata(&self) -> Value {
        let mut metadata = json!({"document": self.document});
        if let Some((title, uri)) = &self.derived {
            (metadata["title"], metadata["uri"]) = (json!(title), json!(uri));
        }
        metadata
    }
}

impl World {
    /// Adds what one search finds. `spec` is as for `find`, and may have `maxReturnResults`.
    pub(super) fn retrieve(
        &self,
        request: &Request,
        config: &str,
        query: &str,
        spec: &Value,
        grounded: &mut Grounded,
    ) -> Result<(), Refusal> {
        let Found {
            hits,
            terms,
            withheld,
        } = self.find(config, query, spec, self.caller(request))?;
        if let Some(refusal) = withheld.filter(|_| self.settings.workspace_refuses_answers) {
            return Err(refusal);
        }
        let most = spec["maxReturnResults"]
            .as_u64()
            .unwrap_or(DEFAULT_RETRIEVED);
        for (rank, hit) in hits.iter().take(most as usize).enumerate() {
            let document = hit.name();
            if grounded
                .references
                .iter()
                .any(|known| known.document == document)
            {
                continue;
            }
            let passage = hit.passage(&terms);
            let is_cited =
                rank < MAX_CITED && hit.score >= CITED_SHARE * hits[0].score && !passage.is_empty();
            grounded.references.push(Reference {
                document,
                derived: hit.derived(),
                data: hit.data(),
                passage,
                query: format!(
                    "{query} in {}",
                    hit.store.rsplit('/').next().unwrap_or_default()
                ),
                quote: is_cited.then(Range::default),
            });
        }
        Ok(())
    }
}

impl Grounded {
    /// The text is the opening, and then a line for each quote.
    pub fn write(&mut self, opening: String) {
        self.text = opening;
        for reference in &mut self.references {
            if let Some(quote) = &mut reference.quote {
                self.text.push('\n');
                let start = self.text.len();
                self.text += &format!("Found: \"{}\"", reference.passage);
                *quote = start..self.text.len();
            }
        }
    }

    /// The index of each cited reference, with its place in the text as Google writes that.
    fn quotes(&self) -> impl Iterator<Item = (usize, &Range<usize>, Value)> {
        self.references.iter().enumerate().filter_map(|(index, reference)| {
            let quote = reference.quote.as_ref()?;
            let place = json!({"startIndex": quote.start.to_string(), "endIndex": quote.end.to_string()});
            Some((index, quote, place))
        })
    }

    /// As an assistant's TextGroundingMetadata, if anything was found.
    pub fn metadata(&self) -> Option<Value> {
        let references: Vec<_> = (self.references.iter())
            .map(|it| json!({"content": it.passage, "documentMetadata": it.document_metadata()}))
            .collect();
        let segments: Vec<_> = self
            .quotes()
            .map(|(index, quote, mut segment)| {
                segment["text"] = json!(self.text[quote.clone()]);
                segment["referenceIndices"] = json!([index]);
                segment
            })
            .collect();
        (!references.is_empty()).then(|| json!({"references": references, "segments": segments}))
    }

    /// As an engine's Answer.
    pub fn answer(&self, by_agent: bool, with_citations: bool) -> Value {
        let reference = |it: &Reference| {
            let mut reference = match it.derived {
                Some(_) => {
                    json!({"chunkInfo": {"content": it.passage, "documentMetadata": it.document_metadata()}})
                }
                None => {
                    json!({"structuredDocumentInfo": {"document": it.document, "structData": it.data}})
                }
            };
            if by_agent {
                reference["queries"] = json!([it.query]);
            }
            reference
        };
        let citation = |(index, _, mut citation): (usize, _, Value)| {
            citation["sources"] = json!([{"referenceId": index.to_string()}]);
            citation
        };
        let mut answer = json!({"state": "SUCCEEDED", "answerText": self.text});
        if !self.references.is_empty() {
            answer["references"] = self.references.iter().map(reference).collect();
        }
        if with_citations && self.quotes().next().is_some() {
            answer["citations"] = self.quotes().map(citation).collect();
        }
        answer
    }
}
