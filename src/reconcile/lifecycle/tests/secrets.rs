//! A secret inside a list, in a kind whose writes are operations.

#![expect(dead_code, reason = "the spec types exist for their schemas")]

use schemars::JsonSchema;

use super::*;
use crate::model::resource::{Address, Holds, Methods, Naming, Parent, Service};
use crate::model::schema::Source;
use crate::model::schema::build::define;
use crate::model::schema::field::field;

/// A resource with logins.
#[derive(JsonSchema)]
struct Spec {
    /// The logins.
    logins: Vec<Login>,
}

#[derive(JsonSchema)]
struct Login {
    /// Who logs in.
    user: String,
    /// The password.
    #[schemars(transform = field().secret().write_only())]
    password: Option<String>,
    /// Its Secret.
    #[schemars(transform = field().fills("password", Source::Secret))]
    password_ref: KeyRef,
}

#[derive(JsonSchema)]
struct KeyRef {
    /// The Secret.
    name: String,
    /// Its key.
    key: String,
}

fn created() -> Bench {
    let naming = Naming::Chosen { default: None };
    let address = Address {
        service: Service::DiscoveryEngine,
        parents: &[Parent::Location],
        path: "things",
        naming,
    };
    let kind = Kind::new(
        define::<Spec>("Thing", "things"),
        address,
        Methods::standard(None),
        Holds::Settings,
    );
    let mut bench = Bench::new(
        kind,
        json!({"logins": [{"user": "u", "passwordRef": {"name": "s", "key": "k"}}]}),
    );
    bench.after_write =
        Some(json!({"name": format!("{LOCATION}/things/x"), "logins": [{"user": "u"}]}));
    bench.sync();
    bench.take_writes();
    bench
}

#[test]
fn it_is_sent_when_its_value_changes_and_its_value_shows_nowhere() {
    let mut bench = created();
    let digests = bench.object["status"]["appliedDigests"].clone();
    bench.secret = ("hush", "1@relabelled");
    bench.sync();
    assert_eq!(bench.object["status"]["appliedDigests"], digests);
    bench.secret = ("rotated", "2");
    bench.sync();
    let body = bench.writes[0].body.clone().unwrap();
    assert_eq!(bench.take_writes().len(), 1);
    let schema = &bench.kind.spec().properties["logins"];
    assert_eq!(body["logins"][0]["password"], "rotated");
    assert_eq!(
        schema.redacted(&body["logins"]),
        json!([{"user": "u", "password": "(sensitive)"}])
    );
}

#[test]
fn an_operations_error_never_quotes_it_even_once_it_has_changed_again() {
    for secret_by_then in [("rotated", "2"), ("newer", "3")] {
        let mut bench = created();
        bench.secret = ("rotated", "2");
        bench.reply = json!({"name": format!("{LOCATION}/operations/1")});
        bench.reconcile();
        bench.secret = secret_by_then;
        bench.reply["error"] = json!({"code": 3, "message": "bad rotated"});
        let message = bench.reconcile().unwrap().message;
        assert!(message.contains("bad (sensitive)"), "{message}");
    }
}
