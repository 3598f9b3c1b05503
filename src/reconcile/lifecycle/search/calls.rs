//! The lifecycle's steps in the model's terms, and the model's answers as real replies.

use http::Method;
use serde_json::{Value, json};

use super::catalogue::Table;
use super::explore::fingerprint;
use super::google::{Change, MAX_RESOURCES, Operation, Resource};
use super::state::{Id, RunEnd};
use super::subject::{ENGINE, Subject};
use crate::model::api::CheckResult;
use crate::model::api::status::Status;
use crate::model::resource::{Error, Live, Request};
use crate::reconcile::lifecycle::{
    Checked, Ending, Finalizer, Precondition, Reply, Step, StoreFailure,
};

#[derive(Clone, Copy, Debug)]
pub enum Call {
    Lock,
    /// A turn in a quota or for an unverified change, of which there are enough; or a look at the CRD, which stays.
    Reserve,
    Check {
        id: u64,
    },
    Get {
        id: u8,
    },
    GetParent,
    ListOwnKind,
    ListChildren,
    /// The parents, which always exist, or the children's children, of which there are none.
    ListOthers,
    Poll {
        sender: u8,
    },
    Write(Change),
    Store(Id, Precondition),
    Finalizer(Finalizer),
    End(Ending),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Answer {
    Yes,
    One(u8, Resource),
    Many([Option<Resource>; MAX_RESOURCES]),
    NoChildren,
    Checked(Option<RunEnd>),
    Operation {
        sender: u8,
        state: Operation,
    },
    Written {
        id: u8,
    },
    /// An HTTP status from Google.
    Refused(u16),
    NoReply,
    Withdrawn,
    Outdated,
}

impl Call {
    pub fn of(step: &Step, subject: &Subject, statuses: &mut Table<Status>) -> Self {
        match step {
            Step::Lock(_) => Self::Lock,
            Step::Reserve { .. } | Step::TakeRolloutSlot(_) | Step::ReadCrd => Self::Reserve,
            Step::Check(run) => Self::Check {
                id: fingerprint(&(&run.id.revision, run.id.is_partial)),
            },
            Step::Get(request) if !request.path.starts_with(&subject.collection_path) => {
                Self::GetParent
            }
            Step::Get(request) => Self::Get {
                id: subject.id(&request.path),
            },
            Step::List(listing) => match &listing.first_page.path {
                path if *path == subject.collection_path => Self::ListOwnKind,
                path if *path == format!("{}/assistants", subject.name(0)) => Self::ListChildren,
                _ => Self::ListOthers,
            },
            Step::Fetch(request) => Self::Poll {
                sender: subject.id(&request.path),
            },
            Step::Write(write) => Self::Write(change(&write.request, subject)),
            Step::Store(status, guard) => Self::Store(statuses.id((**status).clone()), *guard),
            Step::Finalizer(change) => Self::Finalizer(*change),
            Step::End(ending) => Self::End(*ending),
            Step::ReadTombstone(_)
            | Step::StoreTombstone(..)
            | Step::ReadTexts(_)
            | Step::Evaluate(_)
            | Step::LookUp(_)
            | Step::LockAlso(_)
            | Step::InheritHistory(..) => {
                unreachable!("no modelled spec needs {step:?}")
            }
        }
    }
}

pub fn change(request: &Request, subject: &Subject) -> Change {
    let id = subject.id(&request.path);
    let body = request.body.as_ref().unwrap_or(&Value::Null);
    let value = subject.read_value(body);
    let has_floor = subject.has_floor(body);
    match request.method {
        Method::POST => Change::Create(Resource {
            value,
            has_floor,
            ..Resource::default()
        }),
        Method::DELETE => Change::Delete { id },
        _ => {
            let has_sibling = !body[subject.mask]["sibling"].is_null();
            let masks = request.parameter("updateMask").unwrap();
            Change::Patch {
                id,
                masked: masks.contains(subject.mask).then_some((value, has_sibling)),
                has_floor,
                sets_title: masks.contains("displayName"),
            }
        }
    }
}

impl Answer {
    pub fn reply(self, step: Step, subject: &Subject) -> Reply {
        let live = |fields| Live::new(fields).unwrap();
        let stored = || match self {
            Self::Yes => Ok(()),
            Self::Outdated => Err(StoreFailure::Outdated),
            _ => Err(StoreFailure::Other("no reply".into())),
        };
        match step {
            Step::Lock(name) => Reply::Locked(name),
            Step::Reserve { .. } => Reply::Reserved(Ok(())),
            Step::ReadCrd => Reply::CrdRead(Ok(false)),
            Step::TakeRolloutSlot(_) => Reply::RolloutSlot(Ok(())),
            Step::Check(run) => Reply::Checked(self.checked(subject), run.id),
            Step::Get(request) => Reply::Got(self.json(subject).map(live), request),
            Step::List(listing) => {
                let members = self.members(subject, &listing.first_page.path);
                Reply::Listed(
                    members.map(|members| members.into_iter().map(live).collect()),
                    listing,
                )
            }
            Step::Fetch(request) => Reply::Fetched(self.json(subject), request),
            Step::Write(write) => Reply::Written(self.json(subject), write),
            Step::Store(status, _) => Reply::Stored(stored(), status),
            Step::Finalizer(change) => Reply::Finalized(stored(), change),
            _ => unreachable!("{step:?} has no reply"),
        }
    }

