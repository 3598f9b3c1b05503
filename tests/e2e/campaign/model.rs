//! What the campaign has asked for, and what Google must therefore hold.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::world::*;

const APPS: usize = 2;

pub struct Role {
    pub kind: &'static str,
    /// Indexes of the roles that it refers to.
    needs: &'static [usize],
    /// A mask, and the path under it of a field that only the console sets. Where it can, it shares an owned field's mask.
    unowned: (&'static str, &'static str),
    /// A field that comes and goes in the manifest.
    optional: &'static str,
}

const ADOPTED: usize = 7;
/// The role whose edits are tried on a copy. Those of the adopted one are checked live.
const PREFLIGHTED: usize = 5;
/// A prompt that holds this fails its check.
const BAD: &str = "rude";
static ROLES: [Role; 8] = [
    Role {
        kind: "DataStore",
        needs: &[],
        unowned: (
            "dataProtectionPolicy",
            "sensitiveDataProtectionPolicy.policy",
        ),
        optional: "languageInfo.languageCode",
    },
    Role {
        kind: "ReasoningEngine",
        needs: &[],
        unowned: ("labels", "console"),
        optional: "description",
    },
    Role {
        kind: "Authorization",
        needs: &[],
        unowned: ("serverSideOauth2.privateNetworkConfig", "instanceResource"),
        optional: "",
    },
    Role {
        kind: "SearchEngine",
        needs: &[0],
        unowned: ("connectorTenantInfo", "console"),
        optional: "commonConfig.companyName",
    },
    Role {
        kind: "AiModeEngine",
        needs: &[0, 1, 3],
        unowned: ("connectorTenantInfo", "console"),
        optional: "commonConfig.companyName",
    },
    Role {
        kind: "Assistant",
        needs: &[0, 3],
        unowned: ("customerPolicy", "modelArmorConfig.responseTemplate"),
        optional: "generationConfig.defaultLanguage",
    },
    Role {
        kind: "Agent",
        needs: &[0, 1, 2, 3, 5],
        unowned: ("observabilityConfig", "artifactGcsBucket"),
        optional: "languageCode",
    },
    Role {
        kind: "Assistant",
        needs: &[],
        unowned: ("customerPolicy", "modelArmorConfig.responseTemplate"),
        optional: "",
    },
];

/// An app and a role in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot(usize, usize);

impl Slot {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..APPS).flat_map(|app| (0..ROLES.len()).map(move |role| Self(app, role)))
    }

    pub fn role(self) -> &'static Role {
        &ROLES[self.1]
    }

    pub fn name(self) -> String {
        format!("app{}-role{}", self.0, self.1)
    }

    fn needs(self) -> impl Iterator<Item = Self> {
        self.role()
            .needs
            .iter()
            .map(move |role| Self(self.0, *role))
    }
}

fn place<'a>(value: &'a mut Value, path: &str) -> &'a mut Value {
    path.split('.').fold(value, |value, key| &mut value[key])
}

fn at(value: &Value, path: &str) -> Value {
    place(&mut value.clone(), path).take()
}

