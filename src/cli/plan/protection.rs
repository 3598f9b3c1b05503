//! Edits that leave a resource less safe. Most of them send nothing to Google.

use serde_json::Value;

use crate::model::json::{items, text};

/// A setting below `spec`, the values of it that are safe, and the warning for an edit to any other.
struct Protection {
    pointer: &'static str,
    is_safe: fn(&Value) -> bool,
    loss: &'static str,
}

const PROTECTIONS: [Protection; 9] = [
    Protection {
        pointer: "/customerPolicy/modelArmorConfig",
        is_safe: Value::is_object,
        loss: "modelArmorConfig is removed, so prompts and answers are no longer screened.",
    },
    Protection {
        pointer: "/verify/onFailure",
        is_safe: |it| it == "Rollback",
        loss: "A change that fails its checks is no longer rolled back.",
    },
    Protection {
        pointer: "/verify/strategy",
        is_safe: |it| it == "Preflight",
        loss: "A change is no longer tried on a copy first.",
    },
    Protection {
        pointer: "/deletionPolicy",
        is_safe: |it| it != "Delete",
        loss: "deletionPolicy becomes Delete, so deleting the object deletes the resource and all that it holds.",
    },
    Protection {
        pointer: "/deletionPolicy",
        is_safe: |it| it == "Orphan",
        loss: "deletionPolicy is no longer Orphan.",
    },
    Protection {
        pointer: "/managementPolicy",
        is_safe: |it| it != "Observe",
        loss: "managementPolicy becomes Observe, so drift is no longer repaired.",
    },
    Protection {
        pointer: "/suspend",
        is_safe: |it| it != true,
        loss: "It is suspended, so drift is no longer seen or repaired.",
    },
    Protection {
        pointer: "/adoptionPolicy",
        is_safe: |it| it == "Never",
        loss: "It may now adopt a resource that it did not create.",
    },
    Protection {
        pointer: "/revisionHistoryLimit",
        is_safe: |it| it != 0,
        loss: "Its history is deleted, and no longer kept.",
    },
];

/// A sentence for each protection that `old` has, and `new` lacks.
pub fn losses(old: &Value, new: &Value) -> Vec<String> {
    let mut losses = Vec::new();
    let [old_checks, checks] = [old, new].map(|spec| items(&spec["verify"]["checks"]));
    if checks.is_empty() && !old_checks.is_empty() {
        losses.push("verify is removed, so changes go live unchecked.".into());
    } else {
        for check in old_checks.iter().filter(|check| !checks.contains(check)) {
            let stays = checks.iter().any(|other| other["name"] == check["name"]);
            let fate = if stays { "changed" } else { "removed" };
            losses.push(format!("The check {} is {fate}.", text(&check["name"])));
        }
    }
    let [old_ignored, ignored] = [old, new].map(|spec| items(&spec["ignoreDrift"]));
    let gained = ignored.iter().filter(|path| !old_ignored.contains(path));
    for path in gained.map(text) {
        losses.push(format!(
            "ignoreDrift gains {path}, so drift there is no longer repaired."
        ));
    }
    for it in PROTECTIONS {
        let is_safe = |spec: &Value| (it.is_safe)(spec.pointer(it.pointer).unwrap_or(&Value::Null));
        if is_safe(old) && !is_safe(new) {
            losses.push(it.loss.into());
        }
    }
    losses
}
