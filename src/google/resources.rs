//! Reads resources, lists and projects. Each reply also tells which project number goes with a project id.

use std::collections::HashSet;
use std::time::Duration;

use reqwest::Method;
use serde_json::Value;

use super::Error;
use super::transport::Client;
use crate::model::json::text;
use crate::model::resource::projects::is_number;
use crate::model::resource::{Listing, Live, Read, Request, ResourceName, seats};

/// At fifty resources a page, this is far more than Google's quotas allow.
const MAX_PAGES: usize = 1000;

impl Client {
    fn resource(&self, request: &Request, fields: Value) -> Result<Live, Error> {
        let live = Live::read(request, fields)?;
        self.google.learn(&request.project, live.name.project());
        Ok(live)
    }

    pub async fn get(&self, request: &Request) -> Result<Live, Error> {
        let reply = match &request.stands_for {
            Some(stand_in) if stand_in.read == Read::Seats => self.seats(request).await?,
            _ => self.json(request).await?,
        };
        self.resource(request, reply)
    }

    /// All the users of a user store, in the form that `seats` describes.
    pub async fn seats(&self, first_page: &Request) -> Result<Value, Error> {
        let listing = seats::listing(first_page);
        let entries = self.pages(usize::MAX, &listing, |row| Ok(seats::entry(&row)));
        Ok(entries.await?.into_iter().collect())
    }

    pub async fn list(&self, listing: &Listing) -> Result<Vec<Live>, Error> {
        self.list_up_to(usize::MAX, listing).await
    }

    pub async fn list_up_to(&self, limit: usize, listing: &Listing) -> Result<Vec<Live>, Error> {
        let resource = |mut fields: Value| {
            if let Some(member) = listing.member {
                fields = fields[member].take();
            }
            let fields = Some(fields).filter(|it| !it.is_null());
            fields
                .map(|it| self.resource(&listing.first_page, it))
                .transpose()
        };
        self.pages(limit, listing, resource).await
    }

    /// What `read` makes of each entry of each page.
    async fn pages<T>(
        &self,
        limit: usize,
        listing: &Listing,
        read: impl Fn(Value) -> Result<Option<T>, Error>,
    ) -> Result<Vec<T>, Error> {
        let endless = |why: &str| Error::Endless(format!("the list of {} {why}", listing.field));
        let mut all = Vec::new();
        let mut tokens = HashSet::new();
        let mut request = listing.first_page.clone();
        for _ in 0..MAX_PAGES {
            let mut page = self.json(&request).await?;
            if let Value::Array(entries) = page[listing.field].take() {
                for entry in entries {
                    all.extend(read(entry)?);
                }
            }
            let token = text(&page["nextPageToken"]);
            if token.is_empty() || all.len() >= limit {
                all.truncate(limit);
                return Ok(all);
            }
            if !tokens.insert(token.to_owned()) {
                return Err(endless("repeats a page"));
            }
            let first_page = listing.first_page.clone();
            request = first_page.with_parameter("pageToken", token);
        }
        Err(endless(&format!("is over the limit of {MAX_PAGES} pages")))
    }

    /// Learns a project's id and number, given either.
    pub async fn look_up(&self, project: &str) -> Result<(), Error> {
        let request = Request::to_project(Method::GET, project, "");
        let reply = self.json(&request).await?;
        let number = text(&reply["name"]).trim_start_matches("projects/");
        if number.is_empty() || !is_number(number) {
            let cause = format!("Resource Manager gave no number for {project}");
            return Err(Error::Unanswered(cause));
        }
        match is_number(project) {
            true => self.google.learn(text(&reply["projectId"]), number),
            false => self.google.learn(project, number),
        }
        Ok(())
    }

    /// A name with the number of its project, which is looked up if need be. Any other text stays as it is.
    pub async fn spelled_by_number(&self, text: &str) -> Result<String, Error> {
        let Ok(name) = text.parse::<ResourceName>() else {
            return Ok(text.into());
        };
        let is_known = self.projects().number(name.project()).is_some();
        if !is_known {
            self.look_up(name.project()).await?;
        }
        let spelled = self.projects().by_number(&name);
        Ok(spelled.unwrap_or(name).to_string())
    }

    /// Takes one write from a small quota, or says how long until there is one.
    pub async fn reserve_write(&self, quota: &str, per_minute: u32) -> Result<(), Duration> {
        self.google.limits.take(quota, per_minute).await
    }
}
