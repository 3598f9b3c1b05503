//! What one test has to itself: a namespace on the shared control plane, an emulator and an operator.

#[allow(dead_code)]
#[path = "../shared/specs.rs"]
mod specs;
#[allow(dead_code)]
#[path = "../shared/steps.rs"]
mod steps;

use std::process::Command;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

pub use serde_json::{Value, json};

pub use crate::rig::*;
pub use specs::*;
pub use steps::*;

pub static SHARED: LazyLock<Cluster> = LazyLock::new(Cluster::with_crds);

/// For what would disturb the tests on `SHARED`, such as a Guardrail, which every operator of a cluster acts on.
static SECOND: LazyLock<Cluster> = LazyLock::new(Cluster::with_crds);

pub struct World {
    pub operator: Option<Operator>,
    pub google: Emulator,
    pub cluster: Cluster,
    pub namespace: String,
}

impl World {
    /// With no operator yet. Google has a Gemini Enterprise app `app`, which comes with an assistant.
    pub fn idle() -> Self {
        let world = Self::on(&SHARED);
        world.engine("app", json!({"appType": "APP_TYPE_INTRANET"}));
        world
    }

    pub fn new() -> Self {
        Self::with(&[])
    }

    pub fn with(flags: &[&str]) -> Self {
        let mut world = Self::idle();
        world.start(flags);
        world
    }

    /// Google has nothing but `examples/handbook` in a bucket, and takes these flags of `deop emulate`.
    pub fn with_the_handbook(flags: &[&str]) -> Self {
        let bucket = ["--bucket", "acme-handbook=examples/handbook"];
        let mut world = Self::on(&SHARED);
        world.google = Emulator::with(&[&bucket, flags].concat());
        world.start(&[]);
        world
    }

    pub fn metrics(&self) -> String {
        self.operator().page("/metrics").1
    }

    pub fn on(cluster: &Cluster) -> Self {
        Self {
            operator: None,
            google: Emulator::start(),
            namespace: cluster.new_namespace(),
            cluster: cluster.clone(),
        }
    }

    /// With the second control plane to itself. Bind the lock first, so that the operator ends before that is released.
    pub fn exclusive() -> (MutexGuard<'static, ()>, Self) {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let lock = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        let delete = |path: &str| assert_eq!(SECOND.call("DELETE", path, &Value::Null).0, 200);
        // An operator keeps the history of guardrails in the namespace `default`.
        for kind in ["Guardrail", "ControllerRevision"] {
            let all = Cluster::path("default", kind, "");
            delete(all.trim_end_matches('/'));
        }
        // `deop doctor` would take these for an operator.
        for (api, plural) in [
            ("apps/v1", "deployments"),
            ("coordination.k8s.io/v1", "leases"),
        ] {
            let (_, list) = SECOND.call("GET", &format!("/apis/{api}/{plural}"), &Value::Null);
            for found in items(&list["items"]) {
                let namespace = text(&found["metadata"]["namespace"]);
                delete(&format!("/apis/{api}/namespaces/{namespace}/{plural}"));
            }
        }
        (lock, Self::on(&SECOND))
    }

    /// Flags override these settings, since they are given as variables.
    pub fn run_command(&self, flags: &[&str]) -> Command {
        let mut command = self.deop_command(&["run"]);
        let settings = [
            ("NAMESPACE", &*self.namespace),
            ("LEASE_NAMESPACE", &*self.namespace),
            ("INTERVAL", "1s"),
            ("CREATE_GRACE", "2s"),
            ("HANDOVER_GRACE", "0s"),
            ("SETTLE", "0s"),
        ];
        command
            .args(flags)
            .envs(settings.map(|(name, value)| (format!("DEOP_{name}"), value)));
        command
    }

    /// Kills the operator, if there is one, and starts another.
    pub fn start(&mut self, flags: &[&str]) {
        self.operator = None;
        self.operator
            .insert(Operator::spawn(&mut self.run_command(flags)))
            .await_log("reconciling");
    }

    pub fn operator(&self) -> &Operator {
        self.operator.as_ref().unwrap()
    }

    pub fn deop_command(&self, args: &[&str]) -> Command {
        let mut command = deop();
        command
            .args(args)
            .env("KUBECONFIG", &self.cluster.kubeconfig)
            .env("DEOP_ENDPOINT", self.google.endpoint())
            .env("DEOP_RATE_LIMIT", "0");
        command
    }

    pub fn deop(&self, args: &[&str], input: &str) -> Output {
        run(&mut self.deop_command(args), input)
    }

    pub fn kubectl(&self, args: &[&str], input: &str) -> Output {
        self.cluster
            .kubectl(&[&["--namespace", &self.namespace], args].concat(), input)
    }

    /// A server-side apply refuses unknown fields by itself. To validate, kubectl would parse every schema for each kind.
    #[track_caller]
    pub fn apply(&self, manifests: &str) {
        let apply = ["apply", "--server-side", "--validate=false", "-f", "-"];
        self.kubectl(&apply, manifests).expect(0);
    }

    /// The namespace's objects of all of deop's kinds.
    pub fn objects(&self) -> Vec<Value> {
        let list = |crd: std::io::Result<std::fs::DirEntry>| {
            let file = crd.unwrap().path();
            let plural = file.file_stem().unwrap().display();
            let path = format!("/apis/{API_VERSION}/namespaces/{}/{plural}", self.namespace);
            items(&self.cluster.call("GET", &path, &Value::Null).1["items"]).to_vec()
        };
        let crds = std::fs::read_dir(root().join(CRDS)).unwrap();
        crds.flat_map(list).collect()
    }
}

/// Earlier tests may have left sitemaps, whose finalizers no operator would take off.
pub fn delete_the_sitemap_crd(cluster: &Cluster) {
    let (_, list) = cluster.call(
        "GET",
        &format!("/apis/{API_VERSION}/sitemaps"),
        &Value::Null,
    );
    for metadata in items(&list["items"]).iter().map(|it| &it["metadata"]) {
        let path = Cluster::path(
            text(&metadata["namespace"]),
            "Sitemap",
            text(&metadata["name"]),
        );
        cluster.call("PATCH", &path, &json!({"metadata": {"finalizers": null}}));
    }
    let delete = [
        "delete",
        "--timeout=80s",
        "crd",
        "sitemaps.discoveryengine.deop.dev",
    ];
    cluster.kubectl(&delete, "").expect(0);
}

pub fn apply_examples(w: &World) {
    w.fill_example_buckets();
    let read = |example| std::fs::read_to_string(root().join(example).join("app.yaml")).unwrap();
    let examples = ["examples/gemini-enterprise", "examples/blended-ai-mode"];
    w.apply(&examples.map(read).join("\n---\n"));
    await_all_ready(w);
}

pub fn await_all_ready(w: &World) {
    let is_ready = |object: &Value| reason_of(object) == Some("Synced");
    let describe = |object: &Value| format!("{} {}", object["kind"], object["status"]);
    eventually(|| {
        let all = w.objects();
        let waiting = Vec::from_iter(all.iter().filter(|it| !is_ready(it)));
        // To list every kind again and again would cost far more than these reads.
        for object in &waiting {
            eventually(|| {
                let now = w.get(text(&object["kind"]), text(&object["metadata"]["name"]));
                let has_settled = now.is_null() || is_ready(&now);
                has_settled.then_some(()).ok_or_else(|| describe(&now))
            });
        }
        waiting.first().map_or(Ok(()), |it| Err(describe(it)))
    });
}
