//! Finds the type of an expression, so that a typo is refused and doesn't make a rule always true.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::functions::{self, Parameter, SIGNATURES};
use super::pattern::Pattern;
use super::{Access, Expr, Loop, LoopKind, RESOURCE, Value};
use crate::model::resource::policy::member_key;
use crate::model::text::nearest;

/// Checking and evaluating recurse for each level.
const MAX_DEPTH: usize = 100;

#[derive(Clone, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Type {
    /// Known only when it is evaluated.
    Dyn,
    Bool,
    Int,
    Double,
    String,
    #[strum(to_string = "string")]
    Enum(&'static [String]),
    /// A member of a role, in the form that `member_key` gives it.
    #[strum(to_string = "string")]
    Member,
    Duration,
    Timestamp,
    List(Rc<Type>),
    Map(Rc<Type>),
    Optional(Rc<Type>),
    /// Its fields, and the type of any other that `dyn()` reaches.
    Object(Rc<BTreeMap<String, Type>>, Rc<Type>),
    /// No rule may read it.
    Secret,
}

type Checked = Result<Type, String>;

struct Checker<'a> {
    variables: Vec<(&'a str, Type)>,
    depth: usize,
}

pub fn check(expression: &Expr, resource: Type) -> Result<(), String> {
    let mut checker = Checker {
        variables: vec![(RESOURCE, resource)],
        depth: 0,
    };
    checker.expect(expression, Type::Bool, "the rule").map(drop)
}

impl Type {
    /// The type that a value of both has; `None` if there is no such value.
    fn shared_with(&self, other: &Self) -> Option<Self> {
        Some(match (self, other) {
            (Self::Dyn, known) | (known, Self::Dyn) => known.clone(),
            (Self::List(a), Self::List(b)) => Self::List(a.shared_with(b)?.into()),
            (Self::Map(a), Self::Map(b)) => Self::Map(a.shared_with(b)?.into()),
            (Self::Optional(a), Self::Optional(b)) => Self::Optional(a.shared_with(b)?.into()),
            _ if self == other => self.clone(),
            _ if self.is_text() && other.is_text() => Self::String,
            _ => return None,
        })
    }

    fn is_text(&self) -> bool {
        matches!(self, Self::String | Self::Enum(_) | Self::Member)
    }

    fn of(parameter: Parameter, t: &Self) -> Self {
        match parameter {
            Parameter::Bool => Self::Bool,
            Parameter::Int => Self::Int,
            Parameter::Double => Self::Double,
            Parameter::Text => Self::String,
            Parameter::Texts => Self::List(Self::String.into()),
            Parameter::Duration => Self::Duration,
            Parameter::Time => Self::Timestamp,
            Parameter::Dyn => Self::Dyn,
            Parameter::T | Parameter::Ordered => t.clone(),
            Parameter::ListOfT | Parameter::ListOfOrdered => Self::List(t.clone().into()),
            Parameter::MapOfT => Self::Map(t.clone().into()),
            Parameter::OptionalT => Self::Optional(t.clone().into()),
        }
    }

    fn field(&self, name: &str) -> Checked {
        let found = match self {
            Self::Dyn => Self::Dyn,
            Self::Map(value) => (**value).clone(),
            Self::Optional(inner) => Self::Optional(inner.field(name)?.into()),
            Self::Object(fields, _) => fields.get(name).cloned().ok_or_else(|| {
                let guess = guess(name, fields.keys().map(String::as_str));
                format!("there is no field {name}{guess} To read one that deop doesn't model, write dyn(...).{name}")
            })?,
            other => return Err(format!("a value of type {other} has no field {name}")),
        };
        found.readable(name)
    }

    fn readable(self, name: &str) -> Checked {
        match self {
            Self::Secret => Err(format!("{name} may hold secrets, so no rule can read it")),
            other => Ok(other),
        }
    }
}

/// Ends a sentence about an unknown name.
fn guess<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(name, known).map_or(".".into(), |near| format!("; did you mean {near}?"))
}

