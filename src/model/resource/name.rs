//! Google's resource names. Text from users reaches a URL only after it has been parsed as one.

use std::fmt;
use std::str::FromStr;

/// `projects/{project}/locations/{location}`, then any number of segments.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ResourceName(Box<str>);

#[derive(Debug, PartialEq, thiserror::Error)]
#[error(
    "{0:?} is not a resource name: write projects/PROJECT/locations/LOCATION/..., with only letters, digits, '-', '_' and '.' in each part"
)]
pub struct BadName(String);

const MAX_LENGTH: usize = 1024;

fn is_word(text: &str) -> bool {
    let is_allowed = |c: u8| c.is_ascii_alphanumeric() || matches!(c, b'-' | b'_' | b'.');
    text.bytes().all(is_allowed) && text.bytes().any(|c| c != b'.')
}

/// Google names collections in the plural, and singletons in the singular.
fn is_collection(word: &str) -> bool {
    word.ends_with('s')
}

/// Domain-scoped project ids look like `example.com:name`.
pub fn is_project(text: &str) -> bool {
    text.splitn(2, ':').all(is_word)
}

/// A location becomes part of a host name, so it is one DNS label.
fn is_location(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    !text.is_empty() && text.chars().all(is_allowed)
}

/// The project of a name that starts with `projects/`, and the id of the top-level resource that it is or lives under.
/// There is no id for a whole location or collection, or for a name with parts such as `..`.
pub fn project_and_top_level_id(name: &str) -> (&str, Option<&str>) {
    let words: Vec<_> = name.split('/').skip(1).collect();
    let below = match words.as_slice() {
        [_, "locations", _, below @ ..] | [_, below @ ..] => below,
        [] => &[],
    };
    let id = match below {
        _ if !below.iter().all(|word| is_word(word)) => None,
        ["collections", "default_collection"] => None,
        ["collections", _, "engines" | "dataStores", id, ..] | [_, id, ..] | [id] => Some(*id),
        [] => None,
    };
    (words.first().copied().unwrap_or_default(), id)
}

impl ResourceName {
    fn checked(text: String, is_valid: bool) -> Result<Self, BadName> {
        match is_valid {
            true => Ok(Self(text.into())),
            false => Err(BadName(text)),
        }
    }

    pub fn root(project: &str, location: &str) -> Result<Self, BadName> {
        let text = ["projects", project, "locations", location].join("/");
        Self::checked(text, is_project(project) && is_location(location))
    }

    pub fn child(&self, collection: &str, id: &str) -> Result<Self, BadName> {
        let text = [&self.0, collection, id].join("/");
        let is_valid = is_word(collection) && is_collection(collection) && is_word(id);
        Self::checked(text, is_valid)
    }

    pub fn singleton(&self, word: &str) -> Result<Self, BadName> {
        let text = [&self.0, word].join("/");
        Self::checked(text, is_word(word) && !is_collection(word))
    }

    /// The name in the `name` field of one of Google's replies.
    pub fn of(resource: &serde_json::Value) -> Result<Self, BadName> {
        resource["name"].as_str().unwrap_or_default().parse()
    }

    /// The collection and id of each level below the location. A singleton, such as `aclConfig`, has its word for both.
    fn segments(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut words = self.0.split('/').skip(4);
        std::iter::from_fn(move || {
            let word = words.next()?;
            let id = if is_collection(word) {
                words.next()?
            } else {
                word
            };
            Some((word, id))
        })
    }

    /// A location is its own parent.
    pub fn parent(&self) -> Self {
        let cut = match self.segments().last() {
            Some((collection, id)) if is_collection(collection) => collection.len() + id.len() + 2,
            Some((singleton, _)) => singleton.len() + 1,
            None => 0,
        };
        Self(self.0[..self.0.len() - cut].into())
    }

