//! A plan as text for a terminal, or as Markdown for a pull request.

use std::collections::HashSet;

use super::{Effect, Item, Plan};
use crate::model::invisible::spelled_out;
use crate::model::text::{one_line, shorten};
use crate::reconcile::field_diff::{FieldChange, Line, coloured};

/// GitHub refuses a comment of over 65,536 characters.
const MAX_MARKDOWN: usize = 60_000;
/// It also bounds the fence, which must be longer than any run of backticks.
const MAX_MARKDOWN_LINE: usize = 2_000;

impl Effect {
    fn words(self) -> (char, &'static str) {
        match self {
            Self::Create => ('+', "create"),
            Self::Adopt => ('~', "adopt"),
            Self::Update => ('~', "update"),
            Self::Move => ('~', "move"),
            Self::Delete => ('-', "delete"),
            Self::Release => ('~', "release"),
            Self::NoChange => ('=', "no change"),
            Self::Blocked => ('!', "blocked"),
        }
    }
}

/// An object, or the two objects of a replacement.
struct Section<'a> {
    replaced: Option<&'a Item>,
    item: &'a Item,
}

/// A changed value may be long, so it is what a comment leaves out first.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Heading,
    Value,
}

fn sections(plan: &Plan) -> Vec<Section<'_>> {
    let index = |item: &Item| item.replaces.as_ref().map(|old| old.index);
    let replaced: HashSet<_> = plan.objects.iter().filter_map(index).collect();
    let items = plan.objects.iter().enumerate();
    items
        .filter(|(index, _)| !replaced.contains(index))
        .map(|(_, item)| Section {
            replaced: index(item).map(|index| &plan.objects[index]),
            item,
        })
        .collect()
}

impl Section<'_> {
    fn lines(&self) -> Vec<(Part, Line)> {
        let Some(old) = self.replaced else {
            return item_lines(self.item);
        };
        let heading = ('~', safe(&format!("{}: replace", self.item.key())));
        let both = [old, self.item].into_iter().flat_map(item_lines);
        let both = both.map(|(part, (sign, text))| (part, (sign, format!("  {text}"))));
        std::iter::once((Part::Heading, heading))
            .chain(both)
            .collect()
    }

    /// Lower for what matters more.
    fn rank(&self) -> impl Ord + use<> {
        let has = |action| {
            self.replaced
                .into_iter()
                .chain([self.item])
                .any(|it| it.action == action)
        };
        (
            !has(Effect::Blocked),
            !has(Effect::Delete),
            self.item.warnings.is_empty(),
        )
    }
}

fn safe(text: &str) -> String {
    spelled_out(&one_line(text))
}

fn item_lines(item: &Item) -> Vec<(Part, Line)> {
    let (sign, action) = item.action.words();
    let mut lines = vec![(sign, format!("{}: {action}", item.key()))];
    let mut say = |text: String| lines.push((' ', format!("  {text}")));
    item.resource_name
        .iter()
        .filter(|_| item.action != Effect::NoChange)
        .for_each(|name| say(name.clone()));
    if let Some((reason, message)) = item.reason.zip(item.message.as_ref()) {
        message
            .split('\n')
            .for_each(|line| say(format!("{reason}: {line}")));
    }
    if !item.update_mask.is_empty() {
        say(format!("update mask: {}", item.update_mask.join(",")));
    }
    item.notes
        .iter()
        .for_each(|note| say(format!("note: {note}")));
    lines.extend(
        item.warnings
            .iter()
            .map(|warning| ('!', format!("  warning: {warning}"))),
    );
    let values = item.changes.iter().flat_map(FieldChange::lines);
    let headings = lines.into_iter().map(|line| (Part::Heading, line));
    headings
        .chain(values.map(|line| (Part::Value, line)))
        .map(|(part, (sign, text))| (part, (sign, safe(&text))))
        .collect()
}

