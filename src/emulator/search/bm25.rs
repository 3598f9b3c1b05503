//! Okapi BM25, with its usual constants.

const K1: f64 = 1.2;
const B: f64 = 0.75;

/// Without this list, nearly every question would match every English document.
const STOP_WORDS: [&str; 44] = [
    "a", "about", "an", "and", "any", "are", "as", "at", "be", "by", "can", "do", "does", "for",
    "from", "have", "how", "i", "if", "in", "is", "it", "many", "me", "much", "my", "of", "on",
    "or", "our", "s", "that", "the", "there", "this", "to", "we", "what", "when", "where", "which",
    "who", "with", "you",
];

/// In lower case, without stop words, and without the s of a plural.
pub fn words(text: &str) -> Vec<String> {
    text.to_lowercase()
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty() && STOP_WORDS.binary_search(word).is_err())
        .map(|word| match word.strip_suffix('s') {
            Some(stem) if stem.len() > 2 && !stem.ends_with('s') => stem.into(),
            _ => word.into(),
        })
        .collect()
}

/// One score for each text. It is zero where the text has none of the query's words.
pub fn scores(query: &[String], texts: impl Iterator<Item = impl AsRef<str>>) -> Vec<f64> {
    let measure = |text: &str| {
        let words = words(text);
        let count = |term| words.iter().filter(|word| *word == term).count() as f64;
        (words.len() as f64, query.iter().map(count).collect())
    };
    let texts: Vec<(f64, Vec<f64>)> = texts.map(|text| measure(text.as_ref())).collect();
    let total = texts.len() as f64;
    let mean_length = (texts.iter().map(|(length, _)| length).sum::<f64>() / total).max(1.0);
    let rarity = |term: usize| {
        let holders = texts
            .iter()
            .filter(|(_, counts)| counts[term] > 0.0)
            .count() as f64;
        (1.0 + (total - holders + 0.5) / (holders + 0.5)).ln()
    };
    let rarities: Vec<_> = (0..query.len()).map(rarity).collect();
    let score = |(length, counts): &(f64, Vec<f64>)| {
        let damping = K1 * (1.0 - B + B * length / mean_length);
        let terms = counts.iter().zip(&rarities);
        terms
            .map(|(count, rarity)| rarity * count * (K1 + 1.0) / (count + damping))
            .sum()
    };
    texts.iter().map(score).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_score_is_that_of_the_formula() {
        assert!(STOP_WORDS.is_sorted());
        let found = scores(&words("the Cats"), ["cat dog", "dog bird"].iter());
        // One text of two has the word, once, and is of mean length: ln(2) * 2.2 / 2.2.
        assert!((found[0] - 2_f64.ln()).abs() < 1e-9, "{found:?}");
        assert_eq!(found[1], 0.0);
    }
}
