//! What each column is for, going by its header.

use std::collections::BTreeMap;

use super::{listed, quoted};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Query,
    Reference,
    Name,
    Contains,
    NotContains,
    Matches,
    Cites,
    NotCites,
    Searches,
    Outcome,
    ConversationId,
    Turn,
    /// This and the rest are promptfoo's.
    Assertion,
    Prefix,
    Suffix,
    /// It would change how a row is judged.
    Setting,
}

/// Each role with its headers, of which the first is the role's name.
const HEADERS: [(Role, &str); 12] = [
    (
        Role::Query,
        "query question input prompt user_input search_query",
    ),
    (
        Role::Reference,
        "reference golden target expected_output expected_answers",
    ),
    (Role::Name, "name"),
    (Role::Contains, "contains"),
    (Role::NotContains, "notContains"),
    (Role::Matches, "matches"),
    (Role::Cites, "cites"),
    (Role::NotCites, "notCites"),
    (Role::Searches, "searches"),
    (Role::Outcome, "outcome"),
    (Role::ConversationId, "conversation_id"),
    (Role::Turn, "turn"),
];

/// A file has at most one column for each of these.
const SINGLE: [Role; 5] = [
    Role::Query,
    Role::Reference,
    Role::Outcome,
    Role::ConversationId,
    Role::Turn,
];

/// Without letter case, spaces, underscores and hyphens.
fn plain(header: &str) -> String {
    let letters = header
        .chars()
        .filter(|c| !c.is_whitespace() && !"_-".contains(*c));
    letters.flat_map(char::to_lowercase).collect()
}

fn first(headers: &str) -> &str {
    headers.split(' ').next().unwrap_or_default()
}

impl Role {
    fn name(self) -> &'static str {
        let found = HEADERS.iter().find(|(role, _)| *role == self);
        found.map_or("", |(_, headers)| first(headers))
    }

    fn of_promptfoo(header: &str) -> Option<Self> {
        match &*plain(header.strip_prefix("__")?) {
            "description" => Some(Self::Name),
            "prefix" => Some(Self::Prefix),
            "suffix" => Some(Self::Suffix),
            "threshold" | "provideroutput" => Some(Self::Setting),
            word if word.starts_with("config:") => Some(Self::Setting),
            word => word.starts_with("expected").then_some(Self::Assertion),
        }
    }
}

fn how_to_name(role: &str) -> String {
    format!("--column {role}=HEADER, or suite.columns")
}

pub fn no_expectation(ignored: &[String]) -> String {
    let others = match ignored {
        [] => String::new(),
        _ => format!(" (ignored: {})", listed(ignored)),
    };
    format!(
        "no column holds an expectation{others}, so any answer would pass; fill one such as reference, contains or cites, or name one with {}",
        how_to_name("ROLE")
    )
}

pub struct Headers {
    /// The user's choices, each of which takes the place of the role's usual headers.
    chosen: Vec<(Role, String)>,
    /// By header, in plain form.
    known: BTreeMap<String, Role>,
}

impl Headers {
    pub fn new(columns: &BTreeMap<String, String>) -> Result<Self, String> {
        let mut chosen = Vec::new();
        for (name, header) in columns {
            let mut roles = HEADERS.iter().map(|(role, _)| *role);
            let role = roles.find(|role| plain(role.name()) == plain(name));
            let all = HEADERS.map(|(_, headers)| first(headers)).join(", ");
            let error = format!(
                "{} is no role of a column; write one of {all}",
                quoted(name)
            );
            chosen.push((role.ok_or(error)?, header.clone()));
        }
        let mut known = BTreeMap::new();
        for (role, headers) in HEADERS {
            if chosen.iter().all(|(it, _)| *it != role) {
                known.extend(headers.split(' ').map(|header| (plain(header), role)));
            }
        }
        for (index, (role, header)) in chosen.iter().enumerate() {
            if chosen[..index]
                .iter()
                .any(|(_, it)| plain(it) == plain(header))
            {
                return Err(format!("{} is given two roles; choose one", quoted(header)));
            }
            known.insert(plain(header), *role);
        }
        Ok(Self { chosen, known })
    }

    fn role_of(&self, header: &str) -> Option<Role> {
        let known = self.known.get(&plain(header)).copied();
        let is_chosen = self.chosen.iter().any(|(_, it)| it == header);
        let of_promptfoo = Role::of_promptfoo(header).filter(|_| !is_chosen);
        of_promptfoo.or(known).filter(|_| !header.is_empty())
    }

    /// The higher, the more a row looks like the header.
    pub fn score(&self, cells: &[String]) -> (bool, usize) {
        let roles = Vec::from_iter(cells.iter().filter_map(|cell| self.role_of(cell)));
        (roles.contains(&Role::Query), roles.len())
    }

    /// The role of each column.
    pub fn roles_in(&self, header: &[String]) -> Result<Vec<Option<Role>>, String> {
        let roles = Vec::from_iter(header.iter().map(|it| self.role_of(it)));
        let has = |role| roles.contains(&Some(role));
        let all = listed(header);
        if let Some((role, absent)) = self.chosen.iter().find(|(role, _)| !has(*role)) {
            let (role, absent) = (role.name(), quoted(absent));
            return Err(format!(
                "it has no column {absent} for {role}; its headers are {all}"
            ));
        }
        if !has(Role::Query) {
            return Err(format!(
                "none of its headers ({all}) is query or question; name the column of the questions with {}",
                how_to_name("query")
            ));
        }
        for role in SINGLE {
            let alike = header.iter().zip(&roles).filter(|it| *it.1 == Some(role));
            let alike = Vec::from_iter(alike.map(|(header, _)| header.clone()));
            if alike.len() > 1 {
                return Err(format!(
                    "the columns {} could each be the {}; rename one, or choose with {}",
                    listed(&alike),
                    role.name(),
                    how_to_name(role.name())
                ));
            }
        }
        Ok(roles)
    }
}
