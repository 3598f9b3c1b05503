"""Drives the emulator with Google's Python SDK. The argument is the emulator's URL."""

import sys

from google.api_core import exceptions
from google.auth.credentials import AnonymousCredentials
from google.cloud import discoveryengine_v1beta as de

COLLECTION = "projects/acme/locations/global/collections/default_collection"


def client(kind):
    host = sys.argv[1].removeprefix("http://")
    return kind(
        transport=kind.get_transport_class("rest")(host=host, url_scheme="http", credentials=AnonymousCredentials())
    )


def refused(error, call):
    try:
        call()
    except error:
        return True
    return False


stores, engines = client(de.DataStoreServiceClient), client(de.EngineServiceClient)
assistants, conversations = client(de.AssistantServiceClient), client(de.ConversationalSearchServiceClient)

for number in range(12):
    store = de.DataStore(display_name="Docs", industry_vertical="GENERIC")
    store = stores.create_data_store(parent=COLLECTION, data_store=store, data_store_id=f"docs-{number}").result()
assert store.default_schema_id == "default_schema"
assert [len(page.data_stores) for page in stores.list_data_stores(parent=COLLECTION).pages] == [10, 2]

source = {"documents": [{"id": "1", "struct_data": {"title": "Leave", "text": "Staff get 28 days of leave."}}]}
client(de.DocumentServiceClient).import_documents({"parent": f"{store.name}/branches/0", "inline_source": source})

engine = de.Engine(
    display_name="App",
    solution_type="SOLUTION_TYPE_SEARCH",
    industry_vertical="GENERIC",
    data_store_ids=["docs-11"],
    search_engine_config={"search_add_ons": ["SEARCH_ADD_ON_LLM"]},
)
engine = engines.create_engine(parent=COLLECTION, engine=engine, engine_id="app").result()
assert engine.search_engine_config.search_tier == de.SearchTier.SEARCH_TIER_STANDARD
assert refused(exceptions.BadRequest, lambda: stores.delete_data_store(name=store.name))

assistant = de.Assistant(display_name="Helpdesk", web_grounding_type="WEB_GROUNDING_TYPE_DISABLED")
request = de.CreateAssistantRequest(parent=engine.name, assistant=assistant, assistant_id="default_assistant")
name = assistants.create_assistant(request).name
assert refused(exceptions.Conflict, lambda: assistants.create_assistant(request))
policy = {"banned_phrases": [{"phrase": "falcon", "match_type": "WORD_BOUNDARY_STRING_MATCH"}]}
assistants.update_assistant(
    assistant={"name": name, "customer_policy": policy}, update_mask={"paths": ["customer_policy"]}
)
assistant = assistants.get_assistant(name=name)
assert assistant.display_name == "Helpdesk"
assert assistant.web_grounding_type.name == "WEB_GROUNDING_TYPE_DISABLED"
assert assistant.customer_policy.banned_phrases[0].match_type.name == "WORD_BOUNDARY_STRING_MATCH"

chunks = list(assistants.stream_assist({"name": name, "query": {"text": "Why?"}}))
assert "You asked: Why?" in "".join(reply.grounded_content.content.text for c in chunks for reply in c.answer.replies)
assert chunks[-1].answer.state.name == "SUCCEEDED"
[blocked] = assistants.stream_assist({"name": name, "query": {"text": "The falcon?"}})
assert blocked.answer.assist_skipped_reasons[0].name == "CUSTOMER_POLICY_VIOLATION"

config, session = f"{engine.name}/servingConfigs/default_search", f"{engine.name}/sessions/-"
*deltas, last = conversations.stream_answer_query(
    {"serving_config": config, "query": {"text": "How much leave?"}, "session": session}
)
assert "".join(delta.answer.answer_text for delta in deltas) == last.answer.answer_text
assert last.answer.references[0].structured_document_info.document.endswith("/documents/1")
assert conversations.get_session(name=last.session.name).turns[0].query.text == "How much leave?"

assistants.delete_assistant(name=name)
assert engines.delete_engine(name=engine.name).operation.done
assert refused(exceptions.NotFound, lambda: engines.get_engine(name=engine.name))
print("ok")
