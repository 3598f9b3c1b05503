//! The limits on what one object takes from ConfigMaps and Secrets. Whoever reads them does so through [`TextReader`].

use indexmap::IndexMap;

use super::limits;
use super::references::{Reference, Text};
use crate::model::api::{Condition, Reason};

/// Each use of a key counts, since each is a copy in the request.
const MAX_BYTES: usize = 4 << 20;
const MAX_SOURCES: usize = 500;

/// Asks for one ConfigMap or Secret at a time, so that only one is in memory, and for none once a limit is passed.
pub struct TextReader<'a> {
    references: &'a [Reference],
    /// For each ConfigMap or Secret that is still to be read, the indexes of the references to it. The last is next.
    unread: Vec<Vec<usize>>,
    texts: Vec<Result<Text, Condition>>,
    bytes: usize,
    refusal: Option<Condition>,
}

impl<'a> TextReader<'a> {
    pub fn new(references: &'a [Reference]) -> Self {
        let mut sources = IndexMap::<_, Vec<_>>::new();
        for (index, reference) in references.iter().enumerate() {
            let source = (&reference.kinds, &reference.name);
            sources.entry(source).or_default().push(index);
        }
        let refusal = sources.get_index(MAX_SOURCES).map(|(_, indexes)| {
            let what = format!("is over the limit of {MAX_SOURCES} ConfigMaps and Secrets for one object. Put several keys in one.");
            references[indexes[0]].condition(Reason::Invalid, &what)
        });
        Self {
            references,
            unread: sources.into_values().rev().collect(),
            texts: vec![Ok(Text::default()); references.len()],
            bytes: 0,
            refusal,
        }
    }

    /// A reference to the next ConfigMap or Secret to read. Follow it with `take`.
    pub fn next_source(&self) -> Option<&'a Reference> {
        let indexes = self.unread.last().filter(|_| self.refusal.is_none())?;
        Some(&self.references[indexes[0]])
    }

    /// `text` is asked for each key that the object uses of that ConfigMap or Secret.
    pub fn take(&mut self, mut text: impl FnMut(&Reference) -> Result<Text, Condition>) {
        for index in self.unread.pop().unwrap_or_default() {
            let reference = &self.references[index];
            let text = text(reference);
            if let Some(what) = text.as_ref().ok().and_then(|text| self.count(text)) {
                self.refusal = Some(reference.condition(Reason::Invalid, &what));
                return;
            }
            self.texts[index] = text;
        }
    }

    /// Adds a text to the total, and returns the error if that breaks a limit.
    fn count(&mut self, text: &Text) -> Option<String> {
        self.bytes += text.value.len();
        if self.bytes > MAX_BYTES {
            return Some(format!(
                "takes the object over the limit of {} MiB of text from ConfigMaps and Secrets, in which each use counts. Shorten the text, or use it in fewer fields.",
                MAX_BYTES >> 20
            ));
        }
        limits::excess_in_json(text.content()).map(|excess| format!("{excess}."))
    }

    /// The texts, in the order of the references. If a limit was broken, each is that error.
    pub fn finish(self) -> Vec<Result<Text, Condition>> {
        match self.refusal {
            Some(condition) => vec![Err(condition); self.references.len()],
            None => self.texts,
        }
    }
}
