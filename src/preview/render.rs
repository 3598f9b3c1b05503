//! A plan as text for a terminal, or as Markdown for a pull request.

use super::{Effect, Item, Preview};
use crate::shown::{FieldChange, Line, coloured};
use crate::text::{one_line, shorten};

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

fn item_lines(item: &Item) -> Vec<Line> {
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
    lines.extend(item.changes.iter().flat_map(FieldChange::lines));
    lines
        .into_iter()
        .map(|(sign, text)| (sign, one_line(&text)))
        .collect()
}

fn summary(preview: &Preview) -> [String; 2] {
    let counts = preview
        .summary
        .iter()
        .filter(|(_, count)| **count > 0)
        .map(|(action, count)| format!("{count} {}", action.words().1));
    let counts = counts
        .chain(
            (!preview.errors.is_empty()).then(|| format!("{} input error", preview.errors.len())),
        )
        .collect::<Vec<_>>();
    let warnings: usize = preview.objects.iter().map(|item| item.warnings.len()).sum();
    let source = match preview.earlier_state {
        "none" => {
            "Earlier state: neither --base nor --cluster was given, so clears, deletes and adoptions are not shown."
        }
        _ if !preview.errors.is_empty() => {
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

fn error_lines(preview: &Preview) -> Vec<Line> {
    preview
        .errors
        .iter()
        .map(|error| ('!', one_line(error)))
        .collect()
}

pub fn text(preview: &Preview) -> String {
    let items = preview.objects.iter().flat_map(item_lines);
    let out: String = error_lines(preview)
        .into_iter()
        .chain(items)
        .map(coloured)
        .collect();
    format!("{out}\n{}\n", summary(preview).join("\n"))
}

/// All of users' text sits in one fenced block, where it can't become a link, a mention or HTML.
pub fn markdown(preview: &Preview) -> String {
    let [counts, source] = summary(preview);
    let mut items: Vec<_> = preview
        .objects
        .iter()
        .map(|item| (item.action, item_lines(item)))
        .collect();
    items.retain(|(action, lines)| *action != Effect::NoChange || lines.len() > 1);
    // What matters most comes first, in case the end is cut.
    items.sort_by_key(|(action, lines)| {
        (
            *action != Effect::Blocked,
            *action != Effect::Delete,
            lines.iter().all(|(sign, _)| *sign != '!'),
        )
    });
    let (mut block, mut cut) = (String::new(), "");
    for (sign, text) in error_lines(preview)
        .into_iter()
        .chain(items.into_iter().flat_map(|(_, lines)| lines))
    {
        let text = shorten(&text, MAX_MARKDOWN_LINE);
        if block.len() + text.len() > MAX_MARKDOWN {
            cut = "\nThe rest is too long for a comment; run `deop plan` to see it.\n";
            break;
        }
        block += &format!("{sign} {text}\n");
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
