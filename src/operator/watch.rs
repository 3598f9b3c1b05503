//! Watches: our objects into the object cache, and the rest into triggers.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Debug;
use std::sync::Arc;

use futures::future::{BoxFuture, Shared};
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use kube::api::{Api, PartialObjectMeta};
use kube::runtime::utils::Backoff;
use kube::runtime::watcher::{self, DefaultBackoff, Event};
use kube::{Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::{GuardrailDuty, Operator, changes};
use crate::cluster::NewClient;
use crate::cluster::in_time;
use crate::model::api::{API_VERSION, Object, ObjectKey, ProjectAccess};
use crate::model::kinds::{GUARDRAILS, PROJECT_ACCESS};
use crate::model::resource::Kind;
use crate::model::schema::{Source, crd};
use crate::model::text::{one_line, with_causes};
use crate::reconcile::diff::references::{CONFIG_MAP, SECRET};
use crate::reconcile::guardrail::{Guardrail, Guardrails};
use crate::reconcile::schedule::{Priority, Seen};

type Events<K> = BoxStream<'static, watcher::Result<Event<K>>>;

/// The watches that share a connection: those of one namespace, or those of cluster-scoped kinds.
struct Watches<'a> {
    operator: &'a Arc<Operator>,
    client: kube::Client,
    /// The client's first call. Calls that begin before it has a connection each open one.
    connected: Shared<BoxFuture<'static, ()>>,
    tasks: &'a mut JoinSet<()>,
    /// Each watch drops its copy once it has listed.
    listing: mpsc::Sender<()>,
}

/// Returns a future that ends when every watch has listed, so that the object cache is whole before the first reconcile.
/// It doesn't wait for a namespace that the operator may not list.
pub fn start(
    operator: &Arc<Operator>,
    new_client: &NewClient,
    tasks: &mut JoinSet<()>,
) -> impl Future<Output = ()> + use<> {
    let (listing, mut listed) = mpsc::channel(1);
    let settings = &operator.settings;
    let is_config_map = |source: &Source| matches!(source, Source::ConfigMap);
    let mut specs = settings.kinds.iter().map(|kind| kind.spec());
    let reads_config_maps = specs.any(|spec| spec.references_to(is_config_map));
    for namespace in settings.scopes() {
        let namespace = namespace.map(String::from);
        let mut watches = Watches::new(operator, new_client(), tasks, listing.clone());
        for kind in &settings.kinds {
            watches.objects(kind, namespace.clone());
        }
        if reads_config_maps {
            watches.texts::<ConfigMap>(CONFIG_MAP, namespace.clone());
        }
        if settings.reads_secrets {
            watches.texts::<Secret>(SECRET, namespace);
        }
    }
    let mut watches = Watches::new(operator, new_client(), tasks, listing);
    if settings.guardrails != GuardrailDuty::Ignore {
        watches.guardrails();
    }
    if settings.require_project_access {
        watches.accesses();
        watches.namespaces();
    }
    async move { listed.recv().await.unwrap_or_default() }
}

impl<'a> Watches<'a> {
    fn new(
        operator: &'a Arc<Operator>,
        client: kube::Client,
        tasks: &'a mut JoinSet<()>,
        listing: mpsc::Sender<()>,
    ) -> Self {
        let first = client.clone();
        let connect =
            async move { drop(in_time(first.list_api_group_resources(API_VERSION)).await) };
        Self {
            operator,
            client,
            connected: connect.boxed().shared(),
            tasks,
            listing,
        }
    }

