//! Tells whether a secret has changed, without putting anything in status from which it could be guessed.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::{Value, json};

use super::desired::Desired;
use super::field::Field;
use crate::model::api::status::Status;
use crate::model::json::{self, digest, entries};
use crate::model::text::HIDDEN;
use crate::reconcile::migration;

/// Far more than a fleet has. Past it, what was learned is forgotten, which costs at most a needless write.
const MAX_KNOWN: usize = 20_000;

/// A stand-in for the value of each secret field, by path. A field that has none counts as unchanged.
pub type Fingerprints = BTreeMap<String, String>;

/// The secrets of one spec, in each form that a digest is made from.
#[derive(Default)]
pub struct Secrets {
    /// These are salted with the Secret's uid, which only users who may list Secrets can read.
    pub salted: Fingerprints,
    unsalted: Fingerprints,
    /// The Secret's resource version, which formats 1 and 2 used.
    versions: Fingerprints,
}

/// The other digests of a field whose value comes from Secrets.
#[derive(Clone, Debug)]
pub struct OtherDigests {
    /// This one is never stored, since the secret could be guessed from it.
    unsalted: String,
    of_versions: String,
    /// The stored digests that are known to stand for this same value.
    pub equal: BTreeSet<String>,
}

/// The stored digests that this process has seen for each value. A Secret that is renamed or created again gives
/// another digest for the same value, which then need not be sent.
#[derive(Default)]
pub struct KnownSecrets(HashMap<String, BTreeSet<String>>);

impl Secrets {
    /// `version` is the Secret's uid and resource version, joined by `@`.
    pub fn insert(&mut self, path: String, value: &str, version: &str, key: &str) {
        let uid = version.split('@').next();
        self.salted
            .insert(path.clone(), digest(&json!([uid, value])));
        self.unsalted.insert(path.clone(), digest(&json!(value)));
        self.versions.insert(path, format!("{version}/{key}"));
    }
}

impl KnownSecrets {
    pub fn learn(&mut self, desired: &Desired) {
        for field in desired.fields.values() {
            let (Some(stored), Some(other)) = (&field.digest, &field.other_digests) else {
                continue;
            };
            if self.0.len() >= MAX_KNOWN {
                self.0.clear();
            }
            let known = self.0.entry(other.unsalted.clone()).or_default();
            known.insert(stored.clone());
        }
    }
}

impl Desired {
    pub(super) fn add_other_digests(&mut self, secrets: &Secrets) {
        for desired in self.fields.values_mut() {
            let with = |fingerprints| digest_of(&desired.field, &desired.value, fingerprints);
            let keys = inside(&desired.field, &secrets.salted);
            if keys.is_empty() {
                continue;
            }
            let both = with(&secrets.unsalted).zip(with(&secrets.versions));
            desired.other_digests = both.map(|(unsalted, of_versions)| OtherDigests {
                equal: [of_versions.clone()].into(),
                unsalted,
                of_versions,
            });
            let start = desired.field.path.len() + 1;
            let below = keys.iter().filter_map(|(path, _)| path.get(start..));
            desired.keys_from_secrets = below.map(String::from).collect();
        }
    }

    /// Lets a secret count as applied if the status has it under another digest.
    pub fn recognize_secrets(&mut self, status: &Status, known: &KnownSecrets) {
        for desired in self.fields.values_mut() {
            let Some(other) = &mut desired.other_digests else {
                continue;
            };
            let known = known.0.get(&other.unsalted).cloned();
            other.equal.extend(known.unwrap_or_default());
            let of_versions = other.of_versions.clone();
            migration::keep_digest_of_versions(status, desired, of_versions);
        }
    }
}

fn inside<'a>(field: &Field, secrets: &'a Fingerprints) -> Vec<(&'a String, &'a String)> {
    let is_inside = |path: &str| {
        let rest = path.strip_prefix(&field.path);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    secrets.iter().filter(|(path, _)| is_inside(path)).collect()
}

/// A plain digest of a secret could be searched for, so its fingerprint stands in for it. `None` if one was not read.
pub fn digest_of(field: &Field, value: &Value, secrets: &Fingerprints) -> Option<String> {
    if field.schema.rules.secret {
        return secrets.get(&field.path).map(|it| digest(&json!(it)));
    }
    if !field.schema.may_come_from_a_secret() {
        return Some(digest(value));
    }
    let fingerprints = inside(field, secrets);
    if field.schema.rules.sensitive {
        let mut written = value.clone();
        for (path, _) in &fingerprints {
            json::remove(&mut written, &[path[field.path.len() + 1..].into()]);
        }
        let is_unread = entries(&written).any(|(_, member)| member == HIDDEN);
        return (!is_unread).then(|| digest(&json!([written, fingerprints])));
    }
    let mut count = 0;
    let without_secrets = field.schema.with_secrets(value, &mut |_| {
        count += 1;
        Value::Null
    });
    (fingerprints.len() == count).then(|| digest(&json!([without_secrets, fingerprints])))
}
