//! The ledger of a DocumentImport. It owns nothing, so it needs no finalizer and hands nothing over.

use k8s_openapi::jiff::Timestamp;

use super::Ledger;
use crate::model::api::{ImportStatus, LastImport, PendingImport};
use crate::model::resource::{Live, ResourceName};

impl Ledger {
    /// The ledger of an object that is known to have imported this, where its status can't be read.
    pub fn assumed_import(revision: String) -> Self {
        Self::default().with_import_ended(LastImport {
            revision,
            ..LastImport::default()
        })
    }

    pub fn importing_into(&self, branch: &ResourceName, store: &Live) -> Self {
        self.with(|status| {
            status.resource_name = Some(branch.rebased(&store.name).to_string());
            status.create_time = store.create_time().map(String::from);
        })
    }

    /// The data store was made again, so what was imported is gone.
    pub fn without_imports(&self) -> Self {
        self.with(|status| {
            status.create_time = None;
            status.import = ImportStatus::default();
        })
    }

    /// An import that is running may have read its source before the request, so it doesn't count either.
    pub fn with_import_requested(&self, request: &str) -> Self {
        self.with_request_handled(request).with(|status| {
            let import = &mut status.import;
            import
                .last_import
                .iter_mut()
                .for_each(|it| it.revision.clear());
            import
                .pending_import
                .iter_mut()
                .for_each(|it| it.revision.clear());
        })
    }

    /// The import may have changed the documents, so the one before it no longer says what they are.
    pub fn with_import_lost(&self) -> Self {
        self.with(|status| {
            status.import.pending_import = None;
            status
                .import
                .last_import
                .iter_mut()
                .for_each(|it| it.revision.clear());
        })
    }

    pub fn with_import_ended(&self, result: LastImport) -> Self {
        self.with(|status| {
            status.import.pending_import = None;
            status.import.last_import = Some(result.into());
        })
    }

    pub fn with_documents(&self, count: i64) -> Self {
        self.with(|status| status.import.documents = Some(count))
    }

    pub fn with_import_ready(&self, generation: i64) -> Self {
        self.with(|status| status.import.ready_generation = Some(generation))
    }
}

pub(super) fn pending_import(revision: &str, now: Timestamp) -> Option<Box<PendingImport>> {
    Some(Box::new(PendingImport {
        time: now.into(),
        operation: None,
        revision: revision.into(),
    }))
}
