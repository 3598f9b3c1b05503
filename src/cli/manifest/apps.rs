//! Warns of apps that Google would refuse or could not change later, as far as the files show.

use std::collections::{BTreeSet, HashMap};

use super::{Diagnostic, ManifestSet, Severity};
use crate::model::api::ObjectKey;
use crate::model::app_limits::{self, STORES};
use crate::model::json::{items, text};
use crate::model::resource::ResourceName;
use crate::model::schema::Gives;
use crate::reconcile::diff::{Manifest, references};

const ONLY_STORE: &str = "gives the app one data store, which only Google's console can later add to, remove or \
    replace; unless the app exists already, list two or more";

/// An engine's data stores.
struct Stores {
    ids: BTreeSet<String>,
    /// It also has those of a connector that is not among the files.
    has_unknown: bool,
}

impl ManifestSet {
    pub(super) fn warn_of_app_limits(&mut self) {
        let named = |collection: &'static str| {
            let all = self.valid();
            all.filter(move |(_, it)| it.kind.address.collection() == collection)
                .filter_map(|(key, it)| Some((self.resource_name(key).ok()?, key, it)))
        };
        let websites = named("dataStores").filter(|(.., it)| app_limits::is_website(&it.spec));
        let websites: BTreeSet<_> = websites.map(|(name, ..)| name).collect();
        let tools = self.tools();
        let (mut warnings, mut store_counts) = (Vec::new(), HashMap::new());
        for (name, key, engine) in named("engines") {
            let stores = self.stores_of(key, engine);
            let is_a_tool = tools.contains(key);
            let found =
                warnings_of_engine(&name, engine, &stores, is_a_tool, &websites).into_iter();
            warnings.extend(found.filter_map(|it| self.warning(key, STORES, it)));
            store_counts.insert(name, stores.ids.len());
        }
        for (name, key, control) in named("controls") {
            if let Some(action) = app_limits::action_needing_one_store(&control.spec)
                && store_counts.get(&name.parent()) > Some(&1)
            {
                warnings.extend(self.warning(key, action, app_limits::unsupported_action(action)));
            }
        }
        self.diagnostics.extend(warnings);
    }

    /// The search apps that frames query.
    fn tools(&self) -> BTreeSet<ObjectKey> {
        let mut tools = BTreeSet::new();
        for (key, manifest) in self.valid() {
            for reference in references::in_spec(manifest.kind, &manifest.spec) {
                if matches!(reference.gives(), Some(Gives::ServingConfig)) {
                    tools.extend(self.target(key, &reference).ok().cloned());
                }
            }
        }
        tools
    }

    /// An object that only observes sends nothing that Google could refuse.
    fn warning(&self, key: &ObjectKey, field: &str, message: String) -> Option<Diagnostic> {
        let entry = &self.objects[key];
        let warning = entry.diagnostic(Severity::Warning, message);
        (!entry.manifest.observes()).then(|| warning.in_field(&format!("spec.{field}")))
    }

    fn stores_of(&self, key: &ObjectKey, engine: &Manifest) -> Stores {
        let written = items(&engine.spec[STORES]).iter();
        let mut stores = Stores {
            ids: written.map(|id| text(id).into()).collect(),
            has_unknown: false,
        };
        for reference in references::in_spec(engine.kind, &engine.spec) {
            let target = self.target(key, &reference).ok();
            let found = target.and_then(|key| Some((self.resource_name(key).ok()?, key)));
            match (reference.gives(), found) {
                (Some(Gives::Id), Some((name, _))) => drop(stores.ids.insert(name.id().into())),
                (Some(Gives::Id), None) => drop(stores.ids.insert(reference.name.clone())),
                (Some(Gives::DataStores), Some((name, key))) => {
                    let made = predicted_stores(&name, &self.objects[key].manifest);
                    stores.has_unknown |= made.is_empty();
                    stores.ids.extend(made);
                }
                (Some(Gives::DataStores), None) => stores.has_unknown = true,
                _ => {}
            }
        }
        stores
    }
}

fn predicted_stores(name: &ResourceName, Manifest { kind, spec, .. }: &Manifest) -> Vec<String> {
    let Some((predict, data_stores)) = kind.predict.zip(kind.data_stores) else {
        return Vec::new();
    };
    let mut connector = spec.clone();
    predict(name, &mut connector);
    data_stores(&connector)
}

fn warnings_of_engine(
    name: &ResourceName,
    Manifest { kind, spec, .. }: &Manifest,
    stores: &Stores,
    is_a_tool: bool,
    websites: &BTreeSet<ResourceName>,
) -> Vec<String> {
    let mut warnings = Vec::new();
    let solution_type = kind.marker.map_or("", |(_, value)| value);
    let has_one = stores.ids.len() == 1 && !stores.has_unknown;
    // A tool is meant to search one thing, and another app can take its place at any time.
    if has_one && !is_a_tool && app_limits::may_have_several_stores(solution_type, spec) {
        warnings.push(ONLY_STORE.into());
    }
    if app_limits::is_gemini_enterprise(spec) {
        let store = |id| name.parent().child("dataStores", id);
        let ids = stores.ids.iter().map(String::as_str);
        let refused = ids.filter(|id| store(*id).is_ok_and(|it| websites.contains(&it)));
        warnings.extend(refused.map(app_limits::unsupported_website));
    }
    warnings
}
