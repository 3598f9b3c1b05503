//! Whether a source of an answer is the one that `cites`, `notCites` or `searches` names.

use percent_encoding::percent_decode_str;

/// Any of these may be empty.
#[derive(Default)]
pub struct Source<'a> {
    pub title: &'a str,
    pub uri: &'a str,
    pub domain: &'a str,
    /// The document's resource name.
    pub document: &'a str,
}

impl Source<'_> {
    pub fn is(&self, pattern: &str) -> bool {
        let decoded = percent_decode_str(self.uri).decode_utf8_lossy();
        let after_scheme = self.uri.split_once("://").unwrap_or_default().1;
        let host = after_scheme.split(['/', ':', '?', '#']).next();
        let is_its_domain = |domain: &str| {
            is_whole(pattern, domain)
                || (pattern.contains('.') && is_whole(&format!("*.{}", pattern.trim()), domain))
        };
        is_whole(pattern, self.title)
            || is_its_domain(self.domain)
            || host.is_some_and(is_its_domain)
            || has_segments(pattern, self.uri)
            || has_segments(pattern, &decoded)
            || names(pattern, self.document, &["dataStores", "documents"])
    }

    pub fn is_from(&self, data_store: &str) -> bool {
        let name = self.document.split("/branches/").next();
        name.is_some_and(|name| names(data_store, name, &["dataStores"]))
    }
}

/// One segment can only mean an id, or `projects` and `global` would match every name.
fn names(pattern: &str, name: &str, collections: &[&str]) -> bool {
    if pattern.contains('/') {
        return has_segments(pattern, name);
    }
    let segments = Vec::from_iter(name.split('/'));
    let mut pairs = segments.chunks_exact(2);
    pairs.any(|pair| collections.contains(&pair[0]) && is_whole(pattern, pair[1]))
}

fn has_segments(pattern: &str, address: &str) -> bool {
    let [pattern, address] = [pattern, address].map(|it| it.trim().replace(['?', '#'], "/"));
    let pattern = pattern.trim_matches('/');
    !pattern.is_empty()
        && !address.is_empty()
        && is_whole(&format!("*/{pattern}/*"), &format!("/{address}/"))
}

/// In any letter case, and with `*` for any text.
fn is_whole(pattern: &str, text: &str) -> bool {
    let [pattern, text] = [pattern, text].map(|it| it.trim().to_lowercase());
    let mut parts = pattern.split('*');
    let (first, last) = (parts.next().unwrap_or_default(), parts.next_back());
    let Some(rest) = text.strip_prefix(first).filter(|_| !text.is_empty()) else {
        return false;
    };
    let Some(last) = last else {
        return rest.is_empty();
    };
    let rest = parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1));
    rest.is_some_and(|rest| rest.ends_with(last))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: Source = Source {
        title: "Returns and Refunds",
        uri: "https://help.example.com/policies/gift%20cards/returns-internal?lang=en",
        domain: "",
        document: "projects/1/locations/global/collections/default_collection/dataStores/shop-docs/branches/0/documents/d7",
    };

    #[test]
    fn a_source_is_known_by_its_whole_title_its_domain_or_whole_segments() {
        for pattern in [
            "returns and refunds",
            "Returns*",
            "*and*",
            "help.example.com",
            "example.com",
            "returns-internal",
            "/policies/gift cards/",
            "https://help.example.com/policies",
            "policies/*/returns-*",
            "shop-docs",
            "dataStores/shop-docs",
            "d7",
            "*",
        ] {
            assert!(SOURCE.is(pattern), "{pattern}");
        }
    }

    #[test]
    fn a_part_of_a_word_or_of_every_name_matches_nothing() {
        for pattern in [
            "returns",
            "Refunds",
            "ample.com",
            "com",
            "help",
            "help.example",
            "policies/gift",
            "shop",
            "projects",
            "global",
            "d7*7",
            "",
            "/",
        ] {
            assert!(!SOURCE.is(pattern), "{pattern}");
        }
        assert!(!Source::default().is("*"));
    }

    #[test]
    fn searches_names_only_a_data_store() {
        let found = ["shop-docs", "shop-*", "dataStores/shop-docs", "shop", "d7"];
        assert_eq!(
            found.map(|it| SOURCE.is_from(it)),
            [true, true, true, false, false]
        );
    }
}
