//! The Sitemap kind.

use super::parts::*;

pub fn kind() -> Kind {
    let definition = define::<Spec>("Sitemap", "sitemaps").with::<UnderDataStore>();
    let naming = Naming::Assigned(Recognition {
        field: "uri",
        unique_title: Some(UniqueTitle {
            of_spec: |spec| text(&spec["uri"]).into(),
            normalize: |uri| uri.trim().into(),
        }),
        uid_label: None,
        grace: DEFAULT_GRACE,
    });
    let address = Address::new(&[Parent::DataStore], "siteSearchEngine/sitemaps").named(naming);
    let methods = Methods {
        read: Read::FromList,
        update: Update::Never,
        list: List::Inside {
            path: "siteSearchEngine/sitemaps:fetch",
            field: "sitemapsMetadata",
            member: "sitemap",
        },
        ..Methods::standard(None)
    };
    Kind::new(definition, address, methods, Holds::Settings)
}

/// A sitemap that guides the crawl of an advanced website data store. Google picks its id.
#[derive(JsonSchema)]
struct Spec {
    /// The sitemap's address.
    #[schemars(transform = field().min(1).max(2048).identity())]
    uri: String,
}
