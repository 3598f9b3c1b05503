//! Finds the separator, the header and the rows in a CSV file.

use super::roles::Headers;
use super::{listed, quoted};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// The header is among this many rows that are not empty.
const MAX_TITLE_ROWS: usize = 20;
/// This is added as a last row. If it doesn't come back as one, a quote was left open.
const END: &str = "\0";

pub struct Table {
    text: String,
    separator: u8,
    header_row: usize,
    pub header: Vec<String>,
}

pub struct Row {
    /// As a spreadsheet counts, in which a cell of several lines is in one row.
    pub number: usize,
    pub cells: Vec<String>,
}

/// The rows that are not empty, with their cells trimmed.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let mut builder = csv::ReaderBuilder::new();
    builder
        .delimiter(separator)
        .has_headers(false)
        .flexible(true);
    let records = builder.from_reader(text.as_bytes()).into_records();
    let mut number = 0;
    let rows = records.map(move |record| {
        let record = record.expect("any text can be read as rows of any length");
        // The reader passes over empty lines, which a spreadsheet counts.
        let start = record.position().map_or(0, |it| it.byte() as usize);
        number += 1 + text
            .bytes()
            .skip(start)
            .take_while(|it| *it == b'\n')
            .count();
        let cells = record.iter().map(|cell| cell.trim().into()).collect();
        Row { number, cells }
    });
    rows.filter(|row| row.cells.iter().any(|cell| !cell.is_empty()))
}

impl Table {
    /// The header is the row, under any separator, that names the most roles.
    pub fn read(text: &str, headers: &Headers) -> Result<Self, String> {
        if text.contains(END) {
            return Err("it is not text; save it as CSV in UTF-8".into());
        }
        let text = text.replace('\u{feff}', "").replace("\r\n", "\n");
        let text = format!("{}\n{END}", text.replace('\r', "\n"));
        let candidates = SEPARATORS.into_iter().flat_map(|separator| {
            let first = rows(&text, separator).take(MAX_TITLE_ROWS);
            first.map(move |row| (separator, row))
        });
        let candidates = candidates.filter(|(_, row)| row.cells != [END]);
        let best = candidates.min_by_key(|(_, row)| {
            let (score, has_columns) = (headers.score(&row.cells), row.cells.len() > 1);
            (std::cmp::Reverse(score), !has_columns, row.number)
        });
        let (separator, header) = best.ok_or("it is empty; add a header and questions")?;
        if header.cells.iter().any(|cell| cell.ends_with(END)) {
            return Err(open_quote(header.number));
        }
        Ok(Self {
            text,
            separator,
            header_row: header.number,
            header: header.cells,
        })
    }

    /// The rows below the header. A file that was joined from several has the header again, which is left out.
    pub fn rows(&self) -> impl Iterator<Item = Result<Row, String>> {
        let below = rows(&self.text, self.separator).filter(|row| row.number > self.header_row);
        let below = below.filter(|row| row.cells != [END] && row.cells != self.header);
        below.map(|row| {
            if row.cells.iter().any(|cell| cell.ends_with(END)) {
                return Err(open_quote(row.number));
            }
            let mut beyond = row.cells.iter().skip(self.header.len());
            match beyond.find(|cell| !cell.is_empty()) {
                None => Ok(row),
                Some(cell) => Err(format!(
                    "row {} has {} beyond its columns ({}); put quotes around a cell that holds {:?}",
                    row.number,
                    quoted(cell),
                    listed(&self.header),
                    char::from(self.separator)
                )),
            }
        })
    }
}

fn open_quote(row: usize) -> String {
    format!(
        "row {row} opens a quote that is never closed; close it, and write \"\" for a quote in a cell"
    )
}
