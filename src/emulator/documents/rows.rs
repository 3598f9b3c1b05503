//! Turns an import's source into documents, and into errors for those that Google would refuse.

use std::collections::BTreeMap;

use base64::Engine;
use serde_json::{Map, Value, json};

use super::Version;
use super::sources::File;
use crate::emulator::error::Refusal;
use crate::emulator::{World, list, text};

const MB: u64 = 1_000_000;

/// By a file's extension. Images need the layout parser.
const MIME_TYPES: [(&str, &str); 18] = [
    ("txt", "text/plain"),
    ("html", "text/html"),
    ("htm", "text/html"),
    ("xml", "application/xml"),
    ("xml", "text/xml"),
    ("json", "application/json"),
    ("pdf", "application/pdf"),
    (
        "docx",
        "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ),
    (
        "pptx",
        "application/vnd.openxmlformats-officedocument.presentationml.presentation",
    ),
    (
        "xlsx",
        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ),
    ("xlsm", "application/vnd.ms-excel.sheet.macroenabled.12"),
    ("bmp", "image/bmp"),
    ("gif", "image/gif"),
    ("jpg", "image/jpeg"),
    ("jpeg", "image/jpeg"),
    ("png", "image/png"),
    ("tif", "image/tiff"),
    ("tiff", "image/tiff"),
];

/// A document with its id, or a google.rpc.Status.
pub type Row = Result<(String, Version), Value>;

/// Why nothing at all is imported.
pub enum Unreadable {
    Refused(Refusal),
    /// The bucket or the table does not exist.
    Missing(String),
}

fn refused<T>(message: impl Into<String>) -> Result<T, Unreadable> {
    Err(Unreadable::Refused(Refusal::invalid(message)))
}

/// The message gives the reason, and only the details say which document it is about.
fn failure(place: &str, reason: String) -> Value {
    let info =
        json!({"@type": "type.googleapis.com/google.rpc.ResourceInfo", "resourceName": place});
    json!({"code": 3, "message": reason, "details": [info]})
}

fn digest(text: &str) -> String {
    use sha2::Digest;
    let first = sha2::Sha256::digest(text).into_iter().take(16);
    let number = first.fold(0, |number, byte| number << 8 | u128::from(byte));
    format!("{number:032x}")
}

fn mime_type_of(uri: &str) -> &'static str {
    let extension = uri.rsplit('.').next().unwrap_or_default().to_lowercase();
    match MIME_TYPES.iter().find(|(known, _)| *known == extension) {
        Some((_, mime_type)) => mime_type,
        None if extension == "md" => "text/markdown",
        None => "application/octet-stream",
    }
}

fn is_text(mime_type: &str) -> bool {
    mime_type.starts_with("text/") || ["application/json", "application/xml"].contains(&mime_type)
}

fn decoded(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

fn check_id(id: &str, max: usize) -> Result<(), String> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    match (1..=max).contains(&id.len()) && id.chars().all(is_allowed) {
        true => Ok(()),
        false => Err(format!(
            "The document id \"{id}\" must follow RFC 1034, in 1 to {max} characters."
        )),
    }
}

impl Version {
    pub(super) fn new(document: &Value, content: Option<String>) -> Self {
        Self {
            json: document.to_string(),
            acl: document.get("aclInfo").cloned().map(Box::new),
            content,
        }
    }
}

struct Reader<'a> {
    world: &'a World,
    request: &'a Value,
    store: &'a Value,
    data_schema: &'a str,
    /// It differs for each import, so generated ids do too.
    salt: &'a str,
}

impl World {
    pub(super) fn read_source(
        &self,
        request: &Value,
        store: &Value,
        salt: &str,
    ) -> Result<Vec<Row>, Unreadable> {
        let mut fields = request.as_object().into_iter().flatten();
        let (field, source) = match fields.find(|(field, _)| field.ends_with("Source")) {
            Some((field, source)) => (field.as_str(), source),
            None => return refused("An import needs a source."),
        };
        let reader = Reader {
            world: self,
            request,
            store,
            data_schema: source["dataSchema"].as_str().unwrap_or("document"),
            salt,
        };
        reader.check_request()?;
        match (field, reader.data_schema) {
            ("inlineSource", _) => Ok(reader.inline(list(&source["documents"]))),
            ("gcsSource", "content" | "document" | "custom" | "csv") => reader.bucket(source),
            ("bigquerySource", "document" | "custom") => reader.table(source),
            ("gcsSource" | "bigquerySource", other) => {
                refused(format!("The data_schema \"{other}\" is not supported."))
            }
            _ => Err(Unreadable::Refused(Refusal::new(
                501,
                "UNIMPLEMENTED",
                format!("The emulator has no {field}."),
            ))),
        }
    }
}

