//! The HTML of the report's parts. Every text from outside goes through `escaped`.

use crate::cli::html::escaped;
use crate::model::api::State;
use crate::model::text::shorten;
use crate::reconcile::field_diff::FieldChange;

/// These keep the page quick to open, whatever the size of the fleet.
const MAX_ITEMS: usize = 2000;
const MAX_OPEN: usize = 10;
const MAX_DIFF_LINES: usize = 40;
const MAX_LINE_BYTES: usize = 500;

/// One line that opens. Only its title is plain text; the rest is HTML.
pub struct Item {
    pub title: String,
    pub aside: String,
    pub body: String,
}

pub struct Section {
    pub id: &'static str,
    pub title: &'static str,
    pub about: String,
    pub items: Vec<Item>,
}

pub fn badge(colour: &str, text: &str) -> String {
    format!(r#"<span class="badge {colour}">{}</span>"#, escaped(text))
}

pub fn state_badge(state: State) -> String {
    let colour = match state {
        State::Ready => "green",
        State::Stalled => "red",
        State::Reconciling => "blue",
        State::Drifted | State::Suspended => "amber",
    };
    badge(colour, &state.to_string())
}

pub fn soft(text: &str) -> String {
    format!(r#"<span class="soft">{}</span>"#, escaped(text))
}

pub fn paragraph(text: &str) -> String {
    format!("<p>{}</p>", escaped(text))
}

pub fn list(items: impl IntoIterator<Item = String>) -> String {
    let items = items
        .into_iter()
        .map(|it| format!("<li>{}</li>", escaped(&it)));
    format!("<ul>{}</ul>", String::from_iter(items))
}

pub fn diff(fields: &[FieldChange]) -> String {
    let mut lines = Vec::from_iter(
        fields
            .iter()
            .flat_map(FieldChange::lines)
            .take(MAX_DIFF_LINES + 1),
    );
    if let Some(last) = lines.get_mut(MAX_DIFF_LINES) {
        *last = (' ', "deop history --diff shows the rest.".into());
    }
    let lines = lines.iter().map(|(sign, text)| {
        let colour = match sign {
            '+' => "green",
            '-' | '!' => "red",
            '~' => "amber",
            _ => "grey",
        };
        format!(
            "<span class=\"{colour}\">{sign} {}</span>\n",
            escaped(&shorten(text, MAX_LINE_BYTES))
        )
    });
    format!("<pre>{}</pre>", String::from_iter(lines))
}

impl Section {
    pub fn write(&self) -> String {
        let Self {
            id,
            title,
            about,
            items,
        } = self;
        let heading = format!("<h2>{title}<small>{}</small></h2>", escaped(about));
        if items.is_empty() {
            let none = if about.starts_with("not ") {
                ""
            } else {
                "<p class=\"soft\">None.</p>"
            };
            return format!("<section>\n{heading}{none}\n</section>\n");
        }
        let mut out = format!("<section data-group=\"{id}\">\n{heading}\n");
        let most = if matches!(*id, "changes" | "unmanaged") {
            MAX_ITEMS
        } else {
            usize::MAX
        };
        for (index, Item { title, aside, body }) in items.iter().take(most).enumerate() {
            let open = if *id == "attention" && index < MAX_OPEN {
                " open"
            } else {
                ""
            };
            out += &format!(
                "<details{open}><summary><span class=\"title\">{}</span>{aside}</summary><div class=\"body\">{body}</div></details>\n",
                escaped(title)
            );
        }
        if items.len() > most {
            out += &format!(
                "<p class=\"notice amber\">{} more are left out. Narrow the report with its flags.</p>\n",
                items.len() - most
            );
        }
        out + "</section>\n"
    }
}