    fn checked(self, subject: &Subject) -> Checked {
        let result = |passed| {
            let check = CheckResult {
                name: "c".into(),
                passed,
                ..CheckResult::default()
            };
            std::sync::Arc::new(crate::model::checks::RunResults {
                checks: vec![check],
                ..Default::default()
            })
        };
        match self {
            Self::Checked(Some(RunEnd::Refused(code))) => Checked::Ended(
                Default::default(),
                Self::Refused(code).json(subject).map(drop),
            ),
            Self::Checked(Some(end)) => Checked::Ended(result(end == RunEnd::Passed), Ok(())),
            _ => Checked::Running(Default::default(), None),
        }
    }

    fn members(self, subject: &Subject, path: &str) -> Result<Vec<Value>, Error> {
        match self {
            Self::Many(all) => Ok((0..)
                .zip(all)
                .filter_map(|(id, one)| Some(subject.resource(id, one?)))
                .collect()),
            Self::Yes if path.ends_with("/assistants") => {
                Ok(vec![json!({"name": format!("{path}/default_assistant")})])
            }
            Self::Yes if path.ends_with("/engines") => Ok(vec![json!({"name": ENGINE})]),
            Self::Yes | Self::NoChildren => Ok(Vec::new()),
            _ => self.json(subject).map(|_| Vec::new()),
        }
    }

    fn json(self, subject: &Subject) -> Result<Value, Error> {
        match self {
            Self::One(id, resource) => Ok(subject.resource(id, resource)),
            Self::Yes => Ok(json!({"name": ENGINE})),
            Self::Written { id } => Ok(json!({"name": subject.name(id)})),
            Self::Operation { sender, state } => {
                let name = format!("{}/operations/{sender}", subject.name(0));
                Ok(match state {
                    Operation::Running => json!({"name": name}),
                    Operation::Done { id } => {
                        json!({"name": name, "done": true, "response": {"name": subject.name(id)}})
                    }
                    Operation::Failed => json!({"name": name, "done": true, "error": {"code": 13}}),
                })
            }
            Self::Refused(code) => {
                let status = match code {
                    403 => "PERMISSION_DENIED",
                    404 => "NOT_FOUND",
                    409 => "ALREADY_EXISTS",
                    _ => "RESOURCE_EXHAUSTED",
                };
                Err(Error::from_status(&json!({"code": code, "status": status})))
            }
            Self::Withdrawn => Err(Error::Withdrawn),
            _ => Err(Error::Unanswered("no reply".into())),
        }
    }
}
