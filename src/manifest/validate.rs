//! Accepts and refuses documents as the API server does with our CRDs.

use std::collections::HashMap;

use kube::core::cel::{self, CompiledSchema, ErrorKind};
use serde_json::{Value, json};

use super::yaml::{self, Document};
use super::{Bundle, Finding, Inputs, Severity, UNKNOWN_UID, Written, metadata};
use crate::api::guardrail::GUARDRAIL;
use crate::api::object::ObjectKey;
use crate::api::{API_VERSION, GROUP};
use crate::diff::links::{CONFIG_MAP, SECRET};
use crate::diff::{self, Manifest};
use crate::guard::Guardrail;
use crate::json::{Path, digest, entries, text};
use crate::kinds;
use crate::schema::Definition;
use crate::schema::conform::{self, Class};
use crate::schema::crd;
use crate::text::{nearest, shorten};

/// etcd's default limit on one value.
const MAX_OBJECT_BYTES: usize = 1536 << 10;
/// Client-side apply copies the object into an annotation.
const MAX_CLIENT_SIDE_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Validator {
    cel: cel::Validator,
    compiled: HashMap<&'static str, CompiledSchema>,
}

fn fault(class: Class, path: &str, message: String) -> conform::Finding {
    conform::Finding {
        class,
        path: Path::parse(path),
        message,
    }
}

impl Validator {
    /// Checks a whole object, and fills its defaults.
    pub fn check(
        &mut self,
        definition: &'static Definition,
        object: &mut Value,
    ) -> Vec<conform::Finding> {
        let mut findings = Vec::new();
        let bytes = object.to_string().len();
        if bytes > MAX_OBJECT_BYTES {
            return vec![fault(
                Class::Invalid,
                "spec",
                "makes the object larger than the API server's limit of 1.5 MiB; shorten it".into(),
            )];
        } else if bytes > MAX_CLIENT_SIDE_BYTES {
            findings.push(fault(
                Class::Warning,
                "spec",
                "makes the object larger than 256 KiB; apply it with --server-side".into(),
            ));
        }
        let known = |key: &str| {
            ["apiVersion", "kind", "metadata"].contains(&key)
                || definition.root.properties.contains_key(key)
        };
        for (key, _) in entries(object).filter(|(key, _)| !known(key)) {
            let mend = if definition.spec().properties.contains_key(key) {
                "indent it under spec"
            } else {
                "remove it, or move it under spec"
            };
            findings.push(conform::Finding {
                class: Class::UnknownField,
                path: Path::default().field(key),
                message: format!("unknown field; {mend}"),
            });
        }
        for part in ["metadata", "spec"] {
            if object[part].is_null() {
                object[part] = json!({});
            }
        }
        findings.extend(metadata::check(&mut object["metadata"]));
        findings.extend(conform::conform(
            definition.spec(),
            &mut object["spec"],
            &Path::parse("spec"),
        ));
        // The API server ignores a status here, but still refuses unknown fields in it.
        if let Some((shape, mut status)) = definition.root.member("status").zip(
            object
                .as_object_mut()
                .and_then(|all| all.shift_remove("status")),
        ) {
            let all = conform::conform(shape, &mut status, &Path::parse("status"));
            findings.extend(
                all.into_iter()
                    .filter(|finding| finding.class == Class::UnknownField),
            );
        }
        // A list over its limit could make a rule slow, and a name's fault needs no second message.
        let unfit = |finding: &conform::Finding| {
            finding.message.contains(" items; cut it")
                || finding.path == Path::parse("metadata.name")
        };
        if !findings.iter().any(unfit) {
            let already_refused = findings
                .iter()
                .any(|finding| finding.class == Class::Invalid);
            findings.extend(self.rules(definition, object, None, already_refused));
        }
        findings
    }

    /// The CEL rules; with `old`, those about an edit too.
    pub fn rules(
        &mut self,
        definition: &'static Definition,
        object: &Value,
        old: Option<&Value>,
        already_refused: bool,
    ) -> Vec<conform::Finding> {
        let compiled = self
            .compiled
            .entry(definition.name)
            .or_insert_with(|| cel::compile_schema(&crd::open_api(definition)));
        let errors = self
            .cel
            .validate_compiled(compiled, object, old)
            .err()
            .into_iter()
            .flatten();
        let told =
            errors.filter(|error| error.kind == ErrorKind::ValidationFailure || !already_refused);
        told.map(|error| fault(Class::Invalid, &error.field_path, error.message))
            .collect()
    }
}

