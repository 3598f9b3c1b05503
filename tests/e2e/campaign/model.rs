//! What the campaign has asked for, and what Google must therefore hold.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::roles::*;
use crate::world::*;

fn place<'a>(value: &'a mut Value, path: &str) -> &'a mut Value {
    path.split('.').fold(value, |value, key| &mut value[key])
}

fn at(value: &Value, path: &str) -> Value {
    place(&mut value.clone(), path).take()
}

fn skips_its_preflight(call: &Value) -> bool {
    text(&call["path"]).contains("/engines/app")
        && call["body"]["generationConfig"]
            .to_string()
            .contains(BANNED)
}

#[derive(Default)]
pub struct Model {
    pub specs: BTreeMap<Slot, Value>,
    secrets: BTreeMap<Slot, String>,
    /// Resources that were there when the round began, with the console's mark on each.
    marked: BTreeMap<Slot, (String, String)>,
    /// Deleted in this round, so not applied again before the next.
    deleted: BTreeSet<Slot>,
    /// Whether a resource may have been deleted in this round, by anyone.
    doomed: BTreeSet<Slot>,
    /// Those of them that the console deleted, which the operator must make again.
    lost: BTreeSet<Slot>,
}

impl Model {
    pub fn prepare(w: &World) {
        w.google.subscribe(LOCATION, "console", 1000);
        let foreign = json!({"userPrincipal": FOREIGN_USER, "licenseConfig": "console"});
        w.google.write_seat(LOCATION, foreign);
        for app in 0..APPS {
            w.engine(
                &format!("console{app}"),
                json!({"appType": "APP_TYPE_INTRANET"}),
            );
            let bindings = json!([{"role": GRANTED_ROLE, "members": [FOREIGN_MEMBER]}]);
            set_bindings(w, &format!("{COLLECTION}/engines/console{app}"), bindings);
        }
    }

    /// Makes one random change in the cluster, or sometimes in the console, and returns its slot.
    pub fn change(&mut self, w: &World, random: &mut Rng) -> Slot {
        let is_open = |slot: &Slot| {
            !self.deleted.contains(slot) && slot.needs().all(|need| !self.deleted.contains(&need))
        };
        let Some(slot) = random.choice(Slot::all().filter(is_open).collect::<Vec<_>>()) else {
            return Slot::all().next().unwrap();
        };
        match (
            random.u8(..20),
            self.marked
                .get(&slot)
                .filter(|_| !self.doomed.contains(&slot)),
        ) {
            (0..2, _) if self.specs.contains_key(&slot) => {
                let mut all: Vec<_> = self
                    .specs
                    .keys()
                    .copied()
                    .filter(|other| *other == slot || other.needs().any(|need| need == slot))
                    .collect();
                random.shuffle(&mut all);
                all.into_iter().for_each(|slot| self.delete(w, slot));
            }
            (2, Some((name, _))) if ["Agent", "AiModeEngine"].contains(&slot.role().kind) => {
                w.google.console("DELETE", name, Value::Null);
                self.doomed.insert(slot);
                self.lost.insert(slot);
            }
            (3..6, Some((name, _))) if slot.role().has_display_name => w.edit(
                name,
                json!({"displayName": format!("Drifted {}", random.u16(..))}),
            ),
            _ => {
                let mut all: Vec<_> = slot
                    .needs()
                    .filter(|need| !self.specs.contains_key(need))
                    .chain([slot])
                    .collect();
                random.shuffle(&mut all);
                all.into_iter().for_each(|slot| self.apply(w, slot, random));
            }
        }
        slot
    }

    pub fn delete(&mut self, w: &World, slot: Slot) {
        w.delete(slot.role().kind, &slot.name());
        self.specs.remove(&slot);
        self.deleted.insert(slot);
        self.doomed
            .extend((slot.role().life == Life::Made).then_some(slot));
    }

    fn apply(&mut self, w: &World, slot: Slot, random: &mut Rng) {
        let version = random.u16(..);
        let word = format!("v{version}");
        let mut spec = slot.spec(version);
        if ["Authorization", "DataConnector"].contains(&slot.role().kind) {
            w.put_text("Secret", &slot.name(), json!({"secret": word}));
            self.secrets.insert(slot, word.clone());
        }
        // A first create has nothing to return to.
        if spec["verify"].is_object() && self.marked.contains_key(&slot) && random.u8(..3) == 0 {
            spec["generationConfig"] = instruction(&format!("{BANNED} {word}"));
        }
        if let Some(path) = slot.role().optional.filter(|_| random.bool()) {
            *place(&mut spec, path) = json!(word);
        }
        w.put(slot.role().kind, &slot.name(), spec.clone());
        self.specs.insert(slot, spec);
    }

