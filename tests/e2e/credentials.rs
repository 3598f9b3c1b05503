//! Credentials that depend on the process's environment. The unit tests have the rest.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;

use crate::world::*;

fn plan(w: &World, credentials: &Value, variables: &[(&str, &str)]) -> Output {
    let folder = scratch();
    let mut command = w.deop_command(&["plan", "-f", "-", "--credentials-file"]);
    command
        .arg(write(
            folder.path(),
            "credentials.json",
            credentials.to_string(),
        ))
        .envs(variables.iter().copied());
    run(
        &mut command,
        object("DataStore", "d", json!({})).to_string(),
    )
}

/// Gives out one token for any request.
fn token_server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/token", listener.local_addr().unwrap());
    listener.set_nonblocking(true).unwrap();
    let reply = json!({"access_token": "t", "expires_in": 3600, "token_type": "Bearer", "issued_token_type": "access_token"});
    let routes = axum::Router::new().fallback(axum::routing::any(axum::Json(reply)));
    let serve =
        async { axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), routes).await };
    std::thread::spawn(|| tokio::runtime::Runtime::new().unwrap().block_on(serve));
    url
}

fn user(token_uri: &str) -> Value {
    json!({"type": "authorized_user", "client_id": "i", "client_secret": "s", "refresh_token": "r", "token_uri": token_uri, "quota_project_id": "file"})
}

#[test]
fn the_quota_project_comes_from_the_flag_then_the_variable_then_the_file() {
    let w = World::idle();
    let variables = [
        ("GOOGLE_CLOUD_QUOTA_PROJECT", "variable"),
        ("DEOP_QUOTA_PROJECT", "flag"),
    ];
    for (count, expected) in ["file", "variable", "flag"].into_iter().enumerate() {
        plan(&w, &user(&token_server()), &variables[..count]).expect(2);
        assert_eq!(w.google.take()[0]["quotaProject"], expected);
    }
}

#[test]
fn an_executable_gives_its_token_only_where_that_is_allowed() {
    let (w, folder) = (World::idle(), scratch());
    let reply = json!({"version": 1, "success": true, "token_type": "urn:ietf:params:oauth:token-type:jwt", "id_token": "x", "expiration_time": 4_000_000_000u64});
    let source = json!({"executable": {"command": format!("cat {}", write(folder.path(), "reply", reply.to_string()).display())}});
    let federated = json!({"type": "external_account", "audience": "a", "subject_token_type": "jwt", "token_url": token_server(), "credential_source": source});
    assert_has(
        &plan(&w, &federated, &[]).expect(1).out,
        &["GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES"],
    );
    plan(
        &w,
        &federated,
        &[("GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES", "1")],
    )
    .expect(2);
    assert!(w.google.take()[0]["token"].is_string());
}

#[test]
fn tokens_and_calls_go_through_the_proxy() {
    let w = World::idle();
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", proxy.local_addr().unwrap());
    let (sender, requests) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        proxy.incoming().try_for_each(|it| {
            sender.send(BufReader::new(it.unwrap()).lines().next().unwrap().unwrap())
        })
    });
    let variables = [
        ("HTTPS_PROXY", &*url),
        ("DEOP_ENDPOINT", "https://127.0.0.1:2"),
    ];
    plan(&w, &user("https://127.0.0.1:1/token"), &variables).expect(1);
    plan(&w, &user(&token_server()), &variables).expect(1);
    assert_has(
        &requests.try_iter().collect::<String>(),
        &["CONNECT 127.0.0.1:1 ", "CONNECT 127.0.0.1:2 "],
    );
}

#[test]
fn each_refusal_has_its_own_fix() {
    let w = World::idle();
    for (reason, mend) in [
        ("BILLING_DISABLED", "billing projects link"),
        ("SECURITY_POLICY_VIOLATED", "VPC Service Controls"),
        ("CONSUMER_INVALID", "correct its id"),
    ] {
        w.google.fault(json!({"status": 403, "reason": reason}));
        let said = w
            .deop(
                &["plan", "-f", "-"],
                &object("DataStore", "d", json!({})).to_string(),
            )
            .expect(1)
            .out;
        assert!(
            said.contains(mend) && !said.contains("Grant roles"),
            "{said}"
        );
        w.google.clear_faults();
    }
}
