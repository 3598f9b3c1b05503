//! The standard methods of a kind, sent as its table says.

use serde_json::Value;

use crate::api::spec::Common;
use crate::google::{Caller, Error};
use crate::resource::address::DEFAULT_GRACE;
use crate::resource::grant::{self, Grant};
use crate::resource::kind::Kind;
use crate::resource::live::Progress;
use crate::resource::name::{BadName, ResourceName};
use crate::resource::request::Request;
use crate::resource::service::Service;

pub enum Written {
    Done(Value),
    Running(ResourceName),
}

fn or_absent<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.is("NOT_FOUND") => Ok(None),
        other => other.map(Some),
    }
}

impl Kind {
    pub fn grace(&self) -> std::time::Duration {
        self.address
            .recognition()
            .map_or(DEFAULT_GRACE, |found| found.grace)
    }

    pub fn parent_name(&self, common: &Common) -> Result<ResourceName, BadName> {
        self.address
            .written_parent(common)
            .map_or_else(|| "".parse(), Ok)
    }

    pub fn id<'a>(&self, common: &'a Common, object_name: &'a str) -> Option<&'a str> {
        self.address.written_id(common, object_name)
    }

    pub fn written_name(&self, common: &Common, object_name: &str) -> Option<ResourceName> {
        self.address
            .name(
                &self.parent_name(common).ok()?,
                self.id(common, object_name)?,
            )
            .ok()
    }

    pub fn is_child(&self) -> bool {
        ["engines", "assistants"].contains(&self.address.parents[0].collection())
    }
}

impl Caller {
    pub async fn read(
        &self,
        service: Service,
        name: &ResourceName,
    ) -> Result<Option<Value>, Error> {
        Ok(or_absent(self.get(&Request::get(service, name)).await)?.map(|live| live.fields))
    }

    pub async fn members(&self, kind: &Kind, parent: &ResourceName) -> Result<Vec<Value>, Error> {
        let Some(listing) = kind.listing(parent) else {
            return Ok(Vec::new());
        };
        let listed = or_absent(self.list(&listing).await)?.unwrap_or_default();
        Ok(listed.into_iter().map(|live| live.fields).collect())
    }

    async fn written(&self, request: Option<Request>) -> Result<Written, Error> {
        match Progress::of(
            &self
                .write(&request.ok_or(Error::Withdrawn)?, &|| true)
                .await?,
        ) {
            Progress::Running(operation) => Ok(Written::Running(operation)),
            Progress::Done(name) => Ok(Written::Done(
                serde_json::json!({"name": name.map(|name| name.to_string())}),
            )),
            Progress::Failed(error) => Err(error),
        }
    }

    pub async fn create(
        &self,
        kind: &Kind,
        parent: &ResourceName,
        name: Option<&ResourceName>,
        body: &Value,
    ) -> Result<Written, Error> {
        self.written(kind.create_request(parent, name, body.clone()))
            .await
    }

    pub async fn patch(
        &self,
        kind: &Kind,
        name: &ResourceName,
        mask: &[String],
        body: &Value,
    ) -> Result<Written, Error> {
        self.written(Some(kind.update_request(name, mask, body.clone())))
            .await
    }

    pub async fn delete(&self, kind: &Kind, name: &ResourceName) -> Result<Written, Error> {
        Ok(or_absent(self.written(kind.delete_request(name)).await)?
            .unwrap_or(Written::Done(Value::Null)))
    }

    /// `None` if Google has forgotten the operation.
    pub async fn poll(
        &self,
        service: Service,
        operation: &ResourceName,
    ) -> Result<Option<Progress>, Error> {
        let reply = or_absent(self.json(&Request::get(service, operation)).await)?;
        Ok(reply.as_ref().map(Progress::of))
    }

    /// The policy to write, if it lacks the binding.
    pub async fn granted_policy(
        &self,
        project: &str,
        grant: &Grant,
    ) -> Result<Option<Value>, Error> {
        if self.projects().number(project).is_none() {
            self.look_up(project).await?;
        }
        let policy = self.json(&grant::read_policy(project)).await?;
        Ok(grant.added_to(&policy, self.projects().number(project).unwrap_or_default()))
    }

    pub async fn is_granted(&self, project: &str, grant: &Grant) -> Result<bool, Error> {
        Ok(self.granted_policy(project, grant).await?.is_none())
    }

    /// Adds the binding unless a read shows it, and says whether that took a write.
    pub async fn grant(&self, project: &str, grant: &Grant) -> Result<bool, Error> {
        let Some(policy) = self.granted_policy(project, grant).await? else {
            return Ok(false);
        };
        if policy["etag"].is_null() {
            return Err(Error::Unsent("the IAM policy came without an etag".into()));
        }
        self.json(&grant::write_policy(project, policy)).await?;
        self.is_granted(project, grant).await
    }
}