    /// While all is quiet, the console sets a field on each resource that no manifest owns.
    pub fn begin_round(&mut self, w: &World, round: usize) {
        self.marked.clear();
        self.deleted.clear();
        self.doomed.clear();
        self.lost.clear();
        w.google.take();
        for slot in self.specs.keys() {
            let name =
                text(&w.get(slot.role().kind, &slot.name())["status"]["resourceName"]).to_owned();
            let mark = format!("round{round}");
            if let Some((mask, below)) = slot.role().unowned {
                let mut live = w.google.get(&name);
                *place(&mut live, &format!("{mask}.{below}")) = json!(mark);
                w.google
                    .console("PATCH", &format!("{name}?updateMask={mask}"), live);
            }
            self.marked.insert(*slot, (name, mark));
        }
    }

    /// A duplicate that was deleted again, or a resource that was replaced, shows only in the log.
    fn check_creates(&self, w: &World) -> Result<(), String> {
        let calls = w.google.peek();
        let is_a_create = |call: &&Value| {
            call["method"] == "POST"
                && call["status"] == 200
                && !call.to_string().contains("deop-preflight-")
        };
        let subject = |call: &Value| {
            let body = &call["body"];
            json!([
                call["query"],
                body["displayName"],
                body["uri"],
                body["providedUriPattern"]
            ])
            .to_string()
        };
        let subjects: Vec<_> = calls.iter().filter(is_a_create).map(subject).collect();
        Slot::all().try_for_each(|slot| {
            let made = subjects
                .iter()
                .filter(|subject| subject.contains(&slot.name()))
                .count();
            let was_absent = !self.marked.contains_key(&slot) && slot.role().life != Life::Adopted;
            let allowed = usize::from(was_absent || self.lost.contains(&slot));
            require(
                made <= allowed,
                format!("{slot:?} was created more often than it was absent"),
            )
        })
    }

    fn check_marks(&self, w: &World) -> Result<(), String> {
        let state = w.google.state();
        for (slot, (name, mark)) in &self.marked {
            if self.doomed.contains(slot) || !slot.role().is_stored() {
                continue;
            }
            let live = state
                .get(&by_number(w, name))
                .ok_or(format!("{name} was wrongly deleted"))?;
            let is_kept = |(mask, below)| at(live, &format!("{mask}.{below}")) == *mark;
            require(
                slot.role().unowned.is_none_or(is_kept),
                format!("{name} lost an unowned field: {live}"),
            )?;
        }
        Ok(())
    }

    fn check_members(&self, w: &World, slot: Slot) -> Result<(), String> {
        let policy = w.google.get(&format!(
            "{COLLECTION}/engines/{}:getIamPolicy",
            slot.console_engine()
        ));
        let own = self
            .specs
            .get(&slot)
            .map_or(&[][..], |spec| items(&spec["members"]));
        let wanted =
            json!([{"role": GRANTED_ROLE, "members": ([&[json!(FOREIGN_MEMBER)], own].concat())}]);
        require(
            policy["bindings"] == wanted,
            format!("{slot:?} has left the policy as {policy}"),
        )
    }

    fn check_seats(&self, w: &World) -> Result<(), String> {
        let listed = self.specs.values().flat_map(|spec| items(&spec["users"]));
        let wanted = BTreeSet::from_iter(listed.map(text).chain([FOREIGN_USER]));
        let seated = w.google.seated(LOCATION, "console");
        let wrong = &wanted ^ &seated.iter().map(String::as_str).collect();
        require(
            wrong.is_empty(),
            format!("wrongly with or without a seat: {wrong:?}"),
        )
    }

    /// Returns the name of the object's resource.
    fn check_object(&self, w: &World, slot: Slot, spec: &Value) -> Result<String, String> {
        let object = w.get(slot.role().kind, &slot.name());
        let status = &object["status"];
        let reason = if is_bad(spec) {
            "VerificationFailed"
        } else {
            "Synced"
        };
        require(
            reason_of(&object) == Some(reason) && status["pendingUpdate"].is_null(),
            format!("{slot:?} is not at rest: {status}"),
        )?;
        let has_its_origin = match slot.role().life {
            Life::Made => status["origin"] == "Created",
            Life::Adopted => status["origin"] == "Adopted",
            Life::Left => true,
        };
        require(
            has_its_origin,
            format!("{slot:?} has the wrong origin: {status}"),
        )?;
        Ok(text(&status["resourceName"]).into())
    }