fn summary(plan: &Plan) -> [String; 2] {
    let (replacements, others): (Vec<_>, Vec<_>) = sections(plan)
        .into_iter()
        .partition(|section| section.replaced.is_some());
    let count = |action: Effect| {
        let alike = others
            .iter()
            .filter(|section| section.item.action == action);
        (alike.count(), action.words().1)
    };
    let counts: Vec<_> = std::iter::once((replacements.len(), "replace"))
        .chain(Effect::ALL.map(count))
        .chain([(plan.errors.len(), "input error")])
        .filter(|(count, _)| *count > 0)
        .map(|(count, word)| format!("{count} {word}"))
        .collect();
    let warnings = plan.warnings();
    let source = match plan.prior_state {
        "none" => {
            "Earlier state: neither --base nor --cluster was given, so clears, deletes and adoptions are not shown."
        }
        _ if !plan.errors.is_empty() => {
            "Earlier state: given, but deletes are not shown while the input has errors."
        }
        "base" => "Earlier state: the manifests of --base.",
        _ => "Earlier state: the objects in the cluster.",
    };
    [
        format!(
            "Plan: {}.",
            if counts.is_empty() {
                "no objects".into()
            } else {
                counts.join(", ")
            }
        ) + &if warnings > 0 {
            format!(" Warnings: {warnings}.")
        } else {
            String::new()
        },
        source.into(),
    ]
}

fn error_lines(plan: &Plan) -> Vec<Line> {
    plan.errors.iter().map(|error| ('!', safe(error))).collect()
}

pub fn text(plan: &Plan) -> String {
    let sections = sections(plan);
    let items = sections
        .iter()
        .flat_map(Section::lines)
        .map(|(_, line)| line);
    let out: String = error_lines(plan)
        .into_iter()
        .chain(items)
        .map(coloured)
        .collect();
    format!("{out}\n{}\n", summary(plan).join("\n"))
}

/// All of users' text sits in one fenced block, where it can't become a link, a mention or HTML.
pub fn markdown(plan: &Plan) -> String {
    let [counts, source] = summary(plan);
    let mut sections = sections(plan);
    // What matters most comes first, in case the end is cut.
    sections.sort_by_key(Section::rank);
    let shown = sections.iter().flat_map(|section| {
        let lines = section.lines();
        let says_nothing = section.item.action == Effect::NoChange && lines.len() == 1;
        lines.into_iter().filter(move |_| !says_nothing)
    });
    let errors = error_lines(plan).into_iter();
    let lines: Vec<_> = (errors.map(|line| (Part::Heading, line)).chain(shown))
        .map(|(part, (sign, text))| {
            (
                part,
                format!("{sign} {}\n", shorten(&text, MAX_MARKDOWN_LINE)),
            )
        })
        .collect();
    // One object's long value must not push another's warning out.
    let headings = lines.iter().filter(|(part, _)| *part == Part::Heading);
    let mut room_for_headings = headings
        .map(|(_, line)| line.len())
        .sum::<usize>()
        .min(MAX_MARKDOWN);
    let mut room_for_values = MAX_MARKDOWN - room_for_headings;
    let (mut block, mut cut) = (String::new(), "");
    for (part, line) in lines {
        let room = match part {
            Part::Heading => &mut room_for_headings,
            Part::Value => &mut room_for_values,
        };
        if line.len() > *room {
            cut = "\nThe rest is too long for a comment; run `deop plan` to see it.\n";
        } else {
            block += &line;
        }
        *room = room.saturating_sub(line.len());
    }
    let fence = "`".repeat(
        block
            .split(|c| c != '`')
            .map(str::len)
            .max()
            .unwrap_or_default()
            .max(2)
            + 1,
    );
    let block = if block.is_empty() {
        block
    } else {
        format!("\n{fence}diff\n{block}{fence}\n")
    };
    format!("### deop plan\n\n**{counts}** {source}\n{block}{cut}")
}