impl Reader<'_> {
    fn check_request(&self) -> Result<(), Unreadable> {
        let is_custom = ["custom", "csv"].contains(&self.data_schema);
        let names_field = self.request.get("idField").is_some();
        let generates = self.request["autoGenerateIds"] == true;
        let content_config = text(&self.store["contentConfig"]);
        if names_field && generates {
            refused("id_field can only be set when auto_generate_ids is false.")
        } else if (names_field || generates) && !is_custom {
            refused("id_field and auto_generate_ids need the data_schema `custom` or `csv`.")
        } else if is_custom && self.store["industryVertical"] != "GENERIC" {
            refused("The data_schema `custom` or `csv` needs a GENERIC data store.")
        } else if ["PUBLIC_WEBSITE", "GOOGLE_WORKSPACE"].contains(&content_config) {
            refused(format!(
                "Documents can't be imported into a {content_config} data store."
            ))
        } else {
            Ok(())
        }
    }

    fn inline(&self, documents: &[Value]) -> Vec<Row> {
        let row = |document: &Value| {
            let row = self.document(document.clone(), None);
            row.map_err(|reason| failure(text(&document["id"]), reason))
        };
        documents.iter().map(row).collect()
    }

    fn table(&self, source: &Value) -> Result<Vec<Row>, Unreadable> {
        let (dataset, table) = (text(&source["datasetId"]), text(&source["tableId"]));
        if dataset.is_empty() || table.is_empty() {
            return refused("bigquery_source needs dataset_id and table_id.");
        }
        let project = match source["projectId"].as_str() {
            Some(project) => format!("projects/{project}"),
            None => text(&self.store["name"]).into(),
        };
        let project = self.world.spelled_by_id(&project);
        let project = project.split('/').nth(1).unwrap_or_default();
        let name = format!("{project}.{dataset}.{table}");
        let rows = self
            .world
            .sources
            .table(&name)
            .map_err(Unreadable::Missing)?;
        Ok(self.lines(&name, rows.iter().map(String::as_str)))
    }

    fn bucket(&self, source: &Value) -> Result<Vec<Row>, Unreadable> {
        let uris = list(&source["inputUris"]);
        if uris.is_empty() {
            return refused("gcs_source needs input_uris.");
        }
        let mut files = BTreeMap::new();
        for uri in uris.iter().map(text) {
            if !uri.starts_with("gs://") || uri.chars().count() > 2000 {
                return refused(format!(
                    "The input URI \"{uri}\" must start with gs://, and have at most 2000 characters."
                ));
            }
            files.extend(
                self.world
                    .sources
                    .matching(uri)
                    .map_err(Unreadable::Missing)?,
            );
        }
        let most = match self.data_schema {
            "content" => 100_000,
            _ => 100,
        };
        if files.len() > most {
            return refused(format!(
                "The request names {} files, and the limit is {most}.",
                files.len()
            ));
        }
        Ok(files
            .iter()
            .flat_map(|(uri, file)| self.file(uri, file))
            .collect())
    }

    fn file(&self, uri: &str, file: &File) -> Vec<Row> {
        if self.data_schema == "content" {
            let content = json!({"mimeType": mime_type_of(uri), "uri": uri});
            let row = self.document(json!({"id": digest(uri), "content": content}), Some(file));
            return vec![row.map_err(|reason| failure(uri, reason))];
        }
        match file.read(2000 * MB) {
            Ok(bytes) if self.data_schema == "csv" => self.csv(uri, &decoded(&bytes)),
            Ok(bytes) => self.lines(uri, decoded(&bytes).lines()),
            Err(reason) => vec![Err(failure(uri, reason))],
        }
    }

    fn lines<'a>(&self, place: &str, lines: impl Iterator<Item = &'a str>) -> Vec<Row> {
        let read = |line: &str| {
            let row: Map<_, _> =
                serde_json::from_str(line).map_err(|error| format!("Invalid JSON: {error}"))?;
            if self.data_schema == "custom" {
                return self.custom(row);
            }
            let document = self.world.schema.read("Document", &row.into(), "v1alpha");
            let document =
                document.map_err(|refusal| text(&refusal.body["error"]["message"]).to_owned())?;
            self.document(document, None)
        };
        (1..)
            .zip(lines)
            .filter(|(_, line)| !line.trim().is_empty())
            .map(|(number, line)| {
                read(line).map_err(|why| failure(&format!("{place}:{number}"), why))
            })
            .collect()
    }

    fn csv(&self, uri: &str, content: &str) -> Vec<Row> {
        let mut reader = csv::Reader::from_reader(content.as_bytes());
        let header = reader.headers().cloned().unwrap_or_default();
        let read = |record: csv::Result<csv::StringRecord>| {
            let record = record.map_err(|error| error.to_string())?;
            let cells = header.iter().zip(&record);
            self.custom(
                cells
                    .map(|(name, cell)| (name.into(), cell.into()))
                    .collect(),
            )
        };
        (2..)
            .zip(reader.records())
            .map(|(number, record)| {
                read(record).map_err(|why| failure(&format!("{uri}:{number}"), why))
            })
            .collect()
    }

    fn custom(&self, row: Map<String, Value>) -> Result<(String, Version), String> {
        let row = Value::from(row);
        let field = self.request["idField"].as_str().unwrap_or("_id");
        let id = match row[field].as_str() {
            _ if self.request["autoGenerateIds"] == true => digest(&format!("{}{row}", self.salt)),
            Some(id) => id.into(),
            None => {
                return Err(format!(
                    "The row has no string in its id field \"{field}\"."
                ));
            }
        };
        check_id(&id, 63)?;
        self.document(json!({"id": id, "structData": row}), None)
    }

    /// `file` is given where the document was made from it.
    fn document(
        &self,
        mut document: Value,
        file: Option<&File>,
    ) -> Result<(String, Version), String> {
        let id = text(&document["id"]).to_owned();
        check_id(&id, 128)?;
        if let Some(data) = document["jsonData"].as_str() {
            serde_json::from_str::<Map<_, _>>(data)
                .map_err(|error| format!("Invalid json_data: {error}"))?;
        }
        let needs_content = self.store["contentConfig"] == "CONTENT_REQUIRED";
        let content = match (document.get("content"), needs_content) {
            (Some(content), true) => self.content(content, file)?,
            (None, false) => None,
            (None, true) => return Err("A CONTENT_REQUIRED data store needs content.".into()),
            (Some(_), false) => {
                return Err("Only a CONTENT_REQUIRED data store takes content.".into());
            }
        };
        document["schemaId"] = json!("default_schema");
        Ok((id, Version::new(&document, content)))
    }

    fn content(&self, content: &Value, file: Option<&File>) -> Result<Option<String>, String> {
        let mime_type = text(&content["mimeType"]);
        let parser = &self.store["documentProcessingConfig"]["defaultParsingConfig"];
        let allowed = MIME_TYPES.iter().map(|(_, known)| *known).filter(|known| {
            !known.starts_with("image/") || parser.get("layoutParsingConfig").is_some()
        });
        if !allowed.clone().any(|known| known == mime_type) {
            let mut allowed: Vec<_> = allowed.collect();
            allowed.dedup();
            return Err(format!(
                "content.mime_type must be one of [{}], but is {mime_type}.",
                allowed.join(", ")
            ));
        }
        let bytes = match (file, content["uri"].as_str()) {
            (Some(file), _) => file.read(100 * MB)?,
            (None, Some(uri)) if uri.starts_with("gs://") => {
                let file = self.world.sources.matching(uri)?.remove(uri);
                let file = file.ok_or_else(|| format!("The file {uri} does not exist."))?;
                file.read(if is_text(mime_type) {
                    5 * MB / 2
                } else {
                    200 * MB
                })?
            }
            (None, Some(uri)) => return Err(format!("content.uri must start with gs://: {uri}")),
            (None, None) => base64::prelude::BASE64_STANDARD
                .decode(text(&content["rawBytes"]))
                .ok()
                .filter(|bytes| bytes.len() as u64 <= MB)
                .ok_or("content.raw_bytes must be base64 of at most 1000000 bytes.")?,
        };
        Ok(is_text(mime_type).then(|| decoded(&bytes)))
    }
}