    fn spawn<K>(
        &mut self,
        what: &'static str,
        namespace: Option<String>,
        watch: impl Fn() -> Events<K> + Send + 'static,
        mut handle: impl FnMut(&Operator, Event<K>) + Send + 'static,
    ) where
        K: Send + 'static,
    {
        let (operator, mut listing) = (self.operator.clone(), Some(self.listing.clone()));
        let connected = self.connected.clone();
        self.tasks.spawn(async move {
            connected.await;
            let (mut events, mut backoff) = (watch(), DefaultBackoff::default());
            while let Some(event) = events.next().await {
                let error = match event {
                    Ok(event) => {
                        let listed = matches!(event, Event::InitDone);
                        if !matches!(event, Event::Init) {
                            backoff.reset();
                        }
                        handle(&operator, event);
                        if listed {
                            allow(&operator, namespace.as_deref(), what);
                            listing.take();
                        }
                        continue;
                    }
                    Err(error) => error,
                };
                let cause = one_line(&with_causes(&error));
                match (status_code(&error), &namespace) {
                    (Some(403), Some(namespace)) => {
                        if operator.scheduler.change(|it| it.forbid(namespace, what)) {
                            tracing::warn!(
                                "can't watch {what} in {namespace}, so nothing there is reconciled: {cause}. \
                                 Restore the operator's Role, or take the namespace out of watchNamespaces"
                            );
                        }
                        listing.take();
                        // A watch that resumed would not say when it has caught up. A fresh list does.
                        events = watch();
                    }
                    (Some(404), _) if matches!(error, watcher::Error::InitialListFailed(_)) => {
                        tracing::warn!(
                            "can't watch {what}: {cause}. Install the CRDs: upgrade the Helm release that has them, or else run {}",
                            crd::INSTALL_COMMAND
                        );
                        // A kind with no CRD has no objects, so the others need not wait for it.
                        allow(&operator, namespace.as_deref(), what);
                        listing.take();
                    }
                    // The API server has forgotten where the watch was, which a fresh list mends.
                    (Some(410), _) => tracing::debug!("listing {what} again: {cause}"),
                    _ => tracing::warn!("can't watch {what}: {cause}"),
                }
                tokio::time::sleep(backoff.next().unwrap_or_default()).await;
            }
        });
    }

    fn objects(&mut self, kind: &'static Kind, namespace: Option<String>) {
        let (client, resource) = (self.client.clone(), kind.api_resource());
        let api = match &namespace {
            Some(namespace) => Api::<Object>::namespaced_with(client, namespace, &resource),
            None => Api::all_with(client, &resource),
        };
        let selector = self.operator.settings.selector.clone();
        let (mut listed, scope) = (HashSet::new(), namespace.clone());
        // A deleted object must not act before its successor, on some later page, is known.
        let mut deleted = Vec::new();
        let handle = move |operator: &Operator, event: Event<Object>| {
            let scheduler = &operator.scheduler;
            let put = |object: Object| scheduler.put(kind, object.into(), Seen::InWatch);
            match event {
                Event::Init => {
                    listed.clear();
                    deleted.clear();
                }
                Event::InitApply(object) => {
                    listed.insert(ObjectKey::of(kind.name, object.meta()));
                    match object.is_deleting() {
                        true => deleted.push(object),
                        false => put(object),
                    }
                }
                Event::InitDone => {
                    deleted.drain(..).for_each(put);
                    let listed = std::mem::take(&mut listed);
                    scheduler.change(|it| it.retain(kind, scope.as_deref(), &listed));
                }
                Event::Apply(object) => put(object),
                Event::Delete(object) => {
                    let key = ObjectKey::of(kind.name, object.meta());
                    operator.checks.cancel(&key);
                    scheduler.change(|it| it.remove(&key));
                }
            }
        };
        self.spawn(
            kind.plural,
            namespace,
            list_and_watch(api, selector),
            handle,
        );
    }

