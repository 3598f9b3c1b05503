//! Probes of who gets an answer, when, and from which data stores. Google bills these questions.

use std::time::{Duration, Instant};

use super::Service;
use crate::world::*;

/// Longer than the five minutes that Google gives a new app.
const LONGEST_START: Duration = Duration::from_secs(600);
const QUESTION: &str = "How many days of leave do I get?";

fn ask(google: &Service, method: &str, more: Value) -> (u16, Value) {
    google.call(
        "POST",
        method,
        with(json!({"query": {"text": QUESTION}}), more),
    )
}

/// `newAppMs` is about how long the first answer took to come.
pub fn probe(google: &mut Service, seen: &mut Value) {
    let (project, id) = (&google.project, format!("{}-asked", google.suffix));
    let collection = format!("projects/{project}/locations/global/collections/default_collection");
    let mut store = |end: &str, fields: Value| {
        let fields = with(fields, json!({"industryVertical": "GENERIC"}));
        let id = format!("{id}-{end}");
        google
            .create(&collection, "dataStores", &id, fields)
            .map(|_| id)
    };
    let [one, other] = ["a", "b"].map(|end| store(end, json!({})).unwrap());
    let drive =
        json!({"contentConfig": "GOOGLE_WORKSPACE", "workspaceConfig": {"type": "GOOGLE_DRIVE"}});
    let drive = store("drive", drive);
    let mut engine = |end: &str, fields: Value| {
        let search = json!({"solutionType": "SOLUTION_TYPE_SEARCH", "industryVertical": "GENERIC"});
        let fields = answering(with(search, fields));
        google
            .create(&collection, "engines", &format!("{id}-{end}"), fields)
            .unwrap()
            .0
    };
    let with_drive = drive.map(|drive| engine("drive", json!({"dataStoreIds": [one, drive]})));
    let app = engine(
        "app",
        with(intranet(), json!({"dataStoreIds": [one, other]})),
    );

    let assist = format!("{app}/assistants/default_assistant:streamAssist");
    let lacks_a_seat = |reply: &Value| reply.to_string().to_lowercase().contains("license");
    let (start, mut waited) = (Instant::now(), Duration::ZERO);
    let reply = loop {
        match ask(google, &assist, json!({})) {
            (400, reply) if !lacks_a_seat(&reply) => assert!(waited < LONGEST_START, "{reply}"),
            (_, reply) => break reply,
        }
        std::thread::sleep(Duration::from_millis(200) + waited / 10);
        waited = start.elapsed();
    };
    seen["newAppMs"] = json!(waited.as_millis() as u64);
    seen["callersNeedSeats"] = json!(lacks_a_seat(&reply[0]["error"]));
    if seen["callersNeedSeats"] == false {
        seen["servingLagMs"] = json!(serving_lag(google, &app).as_millis() as u64);
    }
    match with_drive {
        Ok(engine) => {
            let answer = format!("{engine}/servingConfigs/default_search:streamAnswer");
            let (code, reply) = ask(google, &answer, json!({}));
            let is_refused = code == 403 && reply.to_string().contains("workspace datastores");
            assert!(is_refused || code == 200, "{reply}");
            seen["workspaceRefusesAnswers"] = json!(is_refused);
        }
        Err(refusal) => println!("No Workspace store: {}", refusal["error"]["message"]),
    }
}

/// How long after an edit of the prompt the first question was asked whose answer followed it.
fn serving_lag(google: &Service, app: &str) -> Duration {
    let assistant = format!("{app}/assistants/default_assistant");
    let edit = json!({"generationConfig": instruction("End each answer with the word pelican.")});
    assert!(google.patch(&assistant, "generationConfig.systemInstruction", edit));
    let (start, mut waited) = (Instant::now(), Duration::ZERO);
    loop {
        let (_, reply) = ask(google, &format!("{assistant}:streamAssist"), json!({}));
        let replies = items(&reply)
            .iter()
            .flat_map(|chunk| items(&chunk["answer"]["replies"]));
        let said: String = replies
            .map(|it| text(&it["groundedContent"]["content"]["text"]))
            .collect();
        if said.to_lowercase().contains("pelican") {
            return waited;
        }
        assert!(waited < LONGEST_START, "the edit was never served: {reply}");
        std::thread::sleep(Duration::from_millis(200) + waited / 10);
        waited = start.elapsed();
    }
}

/// Whether an assistant finds what only its connector holds, when the question names no data store.
pub fn probe_tools(google: &mut Service, seen: &mut Value) {
    let [Some(assistant), Some(question)] = ["ASSISTANT", "QUESTION"].map(|it| google.option(it))
    else {
        return;
    };
    let finds = |tools: Value| {
        let request = json!({"query": {"text": question}, "toolsSpec": tools, "actionSpec": {"actionDisabled": true}});
        let (code, reply) = ask(google, &format!("{assistant}:streamAssist"), request);
        assert_eq!(code, 200, "{reply}");
        reply.to_string().contains("documentMetadata")
    };
    assert!(
        finds(json!({"vertexAiSearchSpec": {}})),
        "the connector doesn't answer that"
    );
    seen["connectorsSearchedUnasked"] = json!(finds(Value::Null));
}
