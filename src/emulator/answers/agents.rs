//! Questions to one agent: through `streamAssist`, or by the Agent2Agent (A2A) protocol.

use serde_json::{Value, json};

use crate::emulator::error::Refusal;
use crate::emulator::resources::parent_of;
use crate::emulator::rules::authorizations;
use crate::emulator::{Answered, Reply, Request, World, list, text};

fn is_working(agent: &Value) -> bool {
    ["ENABLED", "PRIVATE"].contains(&text(&agent["state"]))
}

impl World {
    /// `streamAssist` reaches only Google's own agents. For any other id the assistant answers, with no error.
    pub(super) fn agent_behind_assist(&self, assistant: &str, spec: &Value) -> Option<&Value> {
        let id = spec["agentSpecs"][0]["agentId"].as_str()?;
        let agent = self.resources.get(&format!("{assistant}/agents/{id}"))?;
        (agent.get("managedAgentDefinition").is_some() && is_working(agent)).then_some(agent)
    }

    /// Serves the calls below an agent's `a2a/v1`.
    pub(in crate::emulator) fn a2a(&mut self, request: &Request, path: &str) -> Answered {
        let (name, call) = path.split_once("/a2a/v1/").ok_or_else(Refusal::no_route)?;
        if request.path != path {
            return Err(Refusal::invalid("The name must have the project's number."));
        }
        let agent = self.existing(name)?.clone();
        let definitions = ["adkAgentDefinition", "a2aAgentDefinition"];
        if !definitions.iter().any(|field| agent.get(field).is_some()) {
            return Err(Refusal::new(
                501,
                "UNIMPLEMENTED",
                "The agent does not offer A2A.",
            ));
        }
        Ok(
            match (request.method.as_str(), call, request.verb.as_deref()) {
                ("GET", "card", None) => Reply::Json(
                    json!({"name": agent["displayName"], "description": agent["description"]}),
                    None,
                ),
                ("POST", "message", Some("send")) => {
                    Reply::Json(self.agent_reply(request, &agent)?, None)
                }
                ("POST", "message", Some("stream")) => {
                    Reply::Stream(vec![self.agent_reply(request, &agent)?])
                }
                _ => return Err(Refusal::no_route()),
            },
        )
    }

    fn agent_reply(&mut self, request: &Request, agent: &Value) -> Result<Value, Refusal> {
        let (message, name) = (&request.json()?["message"], text(&agent["name"]));
        let query: String = list(&message["content"])
            .iter()
            .map(|part| text(&part["text"]))
            .collect();
        if message["role"] != "ROLE_USER"
            || query.is_empty()
            || text(&message["messageId"]).is_empty()
        {
            return Err(Refusal::invalid(
                "A message needs a role, content and a message_id.",
            ));
        }
        let engine = parent_of(parent_of(name));
        self.admit_question(request, engine)?;
        let session = self.session(engine, text(&message["contextId"]), &Value::Null)?;
        let mut reply =
            json!({"messageId": self.next_id(), "contextId": session, "role": "ROLE_AGENT"});
        if let Some(needed) = authorizations(agent)
            .next()
            .filter(|_| !self.settings.agents_authorized)
        {
            let required = json!({"authorization": needed, "authorizationUri": "https://example.com/authorize?state=emulated"});
            reply["metadata"] =
                json!({"answer": {"state": "SUCCEEDED", "requiredAuthorizations": [required]}});
            return Ok(json!({"message": reply}));
        }
        let earlier = self.earlier_turn(&session);
        let (id, how) = match is_working(agent) && !self.settings.a2a_falls_back {
            true => (
                name.rsplit('/').next(),
                format!("Agent: {}", text(&agent["displayName"])),
            ),
            false => (Some("default_assistant"), "The default assistant.".into()),
        };
        let said = self.with_noise(format!(
            "[emulated answer] You asked: {query}{earlier}\n{how}"
        ));
        let replies =
            json!([{"agent": id, "groundedContent": {"content": {"role": "model", "text": said}}}]);
        reply["content"] = json!([{"text": said}]);
        reply["metadata"] = json!({"answer": {"state": "SUCCEEDED", "replies": replies}});
        self.add_turn(
            &session,
            json!({"query": {"text": query}, "detailedAssistAnswer": {"replies": replies}}),
        );
        Ok(json!({"message": reply}))
    }
}
