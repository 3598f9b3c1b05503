//! The regular expressions in checks. Their cost is estimated from their syntax, so that one that is too large is
//! refused without being compiled.

use regex::{Regex, RegexBuilder};
use regex_syntax::ast::{
    self, Ast, ClassPerlKind, ClassSet, ClassSetItem, RepetitionKind, RepetitionRange,
};
use regex_syntax::hir::translate::Translator;
use serde_json::Value;

use crate::model::json::{Path, items, text};

const MB: u64 = 1_000_000;
const MAX_BYTES_OF_ONE: u64 = 10 * MB;
const MAX_BYTES_OF_ALL: u64 = 200 * MB;
/// Folding the case of a wide class takes milliseconds, however small the result is.
const MAX_FOLDED_CLASSES: u64 = 200;
const WIDE_RANGE: u32 = 10_000;

/// Roughly what each part takes once it is compiled.
const CHARACTER: u64 = 100;
const SMALL_CLASS: u64 = 1_000;
const DIGIT_CLASS: u64 = 5_000;
const LARGE_CLASS: u64 = 50_000;

/// The cost of a pattern, in which `x{n}` counts as n times x.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub bytes: u64,
    /// The most steps that matching takes for each byte of text.
    pub steps: u64,
    /// A class is folded once, however often it repeats.
    wide_classes: u64,
    ignores_case: bool,
}

/// A pattern that is within the limit for one.
pub struct Pattern<'a> {
    written: &'a str,
    pub cost: Cost,
}

/// Every pattern of `spec.verify`, with its path below `spec`.
fn all_in(verify: &Value) -> impl Iterator<Item = (Path, &str)> {
    items(&verify["checks"])
        .iter()
        .enumerate()
        .flat_map(|(index, check)| {
            let list = Path::parse(&format!("verify.checks[{index}].expect.matches"));
            let patterns = items(&check["expect"]["matches"]).iter().enumerate();
            patterns.map(move |(index, written)| (list.index(index), text(written)))
        })
}

/// The first pattern of `spec.verify` that is over a limit.
pub fn excess(verify: &Value) -> Option<(Path, String)> {
    let mut budget = Budget::default();
    all_in(verify).find_map(|(path, written)| Some((path, budget.add(written)?)))
}

/// What the patterns of one object's checks, or of one suite, have cost so far.
#[derive(Default)]
pub struct Budget {
    bytes: u64,
    folded: u64,
}

impl Budget {
    /// Returns the limit that this pattern breaks, if any.
    pub fn add(&mut self, written: &str) -> Option<String> {
        let cost = parse(written).ok()?.1;
        self.folded += cost.wide_classes * u64::from(cost.ignores_case);
        if self.folded > MAX_FOLDED_CLASSES {
            return Some(format!(
                r"takes the object's patterns over the limit of {MAX_FOLDED_CLASSES} wide classes under (?i); remove some, or write (?s). for [\s\S]"
            ));
        }
        self.bytes += cost.bytes.min(MAX_BYTES_OF_ALL);
        excess_of_one(cost.bytes).or_else(|| {
            (self.bytes > MAX_BYTES_OF_ALL).then(|| format!(
                "takes the object's patterns over the limit of {} MB when compiled; remove some, or {CHEAPER}",
                MAX_BYTES_OF_ALL / MB
            ))
        })
    }
}

const CHEAPER: &str = r"write + for a count such as {150}, or [a-z] for \w";

fn excess_of_one(bytes: u64) -> Option<String> {
    let limit = MAX_BYTES_OF_ONE / MB;
    (bytes > MAX_BYTES_OF_ONE)
        .then(|| format!("is over the limit of {limit} MB for one compiled pattern; {CHEAPER}"))
}

pub fn validation_errors(verify: &Value) -> Vec<(Path, String)> {
    if let Some(excess) = excess(verify) {
        return vec![excess];
    }
    let error = |(path, written)| Some((path, Pattern::new(written).err()?));
    all_in(verify).filter_map(error).collect()
}