/// `Ok(None)` for a kind of some other API.
fn definition_of(object: &Value) -> Result<Option<&'static Definition>, (&'static str, String)> {
    let (api_version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
    if let Some((field, _)) = [("apiVersion", api_version), ("kind", kind)]
        .into_iter()
        .find(|(_, value)| value.is_empty())
    {
        return Err((
            field,
            "is missing; every document needs apiVersion and kind".into(),
        ));
    }
    let (group, known) = (
        api_version.split('/').next().unwrap_or_default(),
        kinds::definitions().find(|known| known.name == kind),
    );
    if api_version != API_VERSION {
        let meant_ours = group.ends_with("deop.dev")
            || strsim::levenshtein(&shorten(group, 100), GROUP) <= 3
            || (known.is_some() && !group.contains('.'));
        return if meant_ours {
            Err((
                "apiVersion",
                format!(
                    "{:?} is not served; write {API_VERSION}",
                    shorten(api_version, 100)
                ),
            ))
        } else {
            Ok(None)
        };
    }
    known.map(Some).ok_or_else(|| {
        let names: Vec<_> = kinds::definitions().map(|known| known.name).collect();
        let guess =
            nearest(kind, names.iter().copied()).map(|near| format!("did you mean {near}?"));
        (
            "kind",
            format!(
                "{:?} is unknown; {}",
                shorten(kind, 100),
                guess.unwrap_or_else(|| format!("use one of {}", names.join(", ")))
            ),
        )
    })
}

struct Place<'a> {
    file: &'a str,
    document: &'a Document<'a>,
    /// Where the object is in the document, for the items of a List.
    within: Path,
}

impl Place<'_> {
    fn line(&self, path: &Path) -> usize {
        self.document
            .line(&Path([&self.within.0[..], &path.0[..]].concat()))
    }
}

impl Bundle {
    pub fn add_text(&mut self, file: &str, text: &str, inputs: &Inputs, validator: &mut Validator) {
        let mut allowance = std::mem::take(&mut self.allowance);
        for document in yaml::documents(text, &mut allowance) {
            match document {
                Err(error) => self.findings.push(Finding::in_file(
                    Severity::Error,
                    file,
                    Some(error.line),
                    error.message,
                )),
                Ok(mut document) => {
                    for (key, line) in &document.repeated {
                        let message = format!(
                            "{:?} is given twice and only the last counts; remove one",
                            shorten(key, 100)
                        );
                        self.findings.push(Finding::in_file(
                            Severity::Warning,
                            file,
                            Some(*line),
                            message,
                        ));
                    }
                    let value = document.value.take();
                    self.add_value(
                        value,
                        &Place {
                            file,
                            document: &document,
                            within: Path::default(),
                        },
                        inputs,
                        validator,
                    );
                }
            }
        }
        self.allowance = allowance;
    }

    fn add_value(
        &mut self,
        mut value: Value,
        place: &Place,
        inputs: &Inputs,
        validator: &mut Validator,
    ) {
        let mut refuse = |field: &str, message: String| {
            let finding = Finding::in_file(
                Severity::Error,
                place.file,
                Some(place.line(&Path::parse(field))),
                message,
            );
            self.findings.push(Finding {
                field: (!field.is_empty()).then(|| field.into()),
                ..finding
            });
        };
        if !value.is_object() {
            return if value.is_null() {
            } else {
                refuse(
                    "",
                    "is not a Kubernetes object; write a mapping with apiVersion and kind".into(),
                )
            };
        }
        if text(&value["kind"]).ends_with("List") && value.get("items").is_some() {
            let items = value["items"]
                .as_array_mut()
                .map(std::mem::take)
                .unwrap_or_default();
            for (index, mut item) in items.into_iter().enumerate() {
                // The items of a typed list, such as AssistantList, may leave their type out.
                if item.is_object() && item["kind"].is_null() && item["apiVersion"].is_null() {
                    (item["kind"], item["apiVersion"]) = (
                        text(&value["kind"]).trim_end_matches("List").into(),
                        value["apiVersion"].clone(),
                    );
                }
                self.add_value(
                    item,
                    &Place {
                        within: place.within.field("items").index(index),
                        ..*place
                    },
                    inputs,
                    validator,
                );
            }
            return;
        }
        let namespace = value["metadata"]["namespace"]
            .as_str()
            .filter(|name| !name.is_empty())
            .unwrap_or(inputs.namespace)
            .to_owned();
        let name = text(&value["metadata"]["name"]).to_owned();
        match definition_of(&value) {
            Err((field, message)) => refuse(field, message),
            Ok(Some(definition)) => self.add_object(
                definition,
                ObjectKey {
                    kind: definition.name,
                    namespace: namespace.into(),
                    name: name.into(),
                },
                value,
                place,
                inputs,
                validator,
            ),
            Ok(None) => {
                if let Some(kind) = [CONFIG_MAP, SECRET]
                    .into_iter()
                    .find(|kind| value["kind"] == *kind && value["apiVersion"] == "v1")
                {
                    self.holders.insert(
                        ObjectKey {
                            kind,
                            namespace: namespace.into(),
                            name: name.into(),
                        },
                        value,
                    );
                }
            }
        }
    }