/// What `T` stands for, if the arguments fit the parameters.
fn bind(parameters: &[Parameter], arguments: &[Type]) -> Option<Type> {
    use Parameter::{ListOfOrdered, ListOfT, MapOfT, OptionalT, Ordered, T};
    use Type::{List, Map, Object, Optional};
    let mut t = Type::Dyn;
    for (parameter, argument) in parameters.iter().zip(arguments) {
        let shared = Type::of(*parameter, &t).shared_with(argument)?;
        match (parameter, shared) {
            (T | Ordered, shared) => t = shared,
            (ListOfT | ListOfOrdered, List(inner))
            | (MapOfT, Map(inner))
            | (OptionalT, Optional(inner)) => t = (*inner).clone(),
            _ => {}
        }
    }
    let has_no_order = matches!(t, List(_) | Map(_) | Optional(_) | Object(..));
    let needs_order = parameters.contains(&Ordered) || parameters.contains(&ListOfOrdered);
    (parameters.len() == arguments.len() && !(needs_order && has_no_order)).then_some(t)
}

fn result_of(name: &str, arguments: &[Type]) -> Checked {
    let shown = name.trim_start_matches('.');
    let known = || SIGNATURES.iter().flat_map(|(names, ..)| names.split(' '));
    if known().all(|it| it != name) {
        let guess = guess(name, known());
        return Err(format!(
            "{shown} is not a function that a rule can use{guess}"
        ));
    }
    let results = SIGNATURES.iter().filter_map(|(names, parameters, result)| {
        names.split(' ').find(|it| *it == name)?;
        Some(Type::of(*result, &bind(parameters, arguments)?))
    });
    let result = results.reduce(|one, other| if one == other { one } else { Type::Dyn });
    let types = Vec::from_iter(arguments.iter().map(Type::to_string)).join(", ");
    result.ok_or(format!("{shown} doesn't take ({types})"))
}

