//! The frame of a report that is one web page: it has its styles and its script in it, and loads nothing.
//!
//! A page's body is written here, in Rust, and reads well without the script. `filter.js` says which attributes make a
//! list searchable.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256};

use crate::model::text::printable;

const FRAME: &str = include_str!("frame.html");
const STYLE: &str = include_str!("style.css");
const SCRIPT: &str = include_str!("filter.js");

/// Text as it is safe in HTML and in XML, also inside an attribute's quotes.
pub fn escaped(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in printable(&text.replace("\r\n", "\n")).chars() {
        match c {
            '&' => out += "&amp;",
            '<' => out += "&lt;",
            '>' => out += "&gt;",
            '"' => out += "&quot;",
            '\'' => out += "&#39;",
            // XML has no way to write these.
            '\u{fffe}' | '\u{ffff}' => out.extend(c.escape_default()),
            _ => out.push(c),
        }
    }
    out
}

/// `style` is what the page needs beyond the shared styles, and `body` is HTML. The browser runs no script but ours.
pub fn page(title: &str, style: &str, body: &str) -> String {
    let fill = |(index, part): (usize, &str)| match (index % 2, part) {
        (0, text) => text.to_owned(),
        (_, "title") => escaped(title),
        (_, "style") => format!("{STYLE}{style}"),
        (_, "script") => SCRIPT.into(),
        (_, "digest") => BASE64_STANDARD.encode(Sha256::digest(SCRIPT)),
        (_, "body") => body.into(),
        (_, other) => unreachable!("the frame has no place called {other}"),
    };
    FRAME.split("%%").enumerate().map(fill).collect()
}

/// A search box, and a choice among groups. Each is given by its `data-group`, its label and its size.
pub fn filter(groups: &[(&str, &str, usize)]) -> String {
    let all = [("", "All", groups.iter().map(|it| it.2).sum())];
    let choices = all.iter().chain(groups).map(|(group, label, count)| {
        let checked = if group.is_empty() { " checked" } else { "" };
        format!(
            r#"<label class="chip {group}"><input type="radio" name="group" value="{group}"{checked}>{label} <b>{count}</b></label>"#
        )
    });
    format!(
        r#"<form id="filter" role="search" hidden>
<input type="search" name="words" placeholder="Filter by any text" aria-label="Filter by any text" autocomplete="off">
<div class="chips" role="radiogroup" aria-label="Show">{}</div>
<output id="shown" aria-live="polite"></output>
</form>
"#,
        String::from_iter(choices)
    )
}
