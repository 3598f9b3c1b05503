//! Works out the smallest edits after which a manifest, with its ConfigMaps, asks for what Google has.

use serde_json::{Value, json};
use similar::{Algorithm, DiffOp, capture_diff_slices};

use super::splice::change as make;
use crate::cli::manifest::ManifestSet;
use crate::model::api::ObjectKey;
use crate::model::json::{self, Key, Path, entries, hide_passwords, items, text};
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
        let mut live = self.partners(item, resolved, items(forms.live));
        if schema.rules.unordered {
            live.sort_by_key(|(partner, _)| partner.unwrap_or(usize::MAX));
        }
        let old = Vec::from_iter(0..resolved.len());
        let new = Vec::from_iter(
            live.iter()
                .map(|(partner, _)| partner.unwrap_or(usize::MAX)),
        );
        for operation in capture_diff_slices(Algorithm::Myers, &old, &new)
            .into_iter()
            .rev()
        {
            let (gone, come) = (operation.old_range(), operation.new_range());
            let is_replaced = gone.len() == 1
                && come.len() == 1
                && new[come.start] == usize::MAX
                && !new.contains(&gone.start);
            if is_replaced || matches!(operation, DiffOp::Equal { .. }) {
                for (index, (_, live)) in gone.zip(&live[come]) {
                    self.item(
                        item,
                        path.index(index),
                        Forms {
                            live,
                            ..forms.below(index)
                        },
                    )?;
                }
                continue;
            }
            // New items go in first, so that the list is never empty.
            for (offset, (partner, live)) in live[come].iter().enumerate() {
                let at = path.index(gone.end + offset);
                match partner {
                    // It moves as it is written, with its references.
                    Some(index) => {
                        let moved = self.moved(
                            item,
                            Forms {
                                live,
                                ..forms.below(*index)
                            },
                        )?;
                        self.edit(at, &Value::Null, Some(moved));
                    }
                    None => self.edit(at, &Value::Null, written_form(item, live)),
                }
            }
            for index in gone.rev() {
                self.edit(path.index(index), &forms.written[index], None);
            }
        }
        Ok(())
    }

    /// For each of Google's items, the written one that it is: an equal one, or else the one with most equal fields.
    fn partners<'v>(
        &self,
        item: &FieldSchema,
        resolved: &[Value],
        live: &'v [Value],
    ) -> Vec<(Option<usize>, &'v Value)> {
        let mut free = Vec::from_iter(0..resolved.len());
        let mut found = Vec::new();
        for value in live {
            let equal = free
                .iter()
                .position(|it| self.is_same(item, &resolved[*it], value));
            found.push((equal.map(|at| free.remove(at)), value));
        }
        for (partner, value) in found.iter_mut().filter(|it| it.0.is_none()) {
            let equal_fields = |at: &usize| {
                let fields = entries(&resolved[free[*at]]);
                fields
                    .filter(|(name, it)| {
                        self.is_same(item.member(name).unwrap_or(&FREE), it, &value[name])
                    })
                    .count()
            };
            let best = (0..free.len())
                .rev()
                .filter(|at| equal_fields(at) > 0)
                .max_by_key(equal_fields);
            *partner = best.map(|at| free.remove(at));
        }
        found
    }

    fn item(&mut self, schema: &FieldSchema, path: Path, forms: Forms) -> Result<(), String> {
        match self.is_same(schema, forms.resolved, forms.live) {
            true => Ok(()),
            false => self.value(schema, path, forms),
        }
    }

    /// A written item with its own edits made. Those of its ConfigMaps are kept for later.
    fn moved(&mut self, schema: &FieldSchema, forms: Forms) -> Result<Value, String> {
        let (earlier, mut holder) = (self.edits.len(), json!([forms.written]));
        self.item(schema, Path::default().index(0), forms)?;
        for edit in self.edits.split_off(earlier) {
            match edit.object == *self.key {
                true => make(
                    &mut holder,
                    &edit.path,
                    edit.old.is_none(),
                    edit.new.as_ref(),
                )
                .ok_or("an item has moved")?,
                false => self.edits.push(edit),
            }
        }
        Ok(holder[0].take())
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
                let mut new = as_written(schema, forms.live).unwrap_or_default();
                // Google gives JSON on one line.
                let is_laid_out = (schema.rules.json_text || schema.rules.is_document())
                    && text(old).trim().contains('\n');
                if let (true, Ok(document)) =
                    (is_laid_out, serde_json::from_str::<Value>(text(&new)))
                {
                    new = format!("{document:#}\n").into();
                }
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
