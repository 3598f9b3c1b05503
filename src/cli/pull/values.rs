//! Works out the smallest edits after which a manifest, with its ConfigMaps, asks for what Google has.

use serde_json::{Value, json};
use similar::{Algorithm, DiffOp, capture_diff_slices};

use crate::cli::manifest::ManifestSet;
use crate::model::api::ObjectKey;
use crate::model::json::{self, Key, Path, digest, entries, hide_passwords, items, text};
use crate::model::resource::Projects;
use crate::model::schema::field_schema::FREE;
use crate::model::schema::{FieldSchema, Gives, ReferenceRule, Source};
use crate::reconcile::diff::references::CONFIG_MAP;
use crate::reconcile::diff::{Change, Comparison, is_zero};
use crate::reconcile::field_diff::FieldChange;
use crate::reconcile::manifest_values::as_written;

/// A change of one value of an object or a ConfigMap. With no `old` it is inserted, and with no `new` removed.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    pub object: ObjectKey,
    pub path: Path,
    pub old: Option<Value>,
    pub new: Option<Value>,
}

pub struct Pulled {
    /// From the files' value to Google's.
    pub shown: FieldChange,
    /// They must be made in this order.
    pub edits: Result<Vec<Edit>, String>,
}

struct Puller<'a> {
    set: &'a ManifestSet,
    key: &'a ObjectKey,
    projects: &'a Projects,
    edits: Vec<Edit>,
}

/// One value in three forms. `resolved` has the values of references, and `live` is Google's.
#[derive(Clone, Copy)]
struct Forms<'a> {
    written: &'a Value,
    resolved: &'a Value,
    live: &'a Value,
}

pub fn pull(set: &ManifestSet, key: &ObjectKey, change: &Change, projects: &Projects) -> Pulled {
    let (manifest, field) = (&set.objects[key].manifest, &change.field);
    let live = match field.schema.rules.merge.members() {
        Some(members) if manifest.spec["exclusive"] != true => {
            let kept = members.keys(&change.old);
            members.named(&change.new, &kept).into()
        }
        _ if field.is_extra() => declared_part(&change.new, &change.old),
        _ => with_project_id(&change.old, &manifest.project(), projects),
    };
    let reversed = Change {
        old: change.new.clone(),
        new: live.clone(),
        sent: live.clone(),
        ..change.clone()
    };
    let shown = FieldChange::of(&reversed);
    let mut without_passwords = live.clone();
    hide_passwords(&mut without_passwords);
    if field.schema.holds_secret() || without_passwords != live {
        return Pulled {
            shown,
            edits: Err("it may hold a secret".into()),
        };
    }
    let (name, above) = field.keys.split_last().expect("a field has a name");
    let message = above
        .iter()
        .try_fold(manifest.kind.spec(), |it, key| it.member(key));
    let at = above
        .iter()
        .fold(Path::parse("spec"), |path, key| path.field(key));
    let forms = Forms {
        written: json::get(&manifest.spec, above).unwrap_or(&Value::Null),
        resolved: &json!({name: change.new}),
        live: &json!({name: live}),
    };
    let mut puller = Puller {
        set,
        key,
        projects,
        edits: Vec::new(),
    };
    let done = puller.member(message.unwrap_or(&FREE), &at, name, forms);
    Pulled {
        shown,
        edits: done.map(|()| puller.edits),
    }
}

/// The other keys of an extra field are someone else's, and may be secret.
fn declared_part(declared: &Value, live: &Value) -> Value {
    if !declared.is_object() || !live.is_object() {
        return live.clone();
    }
    let present = entries(declared).filter(|(key, _)| !live[key].is_null());
    present
        .map(|(key, value)| (key, declared_part(value, &live[key])))
        .collect()
}

