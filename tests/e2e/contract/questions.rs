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

/// The settings that match what it saw. `newAppMs` is about how long the first answer took to come.
fn probe(google: &mut Service) -> Value {
    let (project, id) = (&google.project, google.suffix.clone());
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
    let mut seen = json!({"newAppMs": waited.as_millis() as u64, "callersNeedSeats": lacks_a_seat(&reply[0]["error"])});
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
    seen
}

/// Whether an assistant finds what only its connector holds, when the question names no data store.
fn searches_unasked(google: &Service, assistant: &str, question: &str) -> bool {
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
    finds(Value::Null)
}

#[test]
fn the_contract_holds_for_questions() {
    if let Some(mut google) = Service::real() {
        let mut seen = probe(&mut google);
        let variables = ["DEOP_CONTRACT_ASSISTANT", "DEOP_CONTRACT_QUESTION"].map(std::env::var);
        match variables {
            [Ok(assistant), Ok(question)] => {
                seen["connectorsSearchedUnasked"] =
                    json!(searches_unasked(&google, &assistant, &question))
            }
            _ => println!(
                "Set DEOP_CONTRACT_ASSISTANT and DEOP_CONTRACT_QUESTION to probe a connector."
            ),
        }
        return println!("Google answers as these emulator settings do:\n{seen:#}");
    }
    for flipped in [false, true] {
        let w = World::on(&SHARED);
        let (client, endpoint) = (http().build().unwrap(), w.google.endpoint());
        let service = || {
            Service::new(
                client.clone(),
                endpoint.clone(),
                "emulated".into(),
                "acme".into(),
            )
        };
        w.google.set(json!({"newAppMs": if flipped { 3000 } else { 0 }, "callersNeedSeats": flipped, "workspaceRefusesAnswers": !flipped}));
        let seen = probe(&mut service());
        assert_eq!(seen["newAppMs"] != 0, flipped);
        assert_eq!(seen["callersNeedSeats"], flipped);
        assert_eq!(seen["workspaceRefusesAnswers"], !flipped);
        assert!(w.google.state().is_empty(), "it cleans up after itself");

        w.google.set(
            json!({"newAppMs": 0, "callersNeedSeats": false, "connectorsSearchedUnasked": flipped}),
        );
        w.app_with_a_connector("28 days of leave");
        assert_eq!(searches_unasked(&service(), ASSISTANT, QUESTION), flipped);
    }
}
