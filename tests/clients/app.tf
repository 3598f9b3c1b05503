variable "prompt" {}

resource "google_discovery_engine_data_store" "docs" {
  location          = "global"
  data_store_id     = "docs"
  display_name      = "Docs"
  industry_vertical = "GENERIC"
  content_config    = "NO_CONTENT"
  solution_types    = ["SOLUTION_TYPE_SEARCH"]
}

resource "google_discovery_engine_search_engine" "app" {
  location       = "global"
  collection_id  = "default_collection"
  engine_id      = "app"
  display_name   = var.prompt
  data_store_ids = [google_discovery_engine_data_store.docs.data_store_id]
  search_engine_config {}
}

resource "google_discovery_engine_assistant" "helpdesk" {
  location      = "global"
  collection_id = "default_collection"
  engine_id     = google_discovery_engine_search_engine.app.engine_id
  assistant_id  = "default_assistant"
  display_name  = "Helpdesk"
  generation_config {
    system_instruction {
      additional_system_instruction = var.prompt
    }
  }
  customer_policy {
    banned_phrases {
      phrase = "falcon"
    }
    model_armor_config {
      user_prompt_template = "projects/acme/locations/us/templates/t"
      response_template    = "projects/acme/locations/us/templates/t"
    }
  }
}