/// Google answers with the project's number.
fn with_project_id(value: &Value, project: &str, projects: &Projects) -> Value {
    let number = projects.number(project).unwrap_or(project);
    match value {
        Value::String(name) if !name.contains(char::is_whitespace) => {
            let rest = name.strip_prefix(&format!("projects/{number}/"));
            rest.map_or(value.clone(), |rest| {
                format!("projects/{project}/{rest}").into()
            })
        }
        Value::Array(items) => items
            .iter()
            .map(|it| with_project_id(it, project, projects))
            .collect(),
        Value::Object(map) => map
            .iter()
            .map(|(key, it)| (key, with_project_id(it, project, projects)))
            .collect(),
        _ => value.clone(),
    }
}

impl<'a> Forms<'a> {
    fn below(self, key: impl serde_json::value::Index + Copy) -> Self {
        Self {
            written: &self.written[key],
            resolved: &self.resolved[key],
            live: &self.live[key],
        }
    }
}

impl Puller<'_> {
    fn is_same(&self, schema: &FieldSchema, resolved: &Value, live: &Value) -> bool {
        Comparison::new(self.projects).same(schema, resolved, live)
    }

    fn edit(&mut self, path: Path, old: &Value, new: Option<Value>) {
        let old = Some(old.clone()).filter(|it| !it.is_null());
        if old != new {
            self.edits.push(Edit {
                object: self.key.clone(),
                path,
                old,
                new,
            });
        }
    }

    /// `forms` are those of the message at `at`, which has the field `name`.
    fn member(
        &mut self,
        message: &FieldSchema,
        at: &Path,
        name: &str,
        forms: Forms,
    ) -> Result<(), String> {
        let (schema, own) = (message.member(name).unwrap_or(&FREE), forms.below(name));
        if self.is_same(schema, own.resolved, own.live) {
            return Ok(());
        }
        let mut references = message
            .references()
            .filter(|(field, rule)| rule.fills == name && !forms.written[field].is_null());
        match (references.next(), references.next()) {
            (None, _) => self.value(schema, at.field(name), own),
            (Some((field, rule)), None) if own.written.is_null() => {
                let forms = Forms {
                    written: &forms.written[field],
                    ..own
                };
                self.reference(schema, rule, at.field(field), forms)
            }
            _ => Err(format!("{name} is put together from several fields")),
        }
    }

    fn value(&mut self, schema: &FieldSchema, path: Path, forms: Forms) -> Result<(), String> {
        match (forms.written, forms.live) {
            (Value::Object(_), Value::Object(live)) => {
                let mut names = Vec::from_iter(entries(forms.resolved).map(|(name, _)| name));
                let is_modelled = |name: &&String| {
                    schema.is_free_form() || schema.member(name).is_some_and(FieldSchema::is_sent)
                };
                names.extend(
                    live.keys()
                        .filter(|it| forms.resolved.get(it).is_none())
                        .filter(is_modelled),
                );
                for name in names {
                    self.member(schema, &path, name, forms)?;
                }
            }
            (Value::Array(_), Value::Array(_)) => self.list(schema, &path, forms)?,
            // Google leaves out what is empty. The manifest goes on saying it, so that deop still guards it.
            (Value::Bool(_), Value::Null) if schema.rules.assumed.is_none() => {
                self.edit(path, forms.written, Some(false.into()))
            }
            (Value::Array(_), Value::Null) if schema.min_size.is_none() => {
                self.edit(path, forms.written, Some(json!([])))
            }
            (written, Value::Null) => self.edit(path, written, None),
            (written, live) => self.edit(path, written, written_form(schema, live)),
        }
        Ok(())
    }

    /// It works from the end, so that no edit moves the place of a later one.
    fn list(&mut self, schema: &FieldSchema, path: &Path, forms: Forms) -> Result<(), String> {
        let (item, resolved) = (schema.item(), items(forms.resolved));
        if resolved.len() != items(forms.written).len() {
            return Err("the list is not written as Google gets it".into());
        }
        let twin = |live: &Value| resolved.iter().position(|it| self.is_same(item, it, live));
        let mut live = Vec::from_iter(items(forms.live).iter().map(|it| (twin(it), it)));
        if schema.rules.unordered {
            live.sort_by_key(|(twin, _)| twin.unwrap_or(usize::MAX));
        }
        let old = Vec::from_iter(resolved.iter().map(digest));
        let new = Vec::from_iter(
            live.iter()
                .map(|(twin, it)| twin.map_or_else(|| format!("new {it}"), |at| old[at].clone())),
        );
        for operation in capture_diff_slices(Algorithm::Myers, &old, &new)
            .into_iter()
            .rev()
        {
            let (gone, come) = (operation.old_range(), operation.new_range());
            if matches!(operation, DiffOp::Equal { .. }) {
                continue;
            }
            let changed = gone.len().min(come.len());
            for index in gone.clone().skip(changed).rev() {
                self.edit(path.index(index), &forms.written[index], None);
            }
            for (offset, (twin, value)) in live[come.clone()].iter().enumerate().skip(changed) {
                let moved = twin.map(|at| forms.written[at].clone());
                self.edit(
                    path.index(gone.start + offset),
                    &Value::Null,
                    moved.or_else(|| written_form(item, value)),
                );
            }
            for (index, (_, live)) in gone.zip(&live[come]) {
                self.value(
                    item,
                    path.index(index),
                    Forms {
                        live,
                        ..forms.below(index)
                    },
                )?;
            }
        }
        Ok(())
    }

    /// `forms.written` is the reference.
    fn reference(
        &mut self,
        schema: &FieldSchema,
        rule: &ReferenceRule,
        path: Path,
        forms: Forms,
    ) -> Result<(), String> {
        match (&rule.source, forms.resolved) {
            (Source::ConfigMap, Value::String(_)) => {
                let target = &forms.written["configMapKeyRef"];
                let (object, key) = (
                    self.key.beside(CONFIG_MAP, text(&target["name"])),
                    text(&target["key"]),
                );
                let old = self
                    .set
                    .value_sources
                    .get(&object)
                    .and_then(|it| it["data"].get(key));
                let old = old.ok_or(format!("{object} has no text under {key}"))?;
                let mark = if text(old).starts_with('\u{feff}') {
                    "\u{feff}"
                } else {
                    ""
                };
                let new = as_written(schema, forms.live).unwrap_or_default();
                self.edits.push(Edit {
                    path: Path(vec![Key::Field("data".into()), Key::Field(key.into())]),
                    old: Some(old.clone()),
                    new: Some(format!("{mark}{}", text(&new)).into()),
                    object,
                });
                Ok(())
            }
            (
                Source::Object {
                    kinds,
                    gives: Gives::Id,
                },
                Value::Array(ids),
            ) => {
                let (had, has) = (ids, items(forms.live));
                let come = Vec::from_iter(has.iter().filter(|it| !had.contains(it)));
                for (offset, id) in come.into_iter().enumerate() {
                    let name = self
                        .object_with(&kinds[0], text(id))
                        .ok_or(format!("the files have no {} for {id}", kinds[0]))?;
                    self.edit(
                        path.index(had.len() + offset),
                        &Value::Null,
                        Some(json!({"name": name})),
                    );
                }
                for (index, _) in had
                    .iter()
                    .enumerate()
                    .rev()
                    .filter(|(_, id)| !has.contains(id))
                {
                    self.edit(path.index(index), &forms.written[index], None);
                }
                Ok(())
            }
            _ => Err(format!("its value comes from {path}")),
        }
    }

    fn object_with(&self, kind: &str, id: &str) -> Option<String> {
        let root = &self.set.graph.get(self.key)?.root;
        let mut all = self.set.graph.all();
        let found = all.find(|it| {
            it.key.kind == kind
                && it.key.namespace == self.key.namespace
                && it.root == *root
                && it.id.as_deref() == Some(id)
        });
        found.map(|it| it.key.name.to_string())
    }
}

/// Without the parts that Google fills in by itself.
fn written_form(schema: &FieldSchema, live: &Value) -> Option<Value> {
    if schema.r#type.is_none() {
        return Some(live.clone());
    }
    let mut value = as_written(schema, live)?;
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|name, value| {
            let member = schema.member(name).unwrap_or(&FREE);
            schema.required.contains(name)
                || !(member.rules.assumed.as_ref() == Some(value)
                    || (member.rules.assumed.is_none() && is_zero(member, value)))
        });
    }
    Some(value)
}
