//! Scenarios with a kind of their own.

#![expect(dead_code, reason = "the spec types exist for their schemas")]

use schemars::JsonSchema;

use super::*;
use crate::model::resource::{Address, Create, Holds, Methods, Naming, Parent, Service};
use crate::model::schema::build::define;
use crate::model::schema::field::field;

/// A resource with no display name.
#[derive(JsonSchema)]
struct Spec {
    /// Its data store.
    #[schemars(transform = field().local())]
    data_store: Option<String>,
    /// An address.
    uri: Option<String>,
    /// A weight.
    #[schemars(transform = field().min(-1).max(1))]
    boost: Option<f32>,
}

fn kind(parents: &'static [Parent], path: &'static str, naming: Naming, methods: Methods) -> Kind {
    let address = Address {
        service: Service::DiscoveryEngine,
        parents,
        path,
        naming,
    };
    Kind::new(
        define::<Spec>("Thing", "things"),
        address,
        methods,
        Holds::Settings,
    )
}

#[test]
fn a_float_is_bounded_and_compared_as_google_stores_it() {
    let methods = Methods {
        create: Create::Upsert,
        ..Methods::standard(None)
    };
    let kind = kind(
        &[Parent::Location],
        "keys",
        Naming::Chosen { default: None },
        methods,
    );
    let mut bench = Bench::new(kind, json!({"boost": -0.3}));
    bench.after_write =
        Some(json!({"name": format!("{LOCATION}/keys/x"), "boost": f64::from(-0.3_f32)}));
    bench.sync();
    assert_eq!(bench.take_writes(), [r#"PATCH /keys/x {"boost":-0.3}"#]);
    bench.object["spec"]["boost"] = json!(1.5);
    assert_eq!(
        bench.reconcile().unwrap().message,
        "spec.boost: is 1.5; use at most 1"
    );
}

#[test]
fn an_operation_records_an_ignored_value_and_its_failure_takes_that_back() {
    let kind = kind(
        &[Parent::Location],
        "keys",
        Naming::Chosen { default: None },
        Methods::standard(None),
    );
    let mut bench = Bench::new(kind, json!({"uri": "one", "ignoreDrift": ["uri"]}));
    bench.after_write = Some(json!({"name": format!("{LOCATION}/keys/x")}));
    bench.sync();
    bench.object["spec"]["uri"] = json!("two");
    let name = format!("{LOCATION}/operations/1");
    for (end, reason) in [
        (json!({"code": 3}), Reason::Rejected),
        (Value::Null, Reason::Synced),
    ] {
        bench.take_writes();
        bench.reply = json!({"name": name});
        assert_eq!(bench.reconcile().unwrap().reason, Reason::Progressing);
        bench.reply["done"] = json!(true);
        if !end.is_null() {
            bench.reply["error"] = end;
        }
        assert_eq!(bench.reconcile().unwrap().reason, reason);
        assert_eq!(bench.take_writes().len(), 1);
    }
}

#[test]
fn a_reconcile_that_panics_does_not_stay_ready() {
    let kind = kind(
        &[Parent::Location],
        "keys",
        Naming::Chosen { default: None },
        Methods::standard(None),
    );
    let mut bench = Bench::new(kind, json!({}));
    bench.live = Some(json!({"name": format!("{LOCATION}/keys/x")}));
    bench.sync();
    let mut reconcile = Reconcile::new(
        bench.cached(),
        RetryState::default(),
        Trigger::Due,
        Timestamp::UNIX_EPOCH,
    );
    reconcile.abort("index out of bounds");
    bench.finish(reconcile);
    let status = &bench.object["status"];
    assert_eq!(status["conditions"][1]["type"], "Stalled");
    assert!(
        status["conditions"][1]["message"]
            .to_string()
            .contains("index out of bounds")
    );
    assert_eq!(status["origin"], "Adopted");
}
