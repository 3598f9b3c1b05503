//! Reading an object's spec, with its links filled from the cluster.

use std::collections::HashMap;

use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};

use super::pass::Pass;
use super::{in_time, status_code};
use crate::api::problem::{Problem, Reason};
use crate::diff::links::{self, Found, Need};
use crate::diff::{Desired, Manifest};
use crate::json::Path;
use crate::schema::conform::{Class, conform};
use crate::text::with_causes;

impl Pass<'_> {
    pub async fn desired(&self) -> Result<Desired, Problem> {
        let mut spec = self.object.spec()?;
        // The stored object may be older or newer than this operator's schema.
        let findings = conform(self.kind.spec(), &mut spec, &Path::parse("spec"));
        if let Some(fault) = findings
            .iter()
            .find(|finding| finding.class != Class::Warning)
        {
            return Err(Reason::Invalid.because(format!("{}: {}", fault.path, fault.message)));
        }
        let (mut found, mut holders) = (Vec::new(), HashMap::new());
        for need in links::needs(self.kind, &spec) {
            let value = match need.key {
                Some(_) if need.is_secret() && spec["managementPolicy"] == "Observe" => {
                    Found::unread()
                }
                Some(_) => self.text(&need, &mut holders).await?,
                None => self.target(&need)?,
            };
            found.push((need, value));
        }
        let manifest = Manifest {
            kind: self.kind,
            name: self.key.name.clone(),
            uid: self.object.uid().into(),
            spec,
        };
        links::desire(
            manifest,
            found,
            &self.context.google.projects(),
            &self.context.settings.wiring,
        )
    }

    fn target(&self, need: &Need) -> Result<Found, Problem> {
        let index = self.context.store.lock();
        let candidates = need
            .kinds
            .iter()
            .filter_map(|kind| index.entries.get(&self.key.beside(kind, &need.name)));
        let target = need.one_of(
            candidates.collect(),
            "does not exist in this namespace and shard. Apply it, or correct the name.",
        )?;
        // An object that already stands on its target is not knocked over by an edit of the target.
        let name = target
            .resource_name
            .as_ref()
            .filter(|_| target.is_usable() || self.status.holds());
        match name.and_then(|name| name.parse().ok()) {
            Some(name) => Ok(Found::Object(target.kind, name)),
            None => Err(need.problem(Reason::WaitingForDependency, "is not ready yet.")),
        }
    }

    /// ConfigMaps and Secrets are read when needed and never cached.
    async fn text(
        &self,
        need: &Need,
        holders: &mut HashMap<(&'static str, String), DynamicObject>,
    ) -> Result<Found, Problem> {
        let id = (need.kinds[0], need.name.clone());
        if !holders.contains_key(&id) {
            let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", id.0));
            let api = Api::<DynamicObject>::namespaced_with(
                self.context.kube.clone(),
                &self.key.namespace,
                &resource,
            );
            let holder =
                in_time(api.get(&need.name))
                    .await
                    .map_err(|error| match status_code(&error) {
                        Some(404) => need.problem(
                            Reason::WaitingForDependency,
                            "does not exist. Create it, or correct the name.",
                        ),
                        Some(403) => need.problem(
                            Reason::PermissionDenied,
                            "can't be read. Give the operator's ServiceAccount access to it.",
                        ),
                        _ => need.problem(
                            Reason::Retrying,
                            &format!("can't be read: {}", with_causes(&error)),
                        ),
                    })?;
            holders.insert(id.clone(), holder);
        }
        let holder = &holders[&id];
        Ok(Found::Text {
            value: need.text_in(&holder.data)?,
            version: Some(links::version(&holder.metadata)),
        })
    }
}