    fn add_object(
        &mut self,
        definition: &'static Definition,
        key: ObjectKey,
        mut object: Value,
        place: &Place,
        inputs: &Inputs,
        validator: &mut Validator,
    ) {
        self.checked += 1;
        let mut findings = validator.check(definition, &mut object);
        let kind = kinds::named(definition.name);
        // The API server takes these, so they are no errors here; but the controller stalls on them.
        for (path, fault) in kind
            .map(|kind| diff::faults(kind, &object["spec"], inputs.wiring))
            .unwrap_or_default()
        {
            let path = Path([Path::parse("spec").0, path.0].concat());
            findings.push(conform::Finding {
                class: Class::Warning,
                path,
                message: format!("{fault} (the operator will refuse it)"),
            });
        }
        if let Some((field, advice)) = kind.and_then(|kind| (kind.advise?)(&object["spec"])) {
            findings.push(fault(
                Class::Warning,
                &format!("spec.{field}"),
                advice.into(),
            ));
        }
        let location = text(&object["spec"]["location"]);
        if findings.is_empty()
            && kind.is_some_and(|kind| !kind.address.service.is_known_in(location))
        {
            findings.push(fault(
                Class::Warning,
                "spec.location",
                format!("{location} is not a known location; most apps are in global, us or eu"),
            ));
        }
        let foreign = kind
            .map(|_| super::foreign_names(&object["spec"]))
            .unwrap_or_default();
        findings.extend(foreign.into_iter().map(|(path, message)| conform::Finding {
            class: Class::Warning,
            path,
            message,
        }));
        if let Some(earlier) = self.objects.get(&key) {
            let message = format!(
                "is also used at {}:{}, and only this one counts; rename or remove one",
                earlier.file, earlier.line
            );
            findings.push(fault(Class::Warning, "metadata.name", message));
        }
        let is_a_guardrail =
            definition.name == GUARDRAIL && findings.iter().all(|it| it.class == Class::Warning);
        if let Some(guardrail) = is_a_guardrail
            .then(|| Guardrail::new(&key.name, &object["spec"], inputs.wiring))
            .flatten()
        {
            findings.extend(
                guardrail.faults.iter().map(|(field, why)| {
                    fault(Class::Invalid, &format!("spec.{field}"), why.clone())
                }),
            );
            self.guardrail_specs
                .insert(key.name.to_string(), object["spec"].clone());
            self.guardrails
                .insert(key.name.to_string(), (guardrail.into(), place.file.into()));
        }
        let first = self.findings.len();
        self.findings.extend(findings.into_iter().map(
            |conform::Finding {
                 class,
                 path,
                 message,
             }| {
                Finding {
                    severity: if class == Class::Warning {
                        Severity::Warning
                    } else {
                        Severity::Error
                    },
                    file: place.file.into(),
                    line: Some(place.line(&path)),
                    object: Some(
                        format!("{} {}", key.kind, shorten(&key.name, 253))
                            .trim_end()
                            .into(),
                    ),
                    field: Some(shorten(&path.to_string(), 500)),
                    message,
                }
            },
        ));
        self.findings[first..].sort_by_key(|finding| finding.line);
        let Some(kind) = kind else { return };
        let errors = self.findings[first..]
            .iter()
            .filter(|finding| finding.severity == Severity::Error)
            .map(ToString::to_string)
            .collect();
        let manifest = Manifest {
            kind,
            name: key.name.to_string(),
            uid: format!("{UNKNOWN_UID}.{}", digest(&key.to_string().into())),
            spec: object["spec"].take(),
        };
        let line = place.document.cheap_line(&place.within);
        self.objects.insert(
            key,
            Written {
                manifest,
                file: place.file.into(),
                line,
                errors,
            },
        );
    }
}
