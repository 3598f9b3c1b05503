//! Google resource names. Parsing is the one gate between users' text and a URL.

use std::fmt;
use std::str::FromStr;

/// `projects/{project}/locations/{location}`, then any number of `{collection}/{id}` pairs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ResourceName {
    project: String,
    location: String,
    pairs: Vec<(String, String)>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error(
    "{0:?} is not a resource name: write projects/PROJECT/locations/LOCATION/..., with only letters, digits, '-', '_' and '.' in each part"
)]
pub struct BadName(String);

const MAX_LENGTH: usize = 1024;

fn is_segment(text: &str) -> bool {
    text.chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        && text.chars().any(|c| c != '.')
}

/// Domain-scoped project ids look like `example.com:name`.
pub fn is_project(text: &str) -> bool {
    text.splitn(2, ':').all(is_segment)
}

/// A location becomes part of a host name, so it is one DNS label.
fn is_location(text: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
}

impl ResourceName {
    pub fn root(project: &str, location: &str) -> Result<Self, BadName> {
        if is_project(project) && is_location(location) {
            Ok(Self {
                project: project.into(),
                location: location.into(),
                pairs: Vec::new(),
            })
        } else {
            Err(BadName(format!("projects/{project}/locations/{location}")))
        }
    }

    pub fn child(&self, collection: &str, id: &str) -> Result<Self, BadName> {
        if !is_segment(collection) || !is_segment(id) {
            return Err(BadName(format!("{self}/{collection}/{id}")));
        }
        let mut child = self.clone();
        child.pairs.push((collection.into(), id.into()));
        Ok(child)
    }

    /// The name in the `name` field of one of Google's replies.
    pub fn of(resource: &serde_json::Value) -> Result<Self, BadName> {
        resource["name"].as_str().unwrap_or_default().parse()
    }

    pub fn parent(&self) -> Self {
        let mut parent = self.clone();
        parent.pairs.pop();
        parent
    }

    /// This name cut off after the given collection's pair.
    pub fn ancestor(&self, collection: &str) -> Option<Self> {
        let index = self.pairs.iter().position(|(name, _)| name == collection)?;
        Some(Self {
            pairs: self.pairs[..=index].to_vec(),
            ..self.clone()
        })
    }

    /// The same pairs under another name's project and location.
    pub fn rebased(&self, root: &Self) -> Self {
        Self {
            pairs: self.pairs.clone(),
            ..root.clone()
        }
    }

    pub fn project(&self) -> &str {
        &self.project
    }

    pub fn location(&self) -> &str {
        &self.location
    }

    pub fn id(&self) -> &str {
        self.pairs.last().map_or(&self.location, |(_, id)| id)
    }

    pub fn collection(&self) -> &str {
        self.pairs
            .last()
            .map_or("locations", |(collection, _)| collection)
    }

    pub fn id_in(&self, collection: &str) -> Option<&str> {
        self.pairs
            .iter()
            .find(|(name, _)| name == collection)
            .map(|(_, id)| id.as_str())
    }

    /// Everything but the project, which has two spellings.
    pub fn local_path(&self) -> String {
        self.pairs
            .iter()
            .fold(self.location.clone(), |path, (collection, id)| {
                path + "/" + collection + "/" + id
            })
    }
}

impl FromStr for ResourceName {
    type Err = BadName;

    fn from_str(text: &str) -> Result<Self, BadName> {
        let bad = || BadName(crate::text::shorten(text, 200));
        if text.len() > MAX_LENGTH {
            return Err(bad());
        }
        let segments: Vec<_> = text.split('/').collect();
        let ["projects", project, "locations", location, rest @ ..] = segments.as_slice() else {
            return Err(bad());
        };
        let (pairs, []) = rest.as_chunks() else {
            return Err(bad());
        };
        Self::root(project, location)
            .and_then(|root| {
                pairs
                    .iter()
                    .try_fold(root, |name, [collection, id]| name.child(collection, id))
            })
            .map_err(|_| bad())
    }
}

impl fmt::Display for ResourceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "projects/{}/locations/{}",
            self.project,
            self.local_path()
        )
    }
}

/// The Google APIs that deop calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Service {
    #[default]
    DiscoveryEngine,
    AiPlatform,
    ResourceManager,
    IamCredentials,
}

impl Service {
    pub fn name(self) -> &'static str {
        match self {
            Self::DiscoveryEngine => "discoveryengine",
            Self::AiPlatform => "aiplatform",
            Self::ResourceManager => "cloudresourcemanager",
            Self::IamCredentials => "iamcredentials",
        }
    }

    pub fn version(self) -> &'static str {
        match self {
            Self::DiscoveryEngine => "v1alpha",
            Self::AiPlatform | Self::IamCredentials => "v1",
            Self::ResourceManager => "v3",
        }
    }

    /// Whether the service is known to have this location. Google may have added others.
    pub fn is_known_in(self, location: &str) -> bool {
        match self {
            Self::DiscoveryEngine => [
                "global",
                "us",
                "eu",
                "ca",
                "in",
                "sg",
                "au",
                "asia-northeast1",
                "europe-west2",
            ]
            .contains(&location),
            _ => location.contains('-'),
        }
    }

    pub fn host(self, location: &str) -> String {
        match location {
            "global" => format!("{}.googleapis.com", self.name()),
            _ => format!("{location}-{}.googleapis.com", self.name()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;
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
                let url = reqwest::Url::parse(&format!("https://{host}/v1/{name}")).unwrap();
                prop_assert_eq!(url.path(), format!("/v1/{text}"));
                prop_assert!(url.host_str().unwrap().ends_with("discoveryengine.googleapis.com"));
            }
        }
    }
}
