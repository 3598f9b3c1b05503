//! Gives a regular expression the meaning that it has in Go, and so in Kubernetes. There `\w`, `\d`, `\s` and `\b` know
//! only ASCII, and some of Rust's syntax is plain text or an error.

use regex::Regex;
use regex_syntax::ast::{
    self, AssertionKind, Ast, ClassPerlKind, ClassSetItem, ClassUnicodeKind, Flag, GroupKind,
    RepetitionKind, RepetitionRange, Span,
};
use regex_syntax::hir::HirKind;

use crate::model::patterns;

const MAX_MEGABYTES_OF_A_RULE: u64 = 2;
/// Go's limit on a count, and on the product of nested ones.
const MAX_COUNT: u32 = 1000;

#[derive(Debug)]
pub struct Pattern {
    pub regex: Regex,
    /// The most steps that matching takes for each byte of text.
    pub steps: usize,
}

impl Pattern {
    /// Adds its compiled size to `total_bytes`.
    pub fn new(written: &str, total_bytes: &mut u64) -> Result<Self, String> {
        let syntax = ast::parse::Parser::new().parse(written);
        let syntax = syntax.map_err(|error| format!("is not valid ({})", error.kind()))?;
        let translator = Translator {
            written,
            copied: 0,
            translated: String::new(),
            counts: vec![1],
        };
        let translated = ast::visit(&syntax, translator)?;
        let pattern = patterns::Pattern::new(&translated)?;
        *total_bytes += pattern.cost.bytes;
        if *total_bytes > MAX_MEGABYTES_OF_A_RULE * 1_000_000 {
            return Err(format!(
                "takes the rule over {MAX_MEGABYTES_OF_A_RULE} MB when compiled; write + for a large count"
            ));
        }
        Ok(Self {
            regex: pattern.compile()?,
            steps: pattern.cost.steps as usize,
        })
    }

    /// Its runs of plain text, which match only in the case in which they are written.
    pub fn literals(&self) -> Vec<String> {
        let mut found = Vec::new();
        let whole = regex_syntax::parse(self.regex.as_str());
        let mut parts = Vec::from_iter(&whole);
        while let Some(part) = parts.pop() {
            match part.kind() {
                HirKind::Literal(text) => found.push(String::from_utf8_lossy(&text.0).into()),
                other => parts.extend(other.subs()),
            }
        }
        found
    }
}

struct Translator<'a> {
    written: &'a str,
    /// How much of `written` is in `translated`.
    copied: usize,
    translated: String,
    /// For each repetition around this place, the product of the counts down to it.
    counts: Vec<u32>,
}