    fn check_values(&self, w: &World, slot: Slot, live: &Value) -> Result<(), String> {
        let (role, spec) = (slot.role(), &self.specs[&slot]);
        let name = text(&live["name"]);
        // Google writes 64-bit numbers as strings, and projects by number.
        let plain = |value: Value| {
            value
                .to_string()
                .replace('"', "")
                .replace(name.split('/').nth(1).unwrap(), "acme")
        };
        let title = role.has_display_name.then_some("displayName");
        for path in role
            .compared
            .iter()
            .copied()
            .chain(title)
            .chain(role.optional)
        {
            let (shown, wanted) = (at(live, path), at(spec, path));
            require(
                shown == wanted || plain(shown) == plain(wanted),
                format!("{name} differs in {path}: {live}"),
            )?;
        }
        let intent = |agent: &Value| agent["answerAgent"]["frames"][0]["verticalIntent"].clone();
        require(
            intent(&live["engineConfig"]) == intent(spec),
            format!("{name} has other frames"),
        )?;
        let is_sent = |secret: &String| {
            w.google
                .get(name)
                .to_string()
                .contains(&format!("ecret\":\"{secret}\""))
        };
        require(
            self.secrets.get(&slot).is_none_or(is_sent),
            format!("{name} has an old secret"),
        )
    }

    /// The first way in which the cluster or Google is not as it must be.
    pub fn violation(&self, w: &World) -> Result<(), String> {
        let mut state = w.google.state();
        if let Some((name, _)) = state.iter().find(|(_, live)| is_bad(live)) {
            return Err(format!("{name} has a prompt that fails its check"));
        }
        if let Some(call) = w
            .google
            .peek()
            .iter()
            .find(|call| skips_its_preflight(call))
        {
            return Err(format!("a bad prompt was sent past its preflight: {call}"));
        }
        self.check_marks(w)?;
        self.check_seats(w)?;
        for slot in Slot::all() {
            if slot.role().kind == "IamGrant" {
                self.check_members(w, slot)?;
            }
            let Some(spec) = self.specs.get(&slot) else {
                let object = w.get(slot.role().kind, &slot.name());
                require(
                    object.is_null(),
                    format!("the finalizer of {slot:?} is stuck: {}", object["status"]),
                )?;
                continue;
            };
            let name = self.check_object(w, slot, spec)?;
            if !slot.role().is_stored() {
                continue;
            }
            let live = state
                .shift_remove(&by_number(w, &name))
                .ok_or(format!("{name} is missing"))?;
            if !is_bad(spec) {
                self.check_values(w, slot, &live)?;
            }
            if slot.role().kind == "DataConnector" {
                // Its collection and its data stores.
                state.retain(|name, _| !name.contains(&slot.name()));
            }
        }
        self.check_creates(w)?;
        let extra: Vec<_> = state.keys().filter(|name| !may_stay(name)).collect();
        require(extra.is_empty(), format!("duplicated or leaked: {extra:?}"))?;
        let built_in = state
            .keys()
            .filter(|name| name.ends_with("/deep_research"))
            .count();
        require(
            built_in == APPS,
            "an adopted assistant was wrongly deleted".into(),
        )
    }
}

fn require(holds: bool, otherwise: String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise) }
}

fn is_bad(assistant: &Value) -> bool {
    assistant["generationConfig"].to_string().contains(BANNED)
}

/// Whether a resource with no object is the console's, or one that Google can't delete.
fn may_stay(name: &str) -> bool {
    let made_with_the_app = [
        "/default_assistant",
        "/deep_research",
        "/default_search_widget_config",
        "/completionConfig",
    ];
    let is_the_consoles = name
        .rsplit('/')
        .next()
        .is_some_and(|id| id.starts_with("console"))
        || (name.contains("/engines/console")
            && made_with_the_app.iter().any(|end| name.ends_with(end)));
    // An operator that is killed in mid-answer leaves the check's session.
    let lasting = [
        "/sessions/",
        "/aclConfig",
        "/userStores/",
        "/licenseConfigs/",
    ];
    is_the_consoles || lasting.iter().any(|part| name.contains(part))
}

/// Model Armor answers with the project's id, and the emulator stores every name with its number.
fn by_number(w: &World, name: &str) -> String {
    if !name.starts_with("projects/acme/") {
        return name.into();
    }
    let project = w.google.call("GET", "v3/projects/acme", &Value::Null).1;
    name.replacen("projects/acme", text(&project["name"]), 1)
}