impl<'a> Pattern<'a> {
    /// The error is one line, and follows the name of the field.
    pub fn new(written: &'a str) -> Result<Self, String> {
        let (syntax, cost) = parse(written)?;
        excess_of_one(cost.bytes).map_or(Ok(()), Err)?;
        // This finds what the syntax doesn't show, such as an unknown \p{Name}.
        let meaning = Translator::new().translate(written, &syntax);
        meaning.map_err(|error| not_a_pattern(error.kind()))?;
        Ok(Self { written, cost })
    }

    pub fn compile(&self) -> Result<Regex, String> {
        // The cost is an estimate, so the library's own limit leaves room.
        let limit = 3 * MAX_BYTES_OF_ONE as usize;
        let regex = RegexBuilder::new(self.written).size_limit(limit).build();
        regex.map_err(|_| format!("is too large to compile; {CHEAPER}"))
    }
}

fn not_a_pattern(cause: impl std::fmt::Display) -> String {
    format!("is not a regular expression ({cause}); correct it, or use contains for plain text")
}

fn parse(written: &str) -> Result<(Ast, Cost), String> {
    let syntax = ast::parse::Parser::new().parse(written);
    let mut syntax = syntax.map_err(|error| not_a_pattern(error.kind()))?;
    let cost = measure(&mut syntax);
    Ok((syntax, cost))
}

/// Also removes the flag `i` from the syntax. It can't make a pattern invalid, and would make validating it slow.
fn measure(syntax: &mut Ast) -> Cost {
    let one = |bytes| Cost {
        bytes,
        steps: 1,
        ..Cost::default()
    };
    let keep_case = |flags: &mut ast::Flags| {
        let folds = ast::FlagsItemKind::Flag(ast::Flag::CaseInsensitive);
        let ignores_case = flags.items.iter().any(|item| item.kind == folds);
        flags.items.retain(|item| item.kind != folds);
        Cost {
            ignores_case,
            ..one(CHARACTER)
        }
    };
    match syntax {
        Ast::Empty(_) | Ast::Literal(_) | Ast::Assertion(_) => one(CHARACTER),
        Ast::Dot(_) => one(SMALL_CLASS),
        Ast::ClassPerl(class) => one(perl_bytes(class)),
        Ast::ClassUnicode(_) => one(0).plus(class(LARGE_CLASS, 1)),
        Ast::ClassBracketed(class) => one(SMALL_CLASS).plus(measure_set(&class.kind)),
        Ast::Flags(set) => keep_case(&mut set.flags),
        Ast::Group(group) => {
            let own = match &mut group.kind {
                ast::GroupKind::NonCapturing(flags) => keep_case(flags),
                _ => one(CHARACTER),
            };
            measure(&mut group.ast).plus(own)
        }
        Ast::Alternation(alternation) => alternation.asts.iter_mut().map(measure).sum(),
        Ast::Concat(concat) => concat.asts.iter_mut().map(measure).sum(),
        Ast::Repetition(repetition) => {
            use RepetitionRange::{AtLeast, Bounded, Exactly};
            let times = match repetition.op.kind {
                RepetitionKind::Range(Exactly(most) | AtLeast(most) | Bounded(_, most)) => {
                    most.max(1)
                }
                _ => 1,
            };
            measure(&mut repetition.ast)
                .times(times.into())
                .plus(one(CHARACTER))
        }
    }
}

fn class(bytes: u64, wide_classes: u64) -> Cost {
    Cost {
        bytes,
        wide_classes,
        ..Cost::default()
    }
}

fn perl_bytes(class: &ast::ClassPerl) -> u64 {
    match class.kind {
        ClassPerlKind::Space => SMALL_CLASS,
        ClassPerlKind::Digit => DIGIT_CLASS,
        ClassPerlKind::Word => LARGE_CLASS,
    }
}