impl Translator<'_> {
    fn text(&self, span: &Span) -> &str {
        &self.written[span.start.offset..span.end.offset]
    }

    fn replace(&mut self, span: &Span, new: &str) -> Result<(), String> {
        self.translated += &self.written[self.copied..span.start.offset];
        self.translated += new;
        self.copied = span.end.offset;
        Ok(())
    }

    fn allow_if(&self, is_allowed: bool, span: &Span) -> Result<(), String> {
        let text = self.text(span);
        let refusal = || format!("has {text}, which Kubernetes reads differently or refuses");
        is_allowed.then_some(()).ok_or_else(refusal)
    }

    fn literal(&self, literal: &ast::Literal) -> Result<(), String> {
        let text = self.text(&literal.span);
        let is_only_rust = text.starts_with(r"\u") || text.starts_with(r"\U");
        self.allow_if(!is_only_rust, &literal.span)
    }

    fn flags(&self, flags: &ast::Flags) -> Result<(), String> {
        let only_rust = [Flag::Unicode, Flag::CRLF, Flag::IgnoreWhitespace];
        let has_one = only_rust.iter().any(|it| flags.flag_state(*it).is_some());
        self.allow_if(!has_one, &flags.span)
    }

    fn perl_class(&mut self, class: &ast::ClassPerl) -> Result<(), String> {
        let members = match class.kind {
            ClassPerlKind::Digit => "0-9",
            ClassPerlKind::Space => r"\t\n\f\r ",
            ClassPerlKind::Word => "0-9A-Za-z_",
        };
        let not = if class.negated { "^" } else { "" };
        self.replace(&class.span, &format!("[{not}{members}]"))
    }

    /// Go has only the categories, such as `Lu`, and the scripts, such as `Han`.
    fn unicode_class(&mut self, class: &ast::ClassUnicode) -> Result<(), String> {
        let name = match &class.kind {
            ClassUnicodeKind::OneLetter(letter) => letter.to_string(),
            ClassUnicodeKind::Named(name) => name.clone(),
            ClassUnicodeKind::NamedValue { .. } => String::new(),
        };
        let mut letters = name.chars();
        let is_capitalized = letters.next().is_some_and(|c| c.is_ascii_uppercase());
        let is_a_name = is_capitalized && letters.all(|c| c.is_ascii_lowercase());
        self.allow_if(is_a_name, &class.span)?;
        let property = if name.len() > 2 { "sc" } else { "gc" };
        let letter = if class.negated { 'P' } else { 'p' };
        self.replace(&class.span, &format!(r"\{letter}{{{property}={name}}}"))
    }

    fn repetition(&mut self, repetition: &ast::Repetition) -> Result<(), String> {
        use RepetitionRange::{AtLeast, Bounded, Exactly};
        let count = match repetition.op.kind {
            RepetitionKind::Range(Exactly(most) | AtLeast(most) | Bounded(_, most)) => most.max(1),
            _ => 1,
        };
        let product = count.saturating_mul(self.counts[self.counts.len() - 1]);
        self.counts.push(product);
        // Go takes a count with a space or a leading zero for plain text.
        let mut numbers = self.text(&repetition.op.span).split(['{', ',', '}']);
        let is_a_count = numbers.all(|text| match text.parse::<u32>() {
            Ok(number) => number.to_string() == text,
            Err(_) => text.trim() == text,
        });
        let is_doubled = matches!(*repetition.ast, Ast::Repetition(_));
        let is_allowed = product <= MAX_COUNT && is_a_count && !is_doubled;
        self.allow_if(is_allowed, &repetition.span)
    }
}

impl ast::Visitor for Translator<'_> {
    type Output = String;
    type Err = String;

    fn finish(self) -> Result<String, String> {
        Ok(self.translated + &self.written[self.copied..])
    }

    fn visit_pre(&mut self, syntax: &Ast) -> Result<(), String> {
        match syntax {
            Ast::Literal(literal) => self.literal(literal),
            Ast::Flags(set) => self.flags(&set.flags),
            Ast::Group(group) => match &group.kind {
                GroupKind::NonCapturing(flags) => self.flags(flags),
                _ => Ok(()),
            },
            Ast::ClassPerl(class) => self.perl_class(class),
            Ast::ClassUnicode(class) => self.unicode_class(class),
            Ast::Repetition(repetition) => self.repetition(repetition),
            Ast::Assertion(assertion) => match assertion.kind {
                AssertionKind::WordBoundary => self.replace(&assertion.span, r"(?-u:\b)"),
                AssertionKind::StartLine
                | AssertionKind::EndLine
                | AssertionKind::StartText
                | AssertionKind::EndText => Ok(()),
                _ => self.allow_if(false, &assertion.span),
            },
            _ => Ok(()),
        }
    }

    fn visit_post(&mut self, syntax: &Ast) -> Result<(), String> {
        if let Ast::Repetition(_) = syntax {
            self.counts.pop();
        }
        Ok(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), String> {
        match item {
            ClassSetItem::Literal(literal) => self.literal(literal),
            ClassSetItem::Range(range) => self.literal(&range.start).and(self.literal(&range.end)),
            ClassSetItem::Perl(class) => self.perl_class(class),
            ClassSetItem::Unicode(class) => self.unicode_class(class),
            ClassSetItem::Bracketed(nested) => self.allow_if(false, &nested.span),
            ClassSetItem::Union(union) => {
                // Go reads a leading `-` or `]` as the start of a range, where a `-` follows.
                let text = self.text(&union.span);
                let starts_a_range = text.starts_with("--") || text.starts_with("]-");
                self.allow_if(!starts_a_range, &union.span)
            }
            _ => Ok(()),
        }
    }

    fn visit_class_set_binary_op_pre(
        &mut self,
        operation: &ast::ClassSetBinaryOp,
    ) -> Result<(), String> {
        self.allow_if(false, &operation.span)
    }
}
