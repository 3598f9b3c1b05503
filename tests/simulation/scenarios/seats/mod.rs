//! LicenseAssignment.

mod commands;
mod ownership;
mod pools;

use super::super::*;

const KIND: &str = "LicenseAssignment";

/// Google has the subscriptions `standard` and `plus`, with ten seats each.
fn world(flags: &[&str]) -> World {
    let w = World::with(flags);
    w.google.subscribe(LOCATION, "standard", 10);
    w.google.subscribe(LOCATION, "plus", 10);
    w
}

fn users(names: &str) -> Vec<String> {
    let names = names.split_whitespace();
    names.map(|name| format!("{name}@example.com")).collect()
}

fn seats_of(subscription: &str, names: &str) -> Value {
    let config = format!("{LOCATION}/licenseConfigs/{subscription}");
    json!({"licenseConfig": config, "users": users(names)})
}

fn seats(names: &str) -> Value {
    seats_of("standard", names)
}

/// The users are under the key `users` of this ConfigMap.
fn seats_from(config_map: &str) -> Value {
    json!({
        "licenseConfig": format!("{LOCATION}/licenseConfigs/standard"),
        "usersFrom": {"configMapKeyRef": {"name": config_map, "key": "users"}},
    })
}

fn put_list(w: &World, config_map: &str, names: &str) {
    let text = users(names).join("\n");
    w.put_text("ConfigMap", config_map, json!({"users": text}));
}

fn seated(w: &World) -> Vec<String> {
    w.google.seated(LOCATION, "standard")
}

fn seat_by_hand(w: &World, subscription: &str, names: &str) {
    for user in users(names) {
        let row = json!({"userPrincipal": user, "licenseConfig": subscription});
        w.google.write_seat(LOCATION, row);
    }
}

/// Each batch since the last call, as `+a +b` or `-a`.
fn batches(w: &World) -> Vec<String> {
    let row = |row: &Value| {
        let sign = if row["licenseConfig"].is_null() {
            '-'
        } else {
            '+'
        };
        let user = text(&row["userPrincipal"]);
        format!("{sign}{}", user.split('@').next().unwrap())
    };
    let batch = |call: &Value| {
        let rows = items(&call["body"]["inlineSource"]["userLicenses"]);
        Vec::from_iter(rows.iter().map(row)).join(" ")
    };
    w.google.take_writes().iter().map(batch).collect()
}
