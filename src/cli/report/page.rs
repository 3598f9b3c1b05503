//! The report's sections, with what needs attention first. Every text from outside goes through `escaped`.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;

use super::access;
use super::markup::{Item, Section, badge, diff, list, paragraph, soft, state_badge};
use crate::cli::history::row;
use crate::cli::history::timeline::Entry;
use crate::cli::html::{self, escaped};
use crate::cli::status::command::Seen;
use crate::cli::status::render::age;
use crate::cli::status::{App, ObjectState};
use crate::model::api::State;
use crate::reconcile::history::{HistoryCause, Verdict};
use crate::reconcile::lifecycle::CachedObject;

pub struct Report<'a> {
    pub seen: &'a Seen,
    /// The oldest comes first.
    pub changes: Vec<Entry<'a>>,
    pub since: Timestamp,
    pub now: Timestamp,
}

fn app_name(project: &str, app: &App) -> String {
    let name = app.engine.as_deref().unwrap_or("Outside any app");
    format!("{name} · {project}, {}", app.location)
}

impl Report<'_> {
    fn apps(&self) -> impl Iterator<Item = (&str, &App)> {
        let projects = self.seen.fleet.projects.iter();
        projects.flat_map(|it| it.apps.iter().map(|app| (&*it.project, app)))
    }

    /// A data store shows under each of its apps, and is here once.
    fn objects(&self) -> impl Iterator<Item = &ObjectState> {
        let mut known = BTreeSet::new();
        let all = self.apps().flat_map(|(_, app)| &app.objects);
        all.filter(move |it| known.insert(&it.key))
    }

    fn cached<'s>(
        &'s self,
        objects: impl IntoIterator<Item = &'s ObjectState>,
    ) -> impl Iterator<Item = &'s CachedObject> {
        objects
            .into_iter()
            .filter_map(|it| Some(&**self.seen.objects.cache.get(&it.key)?))
    }

    pub fn write(&self) -> String {
        let sections = [
            self.attention(),
            self.each_app(),
            self.changed(),
            self.access(),
            self.unmanaged(),
            self.violations(),
        ];
        let (fleet, open) = (&self.seen.fleet, sections[0].items.len());
        let total: usize = fleet.summary.values().sum();
        let (colour, headline) = match open {
            _ if total == 0 => ("grey", "No objects".into()),
            0 => ("green", "All is well".into()),
            1 => ("amber", "1 thing needs attention".into()),
            _ => ("amber", format!("{open} things need attention")),
        };
        let time = self.now.strftime("%Y-%m-%d %H:%M UTC");
        let mut body = format!(
            "<header>\n<p class=\"soft\">deop report · {time}</p>\n<h1 class=\"{colour}\">{headline}</h1>\n</header>\n"
        );
        if !self.seen.is_whole {
            body += "<p class=\"notice red\">Some of Google's resources could not be read, so the list of unmanaged ones is not whole.</p>\n";
        }
        let apps = self.apps().filter(|(_, app)| app.engine.is_some()).count();
        let tiles = [
            (apps.to_string(), "apps"),
            (
                format!("{} of {total}", fleet.summary[&State::Ready]),
                "objects are Ready",
            ),
            (self.changes.len().to_string(), "changes"),
        ];
        let tiles =
            tiles.map(|(figure, what)| format!("<div class=\"tile\"><b>{figure}</b>{what}</div>"));
        body += &format!("<div class=\"tiles\">{}</div>\n", tiles.concat());
        let groups = sections.iter().filter(|it| !it.items.is_empty());
        body += &html::filter(&Vec::from_iter(
            groups.map(|it| (it.id, it.title, it.items.len())),
        ));
        body.extend(sections.iter().map(Section::write));
        html::page(
            &format!("{headline} - deop report"),
            include_str!("page.css"),
            &body,
        )
    }

    fn attention(&self) -> Section {
        let frozen = self.apps().filter_map(|(project, app)| {
            Some(Item {
                title: app_name(project, app),
                aside: badge("amber", "Frozen"),
                body: paragraph(&app.freeze.as_ref()?.to_string()),
            })
        });
        let mut objects = Vec::from_iter(self.objects().chain(&self.seen.fleet.guardrails));
        // The freeze stands for its objects, unless Google differs from them.
        let is_only_frozen = |it: &ObjectState| {
            self.cached([it]).any(|it| {
                let status = it.object.status();
                it.is_frozen && status.drift.is_empty() && status.missing_since.is_none()
            })
        };
        objects.retain(|it| it.state != State::Ready && !is_only_frozen(it));
        objects.sort_by_key(|it| it.rank());
        let objects = objects.into_iter().map(|it| Item {
            title: it.key.to_string(),
            aside: state_badge(it.state),
            body: paragraph(&it.message),
        });
        Section {
            id: "attention",
            title: "Needs attention",
            about: String::new(),
            items: frozen.chain(objects).collect(),
        }
    }

    fn each_app(&self) -> Section {
        let item = |(project, app): (&str, &App)| {
            let rows = app.objects.iter().map(|it| {
                let change = it.last_change.as_ref();
                let change = change.map_or(String::new(), |it| {
                    format!("{} {}", it.action, age(&it.time))
                });
                format!(
                    "<tr><td>{}</td><td>{}</td><td>{change}</td></tr>\n",
                    escaped(&it.key.to_string()),
                    state_badge(it.state)
                )
            });
            let facts = [self.documents(app), self.pass_rate(app)]
                .into_iter()
                .flatten();
            let state = match app.freeze {
                Some(_) => badge("amber", "Frozen"),
                None => state_badge(app.objects.first()?.state),
            };
            Some(Item {
                title: app_name(project, app),
                aside: soft(&Vec::from_iter(facts).join(" · ")) + &state,
                body: format!(
                    "<table><tr><th>Object</th><th>State</th><th>Last change</th></tr>\n{}</table>",
                    String::from_iter(rows)
                ),
            })
        };
        Section {
            id: "apps",
            title: "Apps and locations",
            about: String::new(),
            items: self.apps().filter_map(item).collect(),
        }
    }

    /// An app's documents are as old as those of its stalest source.
    fn documents(&self, app: &App) -> Option<String> {
        let sources = self
            .cached(&app.objects)
            .filter(|it| it.kind.is_import() || it.kind.data_stores.is_some());
        let times = sources.map(|it| {
            let status = it.object.status();
            let import = status.import.last_import.filter(|it| it.error.is_none());
            import
                .map(|it| it.time)
                .or(status.sync.last_sync_time.map(Into::into))
        });
        Some(match times.min()? {
            Some(time) => format!("documents from {}", age(&time)),
            None => "documents of unknown age".into(),
        })
    }

    /// From the last run of each object that has checks. That of a rolled-back edit is not about the live app.
    fn pass_rate(&self, app: &App) -> Option<String> {
        let checked = self.cached(&app.objects).filter(|it| it.has_checks);
        let (mut passed, mut all) = (0, 0);
        let records =
            Vec::from_iter(checked.map(|it| it.object.status().verification.unwrap_or_default()));
        for record in &records {
            let own = record.checks.iter().filter(|it| it.object.is_none());
            let suite = record.suite.iter().filter(|it| it.object.is_none());
            for (passes, count) in own
                .map(|it| (it.passed.into(), 1))
                .chain(suite.map(|it| (it.passed, it.cases)))
            {
                (passed, all) = (passed + passes, all + count);
            }
        }
        let whose = match records.iter().any(|it| it.phase.is_rolled_back()) {
            true => " with an edit that is not live",
            false => "",
        };
        match (records.is_empty(), all) {
            (true, _) => app.engine.as_ref().map(|_| "no checks".into()),
            (false, 0) => Some("checks have no result".into()),
            _ => Some(format!(
                "{passed} of {all} checks pass ({}%){whose}",
                100 * passed / all
            )),
        }
    }

    fn changed(&self) -> Section {
        let item = |it: &Entry| {
            let [_, time, cause, verdict, actor, what] = row(it.revision);
            let entry = &it.revision.entry;
            let has_failed = it.revision.verdict == Some(Verdict::Failed);
            let colour = match entry.cause {
                _ if has_failed => "red",
                HistoryCause::Rollback | HistoryCause::Preflight | HistoryCause::Deletion => "red",
                HistoryCause::DriftRepair | HistoryCause::ConsoleEdit | HistoryCause::Freeze => {
                    "amber"
                }
                _ => "grey",
            };
            let known = |text: String| Some(text).filter(|it| it != "-");
            let facts = known(actor)
                .into_iter()
                .chain([time.replace('T', " ").replace('Z', "")]);
            let sentences = known(what)
                .into_iter()
                .chain(known(verdict).map(|it| format!("Checks: {it}")));
            let cached = self.seen.objects.cache.get(it.key);
            let name = cached.and_then(|it| it.resource_name.as_ref());
            let is_of_the_app =
                matches!(entry.cause, HistoryCause::Freeze | HistoryCause::Unfreeze);
            let app = name
                .and_then(|it| it.id_in("engines"))
                .filter(|_| is_of_the_app);
            let cause = if has_failed {
                format!("{cause}, failed")
            } else {
                cause
            };
            Item {
                title: app.map_or_else(|| it.key.to_string(), |id| format!("App {id}")),
                aside: soft(&Vec::from_iter(facts).join(" · ")) + &badge(colour, &cause),
                body: String::from_iter(sentences.map(|it| paragraph(&it))) + &diff(&entry.fields),
            }
        };
        Section {
            id: "changes",
            title: "Changes",
            about: format!(
                "since {}, the latest first",
                self.since.strftime("%Y-%m-%d %H:%M UTC")
            ),
            items: self.changes.iter().rev().map(item).collect(),
        }
    }

    fn access(&self) -> Section {
        let item = |object: &ObjectState| {
            let cache = &self.seen.objects.cache;
            let access = access::of(cache.get(&object.key)?, cache)?;
            let mut aside = soft(&object.key.to_string()) + &state_badge(object.state);
            if access.is_public {
                aside += &badge("red", "Public");
            }
            Some(Item {
                title: access.what,
                aside,
                body: list(access.people),
            })
        };
        Section {
            id: "access",
            title: "Access",
            about: "as the manifests give it; Google may have more".into(),
            items: self.objects().filter_map(item).collect(),
        }
    }

    fn unmanaged(&self) -> Section {
        let items = self.apps().flat_map(|(project, app)| {
            app.unmanaged.iter().map(move |it| Item {
                title: format!(
                    "{} {}",
                    it.kind,
                    it.display_name.as_deref().unwrap_or_else(|| it
                        .resource_name
                        .rsplit('/')
                        .next()
                        .unwrap_or_default())
                ),
                aside: soft(&app_name(project, app)),
                body: paragraph(&it.resource_name),
            })
        });
        let about = match self.seen.has_read_google {
            true => "in Google, with no object",
            false => "not looked for; add --unmanaged",
        };
        Section {
            id: "unmanaged",
            title: "Unmanaged",
            about: about.into(),
            items: items.collect(),
        }
    }

    fn violations(&self) -> Section {
        let mut items = Vec::new();
        let mut about = String::from(if self.seen.guardrails.is_none() {
            "not known, as this user may not list guardrails"
        } else {
            ""
        });
        for guardrail in self.seen.guardrails.iter().flatten() {
            let status = &guardrail.status;
            if status.violation_count > status.violations.len() {
                about = "a guardrail lists only its first violations".into();
            }
            items.extend(status.violations.iter().map(|it| Item {
                title: it.message.clone(),
                aside: soft(&it.kind) + &badge("red", &guardrail.name),
                body: paragraph(&it.resource_name) + &paragraph(&it.field),
            }));
        }
        Section {
            id: "violations",
            title: "Guardrail violations",
            about,
            items,
        }
    }
}
