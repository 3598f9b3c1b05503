//! CEL's grammar, by recursive descent.

use super::pattern::Pattern;
use super::{Access, Expr, Loop, LoopKind, Value, tokens};

/// The parser recurses for each level.
const MAX_NESTING: usize = 32;
/// From the loosest to the tightest.
const OPERATORS: [&[&str]; 5] = [
    &["||"],
    &["&&"],
    &["==", "!=", "<", "<=", ">", ">=", "in"],
    &["+", "-"],
    &["*", "/", "%"],
];
const RESERVED: &str = "as break const continue else false for function if import in let loop namespace null package \
                        return true var void while";

type Parsed<T = Expr> = Result<T, String>;

struct Parser<'a> {
    tokens: Vec<(usize, &'a str)>,
    next: usize,
    nesting: usize,
    /// What the patterns so far take when compiled.
    pattern_bytes: u64,
}

pub fn parse(source: &str) -> Parsed {
    let mut parser = Parser {
        tokens: tokens::split(source),
        next: 0,
        nesting: 0,
        pattern_bytes: 0,
    };
    let error = match parser.expression() {
        Ok(whole) if parser.peek().is_empty() => return Ok(whole),
        Ok(_) => parser.expected("an operator"),
        Err(error) => error,
    };
    let offset = parser.tokens.get(parser.next).map(|token| token.0);
    let column = source[..offset.unwrap_or(source.len())].chars().count() + 1;
    Err(format!("at column {column}, {error}"))
}

fn call<const N: usize>(name: &str, arguments: [Expr; N]) -> Expr {
    Expr::Call(name.into(), arguments.into())
}

impl<'a> Parser<'a> {
    /// Empty at the end.
    fn peek(&self) -> &'a str {
        self.tokens.get(self.next).map_or("", |token| token.1)
    }

    fn take(&mut self, token: &str) -> bool {
        let is_next = self.peek() == token;
        self.next += usize::from(is_next);
        is_next
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        let taken = self.take(token).then_some(());
        taken.ok_or_else(|| self.expected(token))
    }

    fn expected(&self, what: &str) -> String {
        match self.peek() {
            "" => format!("{what} is missing"),
            "null" => "no field is ever null; test it with has()".into(),
            found => format!("expected {what}, but found {found}"),
        }
    }

    fn name(&mut self, what: &str) -> Parsed<String> {
        let name = self.peek();
        let is_reserved = RESERVED.split(' ').any(|word| word == name);
        if is_reserved || !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
            return Err(self.expected(what));
        }
        self.next += 1;
        Ok(name.into())
    }

    fn expression(&mut self) -> Parsed {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(format!("it nests more than {MAX_NESTING} levels deep"));
        }
        let mut expression = self.binary(0)?;
        if self.take("?") {
            let then = self.binary(0)?;
            self.expect(":")?;
            expression = call("?:", [expression, then, self.expression()?]);
        }
        self.nesting -= 1;
        Ok(expression)
    }

    fn binary(&mut self, level: usize) -> Parsed {
        let Some(operators) = OPERATORS.get(level) else {
            return self.unary();
        };
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = operators.iter().find(|it| self.take(it)) {
            let right = self.binary(level + 1)?;
            match &mut left {
                // A long chain of conditions stays flat.
                Expr::Call(name, parts) if name == operator && ["&&", "||"].contains(operator) => {
                    parts.push(right)
                }
                _ => left = call(operator, [left, right]),
            }
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed {
        let operator = if self.peek() == "!" { "!" } else { "-" };
        let count = std::iter::from_fn(|| self.take(operator).then_some(())).count();
        match count % 2 {
            0 => self.member(),
            _ => Ok(call(operator, [self.member()?])),
        }
    }

    fn member(&mut self) -> Parsed {
        let mut value = self.primary()?;
        loop {
            if self.take("[") {
                let operator = if self.take("?") { "[?]" } else { "[]" };
                value = call(operator, [value, self.expression()?]);
                self.expect("]")?;
            } else if self.take(".") {
                let access = match self.take("?") {
                    true => Access::Optional,
                    false => Access::Plain,
                };
                let name = self.name("a field")?;
                value = if access == Access::Plain && self.take("(") {
                    self.method(value, &name)?
                } else {
                    Expr::Field(value.into(), name, access)
                };
            } else {
                return Ok(value);
            }
        }
    }

    fn primary(&mut self) -> Parsed {
        if let Some(literal) = tokens::literal(self.peek()).transpose()? {
            self.next += 1;
            Ok(Expr::Literal(literal))
        } else if self.take("(") {
            let inner = self.expression()?;
            self.expect(")").map(|()| inner)
        } else if self.take("[") {
            self.items("]", Self::expression).map(Expr::List)
        } else if self.take("{") {
            self.items("}", Self::entry).map(Expr::Map)
        } else {
            let name = self.name("a value")?;
            if !self.take("(") {
                return Ok(Expr::Variable(name));
            }
            let arguments = self.items(")", Self::expression)?;
            self.function(name, arguments)
        }
    }

    fn entry(&mut self) -> Parsed<(String, Expr)> {
        let Expr::Literal(Value::String(key)) = self.primary()? else {
            return Err("a map's keys must be quoted strings".into());
        };
        self.expect(":")?;
        Ok((key.to_string(), self.expression()?))
    }

    /// Only a list or a map may end in a comma.
    fn items<T>(&mut self, end: &str, item: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.take(end) {
            if !items.is_empty() {
                self.expect(",").map_err(|_| self.expected(end))?;
                if end != ")" && self.take(end) {
                    break;
                }
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn method(&mut self, receiver: Expr, name: &str) -> Parsed {
        let Ok(kind) = name.parse() else {
            let mut arguments = self.items(")", Self::expression)?;
            if matches!(&receiver, Expr::Variable(library) if library == "sets") {
                return self.function(format!("sets.{name}"), arguments);
            }
            arguments.insert(0, receiver);
            return self.function(format!(".{name}"), arguments);
        };
        let variable = self.name("a variable")?;
        let each = |kind, range, body| {
            Expr::Loop(Box::new(Loop {
                kind,
                range,
                variable: variable.clone(),
                body,
            }))
        };
        self.expect(",")?;
        let body = self.expression()?;
        let whole = if kind == LoopKind::Map && self.take(",") {
            let kept = each(LoopKind::Filter, receiver, body);
            each(kind, kept, self.expression()?)
        } else {
            each(kind, receiver, body)
        };
        self.expect(")").map(|()| whole)
    }

    fn function(&mut self, name: String, mut arguments: Vec<Expr>) -> Parsed {
        match (name.as_str(), &mut arguments[..]) {
            ("has", [Expr::Field(_, _, access @ Access::Plain)]) => {
                *access = Access::Test;
                Ok(arguments.remove(0))
            }
            ("has", _) => Err("has takes one field, as in has(resource.name)".into()),
            ("matches" | ".matches", [_, Expr::Literal(Value::String(written))]) => {
                let pattern = Pattern::new(written, &mut self.pattern_bytes);
                let pattern = pattern.map_err(|error| format!("the pattern {error}"))?;
                Ok(Expr::Matches(arguments.remove(0).into(), pattern))
            }
            ("matches" | ".matches", _) => {
                Err("matches takes one pattern in quotes; join several with |".into())
            }
            _ => Ok(Expr::Call(name, arguments)),
        }
    }
}
