//! The part of Kubernetes' CEL that rules may use. An expression is parsed, checked against the type of `resource`, and
//! then evaluated within a budget.
//!
//! What is not known to give Kubernetes' answer is refused when it is compiled. `corpus.txt` tests that:
//! a unit test runs it here, and an end-to-end test on a real API server. The `cel` crate is not used, since its
//! answers differ, it checks no types, and its evaluation can't be stopped.

mod causes;
mod check;
mod evaluate;
mod functions;
mod parse;
mod pattern;
mod tokens;
mod value;

pub use causes::Causes;
pub use check::Type;
pub use evaluate::Budget;
pub use value::Value;

/// The one variable of a rule.
const RESOURCE: &str = "resource";

#[derive(Debug)]
pub struct Program(Expr);

#[derive(Debug)]
enum Expr {
    Literal(Value),
    Variable(String),
    List(Vec<Expr>),
    Map(Vec<(String, Expr)>),
    Field(Box<Expr>, String, Access),
    /// An operator or a function. A method's name starts with a dot, and its receiver is the first argument.
    Call(String, Vec<Expr>),
    Matches(Box<Expr>, pattern::Pattern),
    Loop(Box<Loop>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Access {
    /// `a.b`
    Plain,
    /// `a.?b`
    Optional,
    /// `has(a.b)`
    Test,
}

/// `range.all(variable, body)` and the like.
#[derive(Debug)]
struct Loop {
    kind: LoopKind,
    range: Expr,
    variable: String,
    body: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
enum LoopKind {
    All,
    Exists,
    ExistsOne,
    Filter,
    Map,
}

impl Program {
    pub fn compile(source: &str, resource: Type) -> Result<Self, String> {
        let expression = parse::parse(source)?;
        check::check(&expression, resource)?;
        Ok(Self(expression))
    }
}
