//! A project has an id and a number, and Google answers with either.

use std::collections::HashMap;

use super::name::ResourceName;

/// The id and number pairs learned so far.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Projects {
    numbers: HashMap<String, String>,
}

pub fn is_number(project: &str) -> bool {
    project.bytes().all(|byte| byte.is_ascii_digit())
}

impl Projects {
    /// Notes that Google said `answered` where it was asked about `asked`.
    pub fn learn(&mut self, asked: &str, answered: &str) {
        if !is_number(asked) && is_number(answered) && self.number(asked) != Some(answered) {
            self.numbers.insert(asked.into(), answered.into());
        }
    }

    pub fn number<'a>(&'a self, project: &'a str) -> Option<&'a str> {
        if is_number(project) {
            Some(project)
        } else {
            self.numbers.get(project).map(String::as_str)
        }
    }

    /// The name with its project's number; `None` until that is known.
    pub fn by_number(&self, name: &ResourceName) -> Option<ResourceName> {
        let root = ResourceName::root(self.number(name.project())?, name.location()).ok()?;
        Some(name.rebased(&root))
    }

    /// The id, if that is known.
    pub fn id<'a>(&'a self, project: &'a str) -> &'a str {
        let mut pairs = self.numbers.iter().filter(|_| is_number(project));
        pairs
            .find(|(_, number)| *number == project)
            .map_or(project, |(id, _)| id)
    }

    /// Whether two spellings mean one project; `None` until the id's number is known.
    pub fn same(&self, one: &str, other: &str) -> Option<bool> {
        if is_number(one) == is_number(other) {
            return Some(one == other);
        }
        match (self.number(one), self.number(other)) {
            (Some(one), Some(other)) => Some(one == other),
            // A number that belongs to a known id belongs to no other.
            (Some(number), None) | (None, Some(number)) => {
                self.numbers.values().any(|n| n == number).then_some(false)
            }
            (None, None) => None,
        }
    }
}
