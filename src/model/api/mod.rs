//! The Kubernetes side: what every object's spec and status hold. Nothing here does I/O.

pub mod access;
pub mod condition;
pub mod editor;
pub mod first_create;
pub mod freeze;
pub mod guardrail;
pub mod import;
pub mod object;
pub mod results;
pub mod rollout;
pub mod spec;
pub mod status;
pub mod status_conditions;
pub mod time;
pub mod verify;

pub use access::{Identity, ProjectAccess};
pub use condition::{Condition, Reason, State};
pub use editor::Editor;
pub use freeze::{Freeze, FreezeRequest, FreezeStatus};
pub use guardrail::{Spec, StatusViolation};
pub use import::{ImportSpec, ImportStatus, LastImport, PendingImport};
pub use object::{Object, ObjectKey};
pub use results::{Baseline, CheckResult, Passes, SuiteResult, SuiteVerdict};
pub use rollout::{
    LastGood, Phase, Preflight, PreflightPhase, Replaced, RolledBackEdit, Verification,
};
pub use spec::{AdoptionPolicy, Common, DeletionPolicy, ManagementPolicy};
pub use status::{LastChange, Origin, PendingCreate, PendingOperation, SpecSize, SyncState};
pub use status_conditions::{ConditionType, Truth};
pub use time::Time;
pub use verify::{Check, Expect, Outcome, Verify};

pub const GROUP: &str = "discoveryengine.deop.dev";
pub const VERSION: &str = "v1alpha1";
pub const API_VERSION: &str = "discoveryengine.deop.dev/v1alpha1";
pub const FINALIZER: &str = "deop.dev/finalizer";
pub const FIELD_MANAGER: &str = "deop";