    /// From the parent up to the location.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        let above = |name: &Self| name.segments().next().map(|_| name.parent());
        std::iter::successors(above(self), above)
    }

    /// This name, or the one above it, that is in the given collection.
    pub fn ancestor(&self, collection: &str) -> Option<Self> {
        let mut levels = std::iter::once(self.clone()).chain(self.ancestors());
        levels.find(|name| name.collection() == collection)
    }

    /// The same segments under another name's project and location.
    pub fn rebased(&self, other: &Self) -> Self {
        let below = &self.local_path()[self.location().len()..];
        let (project, location) = (other.project(), other.location());
        Self(format!("projects/{project}/locations/{location}{below}").into())
    }

    pub fn project(&self) -> &str {
        self.0.split('/').nth(1).unwrap_or_default()
    }

    pub fn location(&self) -> &str {
        self.0.split('/').nth(3).unwrap_or_default()
    }

    /// The last word of the name.
    pub fn id(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    /// The collection that it is in. For a singleton, that is its own last word.
    pub fn collection(&self) -> &str {
        self.segments().last().map_or("locations", |(it, _)| it)
    }

    /// The operations of target sites are directly under that collection, where a site's id would be.
    pub fn is_operation(&self) -> bool {
        self.collection() == "operations" || self.id_in("targetSites") == Some("operations")
    }

    pub fn id_in(&self, collection: &str) -> Option<&str> {
        let (_, id) = self.segments().find(|(it, _)| *it == collection)?;
        Some(id)
    }

    /// Whether it is the other, or below it. The projects are not compared.
    pub fn is_within(&self, other: &Self) -> bool {
        let rest = self.local_path().strip_prefix(other.local_path());
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// Everything from the location on. The project is left out, as it has two spellings.
    pub fn local_path(&self) -> &str {
        self.0.splitn(4, '/').last().unwrap_or_default()
    }
}

impl FromStr for ResourceName {
    type Err = BadName;

    fn from_str(text: &str) -> Result<Self, BadName> {
        let bad = || BadName(crate::model::text::shorten(text, 200));
        if text.len() > MAX_LENGTH {
            return Err(bad());
        }
        let words: Vec<_> = text.split('/').collect();
        let ["projects", project, "locations", location, below @ ..] = words.as_slice() else {
            return Err(bad());
        };
        let mut is_valid = is_project(project) && is_location(location);
        let mut below = below.iter();
        while let Some(word) = below.next() {
            is_valid &= is_word(word);
            if is_collection(word) {
                is_valid &= below.next().is_some_and(|id| is_word(id));
            }
        }
        is_valid.then(|| Self(text.into())).ok_or_else(bad)
    }
}

impl fmt::Display for ResourceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::resource::Service;
    use crate::model::testing::seeded;
    use proptest::prelude::*;

    #[test]
    fn reads_real_names() {
        let text = "projects/example.com:app/locations/eu/collections/default_collection/engines/name-123_1742357955434";
        let name: ResourceName = text.parse().unwrap();
        assert_eq!(
            (name.project(), name.location(), name.id()),
            ("example.com:app", "eu", "name-123_1742357955434")
        );
        assert_eq!(name.to_string(), text);
    }

    #[test]
    fn every_name_leads_to_its_top_level_resource() {
        for (below, id) in [
            (
                "locations/eu/collections/c/engines/e/assistants/a",
                Some("e"),
            ),
            ("locations/eu/dataStores/d", Some("d")),
            ("locations/eu/collections/jira/dataConnector", Some("jira")),
            ("locations/eu/aclConfig", Some("aclConfig")),
            ("secrets/token/versions/1", Some("token")),
            ("locations/eu/collections/default_collection", None),
            ("locations/eu/dataStores/mine/../theirs", None),
            ("locations/eu", None),
        ] {
            let name = format!("projects/p/{below}");
            assert_eq!(project_and_top_level_id(&name), ("p", id), "{below}");
        }
    }

    #[test]
    fn a_singleton_has_no_id() {
        let store = "projects/p/locations/eu/collections/c/dataStores/d";
        let site: ResourceName = format!("{store}/siteSearchEngine/targetSites/7")
            .parse()
            .unwrap();
        assert_eq!((site.collection(), site.id()), ("targetSites", "7"));
        assert_eq!(site.parent().collection(), "siteSearchEngine");
        assert_eq!(site.parent().parent().to_string(), store);
        assert_eq!(site.ancestor("dataStores"), Some(site.parent().parent()));
    }

    #[test]
    fn an_operation_is_told_from_what_is_only_called_so() {
        for (below, is_operation) in [
            ("operations/7", true),
            ("dataStores/d/siteSearchEngine/operations/7", true),
            (
                "dataStores/d/siteSearchEngine/targetSites/operations/7",
                true,
            ),
            ("dataStores/d/siteSearchEngine/targetSites/7", false),
            ("dataStores/operations/completionConfig", false),
        ] {
            let name: ResourceName = format!("projects/p/locations/eu/{below}").parse().unwrap();
            assert_eq!(name.is_operation(), is_operation, "{below}");
        }
    }

    #[test]
    fn refuses_what_would_alter_a_url() {
        for tail in [
            "eu/engines/..",
            "eu/engines/a?b",
            "eu/engines/a:delete",
            "eu/engines",
            "evil.com",
            "eu/e/a%2f",
        ] {
            assert!(
                format!("projects/p/locations/{tail}")
                    .parse::<ResourceName>()
                    .is_err(),
                "{tail}"
            );
        }
    }

    proptest! {
        #![proptest_config(seeded(4000))]

        #[test]
        fn fuzz_an_accepted_name_is_its_own_url(
            text in r"(projects/|.{0,2})([a-z1:.]{1,4}|.{0,3})/locations/([a-z-]{1,3}|.{0,3})(/([a-z._]{1,3}|[a-z?#%@:\\ .]{0,3}|.)){0,4}"
        ) {
            if let Ok(name) = text.parse::<ResourceName>() {
                prop_assert_eq!(name.to_string(), text.clone());
                let host = Service::DiscoveryEngine.host(name.location());
                let url = url::Url::parse(&format!("https://{host}/v1/{name}")).unwrap();
                prop_assert_eq!(url.path(), format!("/v1/{text}"));
                prop_assert!(url.host_str().unwrap().ends_with("discoveryengine.googleapis.com"));
            }
        }
    }
}
