//! The Google APIs that deop calls, and their hosts.

/// Where Discovery Engine is known to be.
pub const APP_LOCATIONS: [&str; 9] = [
    "global",
    "us",
    "eu",
    "ca",
    "in",
    "sg",
    "au",
    "asia-northeast1",
    "europe-west2",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Service {
    DiscoveryEngine,
    /// Discovery Engine's route to one agent, by the Agent2Agent protocol. Only v1 has it.
    A2a,
    AiPlatform,
    ModelArmor,
    ResourceManager,
    IamCredentials,
    PubSub,
    OpenId,
}

impl Service {
    pub fn name(self) -> &'static str {
        match self {
            Self::DiscoveryEngine | Self::A2a => "discoveryengine",
            Self::AiPlatform => "aiplatform",
            Self::ModelArmor => "modelarmor",
            Self::ResourceManager => "cloudresourcemanager",
            Self::IamCredentials => "iamcredentials",
            Self::PubSub => "pubsub",
            Self::OpenId => "openidconnect",
        }
    }

    pub fn version(self) -> &'static str {
        match self {
            Self::DiscoveryEngine => "v1alpha",
            Self::ResourceManager => "v3",
            _ => "v1",
        }
    }

    /// Whether the service is known to have this location. Google may have added others.
    pub fn is_known_in(self, location: &str) -> bool {
        match self {
            Self::DiscoveryEngine => APP_LOCATIONS.contains(&location),
            Self::ModelArmor => location.contains('-') || ["us", "eu"].contains(&location),
            _ => location.contains('-'),
        }
    }

    pub fn host(self, location: &str) -> String {
        match location {
            _ if self == Self::ModelArmor => {
                format!("{}.{location}.rep.googleapis.com", self.name())
            }
            "global" => format!("{}.googleapis.com", self.name()),
            _ => format!("{location}-{}.googleapis.com", self.name()),
        }
    }
}