/// The cost of what stands between the brackets of a class.
fn measure_set(set: &ClassSet) -> Cost {
    match set {
        ClassSet::Item(item) => measure_item(item),
        ClassSet::BinaryOp(it) => measure_set(&it.lhs)
            .plus(measure_set(&it.rhs))
            .plus(class(0, 2)),
    }
}

fn measure_item(item: &ClassSetItem) -> Cost {
    let part = |bytes, is_wide: bool| class(bytes, is_wide.into());
    match item {
        ClassSetItem::Empty(_) | ClassSetItem::Literal(_) => part(CHARACTER, false),
        ClassSetItem::Range(it) => {
            part(CHARACTER, it.end.c as u32 - it.start.c as u32 > WIDE_RANGE)
        }
        ClassSetItem::Ascii(it) => part(CHARACTER, it.negated),
        ClassSetItem::Perl(it) => {
            part(perl_bytes(it), it.negated || it.kind == ClassPerlKind::Word)
        }
        ClassSetItem::Unicode(_) => part(LARGE_CLASS, true),
        ClassSetItem::Bracketed(it) => measure_set(&it.kind).plus(part(0, true)),
        ClassSetItem::Union(it) => it.items.iter().map(measure_item).sum(),
    }
}

impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), Self::plus)
    }
}

impl Cost {
    fn plus(self, other: Self) -> Self {
        Self {
            bytes: self.bytes.saturating_add(other.bytes),
            steps: self.steps.saturating_add(other.steps),
            wide_classes: self.wide_classes + other.wide_classes,
            ignores_case: self.ignores_case || other.ignores_case,
        }
    }

    fn times(self, count: u64) -> Self {
        Self {
            bytes: self.bytes.saturating_mul(count),
            steps: self.steps.saturating_mul(count),
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn checks(count: usize, patterns: &[&str]) -> Value {
        json!({"checks": vec![json!({"expect": {"matches": patterns}}); count]})
    }

    #[test]
    fn ordinary_patterns_fit_in_every_check() {
        let ordinary = [
            r"(?i)\b\w+ days\b",
            r"\d{1,3}(,\d{3})*",
            r"[\w.+-]+@\w{1,64}\.\w+",
            r"(?is)leave[\s\S]{0,500}\p{Lu}\p{L}+",
        ];
        assert_eq!(validation_errors(&checks(20, &ordinary)), []);
        assert_eq!(
            validation_errors(&checks(20, &[r"(?i)\w+ \d{1,3}\b \w+"; 50])),
            []
        );
    }

    #[test]
    fn the_largest_patterns_that_are_taken_compile() {
        for written in [
            r"\w{199}",
            r"\W{199}",
            r"(?i)\pL{199}",
            r"\D{1999}",
            ".{0,9999}",
            r"(?i)k{99000}",
            r"(?i)[^k]{9000}",
        ] {
            assert!(
                Pattern::new(written).unwrap().compile().is_ok(),
                "{written}"
            );
        }
    }

    #[test]
    fn each_error_names_its_pattern() {
        for (verify, place, words) in [
            (
                checks(20, &[r"\w{150}"; 50]),
                "checks[0].expect.matches[26]",
                "200 MB",
            ),
            (
                checks(1, &["a", r"\w{201}"]),
                "checks[0].expect.matches[1]",
                "10 MB",
            ),
            (
                checks(1, &["((((){999999}){999999}){999999}){999999}"]),
                "checks[0].expect.matches[0]",
                "10 MB",
            ),
            (
                checks(
                    1,
                    &[&format!("(?i){}", r"[\x{0}-\x{10FFFF}]?".repeat(45))[..]; 50],
                ),
                "checks[0].expect.matches[4]",
                "200 wide classes",
            ),
            (
                checks(1, &[r"(?i)\p{Klingon}"]),
                "checks[0].expect.matches[0]",
                "property not found",
            ),
        ] {
            let [(path, message)] = &validation_errors(&verify)[..] else {
                panic!("{verify}")
            };
            assert_eq!(path.to_string(), format!("verify.{place}"));
            assert!(message.contains(words), "{message}");
        }
    }
}