fn skips_its_preflight(call: &Value) -> bool {
    text(&call["path"]).contains("/engines/app")
        && call["body"]["generationConfig"].to_string().contains(BAD)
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
        for app in 0..APPS {
            w.engine(
                &format!("console{app}"),
                json!({"appType": "APP_TYPE_INTRANET"}),
            );
        }
    }

    /// Makes one random change in the cluster, or sometimes in the console, and returns its slot.
    pub fn change(&mut self, w: &World, random: &mut Rng) -> Slot {
        let is_open = |slot: &Slot| {
            !self.deleted.contains(slot) && slot.needs().all(|need| !self.deleted.contains(&need))
        };
        let Some(slot) = random.choice(Slot::all().filter(is_open).collect::<Vec<_>>()) else {
            return Slot(0, 0);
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
            (3..6, Some((name, _))) => w.edit(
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
        self.doomed.extend((slot.1 != ADOPTED).then_some(slot));
    }

    fn apply(&mut self, w: &World, slot: Slot, random: &mut Rng) {
        let (word, to) = (
            format!("v{}", random.u16(..)),
            |role| json!({"name": Slot(slot.0, role).name()}),
        );
        let phrases = json!({"bannedPhrases": [{"phrase": word}]});
        let mut spec = match slot.1 {
            0 => json!({"deletionPolicy": "Delete"}),
            1 => {
                json!({"location": "us-central1", "deletionPolicy": "Delete", "labels": {"owned": word}})
            }
            2 => {
                w.put_text("Secret", &slot.name(), json!({"secret": word}));
                self.secrets.insert(slot, word.clone());
                let mut spec = authorization();
                spec["serverSideOauth2"]["clientSecretRef"]["name"] = json!(slot.name());
                spec
            }
            3 => json!({"dataStoreRefs": [to(0)]}),
            4 => {
                let tools = json!([{"discoveryEngineSearchToolConfig": {"engineRef": to(3)}}]);
                json!({"reasoningEngineRef": to(1), "answerAgent": {"frames": [{"verticalIntent": word, "initialPrompt": {"tools": tools}}]}})
            }
            5 => json!({"engineRef": to(3), "customerPolicy": phrases}),
            6 => json!({
                "assistantRef": to(5),
                "description": word,
                "adkAgentDefinition": {"provisionedReasoningEngine": {"reasoningEngineRef": to(1)}},
                "authorizationConfig": {"agentAuthorizationRef": to(2)},
            }),
            _ => json!({"engine": format!("console{}", slot.0), "customerPolicy": phrases}),
        };
        spec["displayName"] = json!(format!("{} {word}", slot.name()));
        if [PREFLIGHTED, ADOPTED].contains(&slot.1) {
            // A first create has nothing to return to.
            let is_bad = self.marked.contains_key(&slot) && random.u8(..3) == 0;
            spec["generationConfig"] =
                instruction(&format!("{} {word}", if is_bad { BAD } else { "polite" }));
            let checks = json!([{"name": "polite", "query": "How do I start?", "expect": {"notContains": [BAD]}}]);
            let strategy = if slot.1 == ADOPTED {
                "Live"
            } else {
                "Preflight"
            };
            spec["verify"] = json!({"strategy": strategy, "onFailure": "Rollback", "attempts": 1, "checks": checks});
        }
        if !slot.role().optional.is_empty() && random.bool() {
            *place(&mut spec, slot.role().optional) = json!(word);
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
            let (mut live, (mask, below), mark) = (
                w.google.get(&name),
                slot.role().unowned,
                format!("round{round}"),
            );
            *place(&mut live, &format!("{mask}.{below}")) = json!(mark);
            w.google
                .console("PATCH", &format!("{name}?updateMask={mask}"), live);
            self.marked.insert(*slot, (name, mark));
        }
    }

    /// A duplicate that was deleted again, or a resource that was replaced, shows only in the log.
    fn needless_create(&self, w: &World) -> Option<Slot> {
        let calls = w.google.peek();
        let creates = calls
            .iter()
            .filter(|call| call["method"] == "POST" && call["status"] == 200)
            .filter(|call| !text(&call["path"]).contains("/deop-preflight-"));
        let titles: Vec<_> = creates
            .map(|call| text(&call["body"]["displayName"]))
            .collect();
        Slot::all().find(|slot| {
            let made = titles
                .iter()
                .filter(|title| title.split(' ').next() == Some(&slot.name()))
                .count();
            let was_absent = !self.marked.contains_key(slot) && slot.1 != ADOPTED;
            made > usize::from(was_absent || self.lost.contains(slot))
        })
    }

    /// The first way in which the cluster or Google is not as it must be.
    pub fn violation(&self, w: &World) -> Result<(), String> {
        let (mut state, require) = (
            w.google.state(),
            |holds: bool, what: String| if holds { Ok(()) } else { Err(what) },
        );
        if let Some((name, _)) = state
            .iter()
            .find(|(_, live)| live["generationConfig"].to_string().contains(BAD))
        {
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
        // An operator that is killed in mid-answer leaves the check's session.
        state.retain(|name, _| !name.contains("/sessions/"));
        for (slot, (name, mark)) in self
            .marked
            .iter()
            .filter(|(slot, _)| !self.doomed.contains(slot))
        {
            let (live, (mask, below)) = (
                state
                    .get(name)
                    .ok_or(format!("{name} was wrongly deleted"))?,
                slot.role().unowned,
            );
            require(
                at(live, &format!("{mask}.{below}")) == *mark,
                format!("{name} lost an unowned field: {live}"),
            )?;
        }
        for slot in Slot::all() {
            let object = w.get(slot.role().kind, &slot.name());
            let Some(spec) = self.specs.get(&slot) else {
                require(
                    object.is_null(),
                    format!("the finalizer of {slot:?} is stuck: {}", object["status"]),
                )?;
                continue;
            };
            let (status, name) = (&object["status"], text(&object["status"]["resourceName"]));
            let is_bad = spec["generationConfig"].to_string().contains(BAD);
            require(
                reason_of(&object)
                    == Some(if is_bad {
                        "VerificationFailed"
                    } else {
                        "Synced"
                    })
                    && status["pendingUpdate"].is_null(),
                format!("{slot:?} is not at rest: {status}"),
            )?;
            require(
                status["origin"]
                    == if slot.1 == ADOPTED {
                        "Adopted"
                    } else {
                        "Created"
                    },
                format!("{slot:?} has the wrong origin: {status}"),
            )?;
            let live = state
                .shift_remove(name)
                .ok_or(format!("{name} is missing"))?;
            if is_bad {
                continue;
            }
            let live = with(
                live.clone(),
                json!({"answerAgent": live["engineConfig"]["answerAgent"]}),
            );
            let optional = Some(slot.role().optional).filter(|path| !path.is_empty());
            for path in [
                "displayName",
                "description",
                "labels.owned",
                "customerPolicy.bannedPhrases",
                "generationConfig.systemInstruction.additionalSystemInstruction",
            ]
            .into_iter()
            .chain(optional)
            {
                require(
                    at(&live, path) == at(spec, path),
                    format!("{name} differs in {path}: {live}"),
                )?;
            }
            let intent =
                |resource: &Value| resource["answerAgent"]["frames"][0]["verticalIntent"].clone();
            require(
                intent(&live) == intent(spec),
                format!("{name} has other frames"),
            )?;
            if let Some(secret) = self.secrets.get(&slot) {
                require(
                    w.google.get(name)["serverSideOauth2"]["clientSecret"] == *secret,
                    format!("{name} has an old secret"),
                )?;
            }
        }
        if let Some(slot) = self.needless_create(w) {
            return Err(format!(
                "{slot:?} was created more often than it was absent"
            ));
        }
        let is_the_consoles = |name: &str| {
            let made_with_the_app = ["/default_assistant", "/deep_research"];
            name.rsplit('/')
                .next()
                .is_some_and(|id| id.starts_with("console"))
                || (name.contains("/engines/console")
                    && made_with_the_app.iter().any(|end| name.ends_with(end)))
        };
        let extra: Vec<_> = state.keys().filter(|name| !is_the_consoles(name)).collect();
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
