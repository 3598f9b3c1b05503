//! Some kinds own only the people that they list, among others who have the same access: a role, or a seat.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::policy::member_key;
use crate::model::json::{items, text};

/// What the members of a list get.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Members {
    OfRole,
    WithSeat,
}

/// Who gains and who loses access in one write. Each is spelled as Google has it, if it does.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MemberChange {
    pub added: Vec<String>,
    /// Those who have a seat already, of another subscription.
    pub moved: Vec<String>,
    pub revoked: Vec<String>,
}

impl MemberChange {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Members {
    /// The field that lists them.
    pub fn field(self) -> &'static str {
        match self {
            Self::OfRole => "members",
            Self::WithSeat => "users",
        }
    }

    /// What each has, for messages.
    pub fn access(self) -> &'static str {
        match self {
            Self::OfRole => "the role",
            Self::WithSeat => "a seat",
        }
    }

    /// The form in which they are compared. For a user it is a short digest, so that status can hold the longest list
    /// several times over. That is a stored format.
    pub fn key(self, member: &str) -> String {
        if self == Self::OfRole {
            return member_key(member);
        }
        let digest = Sha256::digest(super::seats::spelling(member));
        BASE64_STANDARD_NO_PAD.encode(&digest[..8])
    }

    pub fn keys(self, list: &Value) -> BTreeSet<String> {
        items(list).iter().map(|it| self.key(text(it))).collect()
    }

    /// The form in which `status.ownedKeys` has a member.
    pub fn owned_key(self, member: &str) -> String {
        match self {
            Self::OfRole => member.into(),
            Self::WithSeat => self.key(member),
        }
    }

    /// From that form to the key.
    pub fn key_of_owned(self, owned: &str) -> String {
        match self {
            Self::OfRole => self.key(owned),
            Self::WithSeat => owned.into(),
        }
    }

    /// The members of a list that have one of these keys.
    pub fn named<'a>(self, list: &'a Value, keys: &BTreeSet<String>) -> Vec<&'a str> {
        let members = items(list).iter().map(text);
        members.filter(|it| keys.contains(&self.key(it))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_key_of_a_user_is_stable_and_ignores_case_only_in_an_email_address() {
        let key = |user| Members::WithSeat.key(user);
        assert_eq!(key("Ada@Example.com"), "tfyF5VdV+eA");
        assert_ne!(key("principal://pool/Ada"), key("principal://pool/ada"));
    }
}
