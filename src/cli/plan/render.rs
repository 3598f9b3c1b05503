//! A plan as text for a terminal, or as Markdown for a pull request.

use std::collections::HashSet;

use strum::IntoEnumIterator;

use super::{Item, Plan, PlanAction};
use crate::cli::output::{MAX_MARKDOWN, fenced};
use crate::model::invisible::spelled_out;
use crate::model::text::{one_line, shorten};
use crate::reconcile::field_diff::{FieldChange, Line, coloured};

/// This limits the code fence, which must be longer than any run of backticks in a line.
const MAX_MARKDOWN_LINE: usize = 2_000;

impl PlanAction {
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

/// Changed values may be long, so Markdown that is too long drops them before any heading.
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
        let heading = ('~', safe(&format!("{}: replace", self.item.key)));
        let both = [old, self.item].into_iter().flat_map(item_lines);
        let both = both.map(|(part, (sign, text))| (part, (sign, format!("  {text}"))));
        std::iter::once((Part::Heading, heading))
            .chain(both)
            .collect()
    }

    /// The sort key: blocked objects come first, then deletes, then warnings.
    fn rank(&self) -> impl Ord + use<> {
        let has = |action| {
            self.item.action == action || self.replaced.is_some_and(|it| it.action == action)
        };
        let has_no_warning = self.item.warnings.is_empty();
        (
            !has(PlanAction::Blocked),
            !has(PlanAction::Delete),
            has_no_warning,
        )
    }
}

fn safe(text: &str) -> String {
    spelled_out(&one_line(text))
}

fn item_lines(item: &Item) -> Vec<(Part, Line)> {
    let (sign, action) = item.action.words();
    let mut lines = vec![(sign, format!("{}: {action}", item.key))];
    let mut say = |text: String| lines.push((' ', format!("  {text}")));
    if let Some(name) = item
        .resource_name
        .clone()
        .filter(|_| item.action != PlanAction::NoChange)
    {
        say(name);
    }
    if let Some((reason, message)) = item.reason.zip(item.message.as_ref()) {
        for line in message.split('\n') {
            say(format!("{reason}: {line}"));
        }
    }
    if !item.update_mask.is_empty() {
        say(format!("update mask: {}", item.update_mask.join(",")));
    }
    for note in &item.notes {
        say(format!("note: {note}"));
    }
    for warning in &item.warnings {
        lines.push(('!', format!("  warning: {warning}")));
    }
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
    let count = |action: PlanAction| {
        let alike = others
            .iter()
            .filter(|section| section.item.action == action);
        (alike.count(), action.words().1)
    };
    let counts: Vec<_> = std::iter::once((replacements.len(), "replace"))
        .chain(PlanAction::iter().map(count))
        .chain([(plan.errors.len(), "input error")])
        .filter(|(count, _)| *count > 0)
        .map(|(count, word)| format!("{count} {word}"))
        .collect();
    let warnings = plan.warnings();
    let source = match plan.prior_state {
        "none" => {
            "Prior state: neither --base nor --cluster was given, so clears, deletes and adoptions are not shown."
        }
        _ if !plan.errors.is_empty() => {
            "Prior state: given, but deletes are not shown while the input has errors."
        }
        "base" => "Prior state: the manifests of --base.",
        _ => "Prior state: the objects in the cluster.",
    };
    let mut totals = match counts.is_empty() {
        true => "Plan: no objects.".to_owned(),
        false => format!("Plan: {}.", counts.join(", ")),
    };
    if warnings > 0 {
        totals += &format!(" Warnings: {warnings}.");
    }
    if plan.questions > 0 {
        totals += &format!(" Billed questions: about {}.", plan.questions);
    }
    [totals, source.into()]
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
    let lines = error_lines(plan).into_iter().chain(items);
    let out: String = lines.map(coloured).collect();
    format!("{out}\n{}\n", summary(plan).join("\n"))
}

/// All of users' text sits in one fenced block, where it can't become a link, a mention or HTML.
pub fn markdown(plan: &Plan) -> String {
    let [counts, source] = summary(plan);
    let mut sections = sections(plan);
    // What matters most comes first, in case the end is cut.
    sections.sort_by_key(Section::rank);
    let mut lines = Vec::from_iter(error_lines(plan).into_iter().map(|it| (Part::Heading, it)));
    for section in sections {
        let own = section.lines();
        if section.item.action != PlanAction::NoChange || own.len() > 1 {
            lines.extend(own);
        }
    }
    let as_text = |(sign, text): Line| format!("{sign} {}\n", shorten(&text, MAX_MARKDOWN_LINE));
    let lines = Vec::from_iter(lines.into_iter().map(|(part, it)| (part, as_text(it))));
    // One object's long value must not push another's warning out.
    let headings = lines.iter().filter(|(part, _)| *part == Part::Heading);
    let mut room_for_headings = MAX_MARKDOWN.min(headings.map(|(_, line)| line.len()).sum());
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
    let block = fenced("diff", &block);
    format!("### deop plan\n\n**{counts}** {source}\n{block}{cut}")
}