    /// Only metadata is watched, and none of it is kept.
    fn texts<K>(&mut self, kind: &'static str, namespace: Option<String>)
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
        K: Clone + Debug + Send + 'static,
    {
        let client = self.client.clone();
        let api = match &namespace {
            Some(namespace) => Api::<PartialObjectMeta<K>>::namespaced(client, namespace),
            None => Api::all(client),
        };
        let (scope, watch) = (namespace.clone(), move || changes::watch(api.clone()));
        self.spawn(kind, namespace, watch, move |operator, event| {
            operator.scheduler.change(|it| match event {
                Event::Apply(source) | Event::Delete(source) => {
                    it.trigger_referrers(&ObjectKey::of(kind, source.meta()), Priority::Urgent);
                }
                _ => it.trigger_all_referrers(kind, scope.as_deref()),
            });
        });
    }

    /// Watches cluster-scoped objects, and keeps what `read` takes from each, by name. `changed` gets all of that.
    fn mirror<K, T>(
        &mut self,
        what: &'static str,
        api: Api<K>,
        read: fn(&Operator, &K) -> Option<T>,
        changed: fn(&Operator, BTreeMap<String, T>),
    ) where
        K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
        T: Clone + PartialEq + Send + 'static,
    {
        let (mut current, mut listing) = (BTreeMap::new(), BTreeMap::new());
        self.spawn(
            what,
            None,
            list_and_watch(api, None),
            move |operator, event| {
                let entry = |object: &K| Some((object.name_any(), read(operator, object)?));
                let next = match &event {
                    Event::Init => return listing.clear(),
                    Event::InitApply(object) => return listing.extend(entry(object)),
                    Event::InitDone => std::mem::take(&mut listing),
                    Event::Apply(object) | Event::Delete(object) => {
                        let mut next = current.clone();
                        next.remove(&object.name_any());
                        if let Event::Apply(_) = event {
                            next.extend(entry(object));
                        }
                        next
                    }
                };
                if std::mem::replace(&mut current, next) != current {
                    changed(operator, current.clone());
                }
            },
        );
    }

    fn accesses(&mut self) {
        let api = Api::all_with(self.client.clone(), &PROJECT_ACCESS.api_resource());
        let read = |_: &Operator, object: &Object| object.spec::<ProjectAccess>().ok();
        self.mirror(PROJECT_ACCESS.plural, api, read, |operator, accesses| {
            let scheduler = &operator.scheduler;
            scheduler.change(|it| it.change_access(|all| all.accesses = accesses));
        });
    }

    fn guardrails(&mut self) {
        let api = Api::all_with(self.client.clone(), &GUARDRAILS.api_resource());
        let read = |operator: &Operator, object: &Object| {
            Guardrail::of(object, &operator.settings.lifecycle.wiring).map(Arc::new)
        };
        self.mirror(GUARDRAILS.plural, api, read, |operator, all| {
            let (scheduler, projects) = (&operator.scheduler, operator.google.projects().clone());
            let all = Guardrails::new(all.into_values());
            if scheduler.change(|it| it.change_guardrails(all, &projects)) {
                operator.guardrails.spec_changed.notify_one();
            }
        });
    }

    fn namespaces(&mut self) {
        let api = Api::all(self.client.clone());
        let read = |_: &Operator, it: &PartialObjectMeta<Namespace>| Some(it.labels().clone());
        self.mirror("namespaces", api, read, |operator, labels| {
            let scheduler = &operator.scheduler;
            scheduler.change(|it| it.change_access(|all| all.namespace_labels = labels));
        });
    }
}

fn list_and_watch<K>(api: Api<K>, selector: Option<String>) -> impl Fn() -> Events<K> + Send
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let config = watcher::Config {
        label_selector: selector,
        ..watcher::Config::default().page_size(250)
    };
    move || watcher::watcher(api.clone(), config.clone()).boxed()
}

fn allow(operator: &Operator, namespace: Option<&str>, watch: &'static str) {
    if let Some(namespace) = namespace
        && operator.scheduler.change(|it| it.allow(namespace, watch))
    {
        tracing::info!("all of {namespace} is listed, so its objects are served again");
    }
}

fn status_code(error: &watcher::Error) -> Option<u16> {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => {
            crate::cluster::status_code(error)
        }
        WatchError(status) => Some(status.code),
        watcher::Error::NoResourceVersion => None,
    }
}