/// Refuses a string that is compared with a value of this type, and that no such value can be.
fn check_literals(r#type: &Type, other: &Expr) -> Result<(), String> {
    match (r#type, other) {
        (Type::List(item), _) => check_literals(item, other),
        (_, Expr::List(items)) => items.iter().try_for_each(|it| check_literals(r#type, it)),
        (Type::Enum(choices), Expr::Literal(Value::String(text)))
            if !text.is_empty() && !choices.contains(&text.to_string()) =>
        {
            let guess = guess(text, choices.iter().map(String::as_str));
            Err(format!(
                "the field has no value {text}{guess} For one that deop doesn't know, put the field in dyn()"
            ))
        }
        (Type::Member, Expr::Literal(Value::String(text))) => check_member(text),
        _ => Ok(()),
    }
}

/// `text` is a member, or a part of one.
fn check_member(text: &str) -> Result<(), String> {
    let is_an_address = text.contains('@') && !text.contains([':', '/']);
    let seen = match is_an_address {
        true => text.to_lowercase(),
        false => member_key(text),
    };
    if text.starts_with("deleted:") {
        Err("a rule sees a deleted member without deleted:, so leave that out".into())
    } else if seen != text {
        Err(format!(
            "a rule sees addresses in lower case, so write {seen}"
        ))
    } else {
        Ok(())
    }
}

/// Only the type of a member has capitals, unless it is a federated principal, which keeps its case.
fn check_pattern_of_members(pattern: &Pattern) -> Result<(), String> {
    const TYPES: &str =
        "serviceAccount allUsers allAuthenticatedUsers projectOwner projectEditor projectViewer";
    let literals = pattern.literals();
    let is_federated = |text: &String| text.contains("principal") || text.contains('/');
    if literals.iter().any(is_federated) {
        return Ok(());
    }
    let mut parts = literals.iter().flat_map(|it| it.split(':'));
    match parts.find(|it| it.contains(char::is_uppercase) && !TYPES.contains(it)) {
        Some(part) => Err(format!(
            "a rule sees addresses in lower case, so write {}",
            part.to_lowercase()
        )),
        None => Ok(()),
    }
}

impl<'a> Checker<'a> {
    fn expect(&mut self, expression: &'a Expr, expected: Type, what: &str) -> Checked {
        let found = self.type_of(expression)?;
        let shared = found.shared_with(&expected);
        shared.ok_or(format!("{what} must be of type {expected}, not {found}"))
    }

    fn matches(&mut self, text: &'a Expr, pattern: &Pattern) -> Checked {
        match self.type_of(text)? {
            Type::Member => check_pattern_of_members(pattern)?,
            found if found.shared_with(&Type::String).is_some() => {}
            found => {
                return Err(format!(
                    "the text of matches must be of type string, not {found}"
                ));
            }
        }
        Ok(Type::Bool)
    }

    fn type_of(&mut self, expression: &'a Expr) -> Checked {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!(
                "it chains more than {MAX_DEPTH} operations; split it"
            ));
        }
        let found = match expression {
            Expr::Literal(Value::Bool(_)) => Type::Bool,
            Expr::Literal(Value::Int(_)) => Type::Int,
            Expr::Literal(Value::Double(_)) => Type::Double,
            Expr::Literal(_) => Type::String,
            Expr::Variable(name) => match self.variables.iter().rfind(|(known, _)| known == name) {
                Some((_, found)) => found.clone(),
                None => return Err(format!("{name} is unknown; a rule reads {RESOURCE}")),
            },
            Expr::List(items) => Type::List(self.type_of_all(items.iter())?.into()),
            Expr::Map(entries) => {
                if BTreeSet::from_iter(entries.iter().map(|(key, _)| key)).len() < entries.len() {
                    return Err("a map has the same key twice".into());
                }
                let values = entries.iter().map(|(_, value)| value);
                Type::Map(self.type_of_all(values)?.into())
            }
            Expr::Field(object, name, access) => match (self.field(object, name)?, access) {
                (_, Access::Test) => Type::Bool,
                (found @ Type::Optional(_), _) | (found, Access::Plain) => found,
                (found, Access::Optional) => Type::Optional(found.into()),
            },
            Expr::Call(name, arguments) => self.call(name, arguments)?,
            Expr::Matches(text, pattern) => self.matches(text, pattern)?,
            Expr::Loop(each) => self.each(each)?,
        };
        self.depth -= 1;
        Ok(found)
    }

    /// Kubernetes takes no list or map of mixed types.
    fn type_of_all(&mut self, items: impl Iterator<Item = &'a Expr>) -> Checked {
        let types = items.map(|it| self.type_of(it));
        let same = |one: Checked, other: Checked| {
            let (one, other) = (one?, other?);
            let is_alike = one.to_string() == other.to_string();
            let shared = one.shared_with(&other).filter(|_| is_alike);
            shared.ok_or(format!("a list or a map mixes {one} and {other}"))
        };
        types.reduce(same).unwrap_or(Ok(Type::Dyn))
    }

    fn field(&mut self, object: &'a Expr, name: &str) -> Checked {
        // dyn() reaches fields that deop doesn't model, but no secrets.
        if let Expr::Call(function, arguments) = object
            && let ("dyn", [inner]) = (function.as_str(), &arguments[..])
        {
            let Type::Object(fields, other) = self.type_of(inner)? else {
                return Ok(Type::Dyn);
            };
            return fields.get(name).unwrap_or(&other).clone().readable(name);
        }
        self.type_of(object)?.field(name)
    }

    fn call(&mut self, name: &str, arguments: &'a [Expr]) -> Checked {
        if ["&&", "||"].contains(&name) {
            let what = format!("each side of {name}");
            let mut parts = arguments.iter();
            return parts.try_fold(Type::Bool, |_, part| self.expect(part, Type::Bool, &what));
        }
        let types = arguments.iter().map(|it| self.type_of(it));
        let types = types.collect::<Result<Vec<_>, _>>()?;
        let result = result_of(name, &types)?;
        match (name, arguments, &types[..]) {
            (
                "==" | "!=" | "in" | "sets.contains" | "sets.intersects",
                [left, right],
                [of_left, of_right],
            ) => {
                check_literals(of_left, right).and(check_literals(of_right, left))?;
            }
            (".contains" | ".startsWith" | ".endsWith", [_, part], [Type::Member, _]) => {
                check_literals(&Type::Member, part)?;
            }
            // As in duration('1 day').
            (_, [Expr::Literal(value)], _) => {
                drop(functions::call(name, std::slice::from_ref(value))?)
            }
            // The default doesn't make an enum or a member a plain string.
            (".orValue", _, [Type::Optional(inner), _]) if **inner != Type::Dyn => {
                return Ok((**inner).clone());
            }
            _ => {}
        }
        Ok(result)
    }

    fn each(&mut self, each: &'a Loop) -> Checked {
        let item = match self.type_of(&each.range)? {
            Type::List(item) => item,
            Type::Map(_) => Type::String.into(),
            Type::Dyn => Type::Dyn.into(),
            other => {
                return Err(format!(
                    "a loop takes a list or a map, not a value of type {other}"
                ));
            }
        };
        self.variables.push((&each.variable, (*item).clone()));
        let expected = match each.kind {
            LoopKind::Map => Type::Dyn,
            _ => Type::Bool,
        };
        let body = self.expect(&each.body, expected, "the condition of a loop")?;
        self.variables.pop();
        Ok(match each.kind {
            LoopKind::Map => Type::List(body.into()),
            LoopKind::Filter => Type::List(item),
            _ => Type::Bool,
        })
    }
}
