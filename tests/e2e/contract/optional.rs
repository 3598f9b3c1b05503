//! Probes that need something that the suite can't make, or can't take back. Each runs only if its variable is set.

use super::Service;
use crate::world::*;

/// A trial licence can never be deleted.
pub fn trial(google: &mut Service, seen: &mut Value) {
    if google.option("TRIAL").is_none() {
        return;
    }
    let (root, id) = (
        format!("projects/{}/locations/global", google.project),
        &google.suffix,
    );
    let mut trial = json!({
        "licenseCount": 1,
        "subscriptionTier": "SUBSCRIPTION_TIER_SEARCH_AND_ASSISTANT",
        "subscriptionTerm": "SUBSCRIPTION_TERM_ONE_MONTH",
        "freeTrial": true,
    });
    let create = format!("{root}/licenseConfigs?licenseConfigId={id}");
    let (mut code, mut reply) = google.call("POST", &create, trial.clone());
    let needs_a_date = text(&reply["error"]["message"]).contains("start_date");
    if needs_a_date {
        let today =
            k8s_openapi::jiff::Timestamp::now().to_zoned(k8s_openapi::jiff::tz::TimeZone::UTC);
        trial["startDate"] =
            json!({"year": today.year(), "month": today.month(), "day": today.day()});
        (code, reply) = google.call("POST", &create, trial);
    }
    assert_eq!(code, 200, "{reply}");
    seen["trialsNeedStartDate"] = json!(needs_a_date);

    let batch = |source: Value| {
        let method = format!("{root}/userStores/default_user_store:batchUpdateUserLicenses");
        let (code, started) = google.call("POST", &method, json!({"inlineSource": source}));
        if code != 200 {
            return Err(started);
        }
        await_operation(google, &started);
        Ok(())
    };
    let user = json!({"userPrincipal": format!("{id}@example.com")});
    let seated = with(user.clone(), json!({"licenseConfig": reply["name"]}));
    batch(json!({"userLicenses": [seated]})).unwrap();
    let masked = batch(json!({"userLicenses": [user], "updateMask": "licenseConfig"}));
    seen["revocationNeedsASeat"] = json!(masked.is_err());
    if masked.is_err() {
        batch(json!({"userLicenses": [user]})).unwrap();
    }
}

fn await_operation(google: &Service, started: &Value) {
    until("the operation ends", || {
        let (code, polled) = google.call("GET", text(&started["name"]), Value::Null);
        // See `operationsPollable`.
        started["done"] == true || polled["done"] == true || code == 404
    });
}

/// For a moment, the key is the default of its location.
pub fn key(google: &mut Service, seen: &mut Value) {
    let Some(key) = google.option("KEY") else {
        return;
    };
    let location = if key.contains("/locations/us/") {
        "us"
    } else {
        "eu"
    };
    let name = format!(
        "projects/{}/locations/{location}/cmekConfigs/{}",
        google.project, google.suffix
    );
    google.made.push(name.clone());
    let register = |query: &str| {
        let (code, started) =
            google.call("PATCH", &format!("{name}{query}"), json!({"kmsKey": key}));
        assert_eq!(code, 200, "{started}");
        await_operation(google, &started);
    };
    register("?setDefault=true");
    register("");
    seen["omittedSetDefaultUnsets"] = json!(google.get(&name)["isDefault"] != true);
    // A default key can't be deleted.
    register("?setDefault=false");
}

/// It looks for an entry about what the earlier probes made, and acknowledges none.
pub fn audit_log(google: &mut Service, seen: &mut Value) {
    let Some(subscription) = google.option("SUBSCRIPTION") else {
        return;
    };
    let name = eventually(|| {
        let (pull, most) = (format!("{subscription}:pull"), json!({"maxMessages": 1000}));
        let (_, reply) = google
            .send("pubsub.googleapis.com", "POST", &pull, &most)
            .unwrap();
        let mut names = items(&reply["receivedMessages"])
            .iter()
            .filter_map(audited_name);
        let own = names.find(|name| name.contains(&google.suffix));
        own.ok_or_else(|| "no audit entry came".into())
    });
    seen["auditProjectIds"] = json!(name.starts_with(&format!("projects/{}/", google.project)));
}

fn audited_name(received: &Value) -> Option<String> {
    use base64::prelude::*;
    let data = BASE64_STANDARD
        .decode(text(&received["message"]["data"]))
        .ok()?;
    let entry: Value = serde_json::from_slice(&data).ok()?;
    Some(entry["protoPayload"]["resourceName"].as_str()?.into())
}

pub fn new_project(google: &mut Service, seen: &mut Value) {
    if let Some(project) = google.option("NEW_PROJECT") {
        let engines =
            format!("projects/{project}/locations/global/collections/default_collection/engines");
        let (code, reply) = google.call("GET", &engines, Value::Null);
        assert!(
            code == 200 || reply["error"]["status"] == "FAILED_PRECONDITION",
            "{reply}"
        );
        seen["unprovisionedReadsWork"] = json!(code == 200);
    }
}

pub fn connector(google: &mut Service, seen: &mut Value) {
    if let Some(name) = google.option("CONNECTOR") {
        let connector = google.get(&name);
        assert!(connector["name"].is_string(), "{connector}");
        seen["returnConnectorParams"] = json!(connector["params"]["client_secret"].is_string());
    }
}

pub fn agent(google: &mut Service, seen: &mut Value) {
    let Some(name) = google.option("AGENT") else {
        return;
    };
    let (assistant, id) = name.rsplit_once("/agents/").unwrap();
    // The A2A route takes only a name with the project's number.
    let agents = format!("{}/agents", text(&google.get(assistant)["name"]));
    let (code, list) = google.call("GET", &format!("{agents}?pageSize=1000"), Value::Null);
    assert_eq!(code, 200, "{list}");
    let is_it = |agent: &Value| text(&agent["name"]).ends_with(&format!("/{id}"));
    seen["listOwnAgentsOnly"] = json!(!items(&list["agents"]).iter().any(is_it));

    let message = json!({"messageId": google.suffix, "role": "ROLE_USER", "content": [{"text": "What can you do?"}]});
    let send = format!("{agents}/{id}/a2a/v1/message:send");
    let (_, reply) = google.call("POST", &send, json!({"message": message}));
    let author = reply["message"]["metadata"]["answer"]["replies"][0]["agent"].as_str();
    let author = author.unwrap_or_else(|| panic!("the reply names no author: {reply}"));
    seen["a2aFallsBack"] = json!(!author.ends_with(id));
}
