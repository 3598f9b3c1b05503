# One of each resource that both the provider and deop have.

module "stores" {
  source   = "./stores"
  for_each = { chat = ["CHAT"], docs = ["SEARCH", "RECOMMENDATION"] }
  id       = each.key
  uses     = each.value
}

resource "google_discovery_engine_data_store" "site" {
  location                    = "global"
  data_store_id               = "site"
  display_name                = "Site"
  industry_vertical           = "GENERIC"
  solution_types              = ["SOLUTION_TYPE_SEARCH"]
  content_config              = "PUBLIC_WEBSITE"
  create_advanced_site_search = true
}

resource "google_discovery_engine_target_site" "pages" {
  count                = 2
  location             = "global"
  data_store_id        = google_discovery_engine_data_store.site.data_store_id
  provided_uri_pattern = "example.com/${count.index}/*"
  type                 = "INCLUDE"
}

resource "google_discovery_engine_sitemap" "site" {
  location      = "global"
  data_store_id = google_discovery_engine_data_store.site.data_store_id
  uri           = "https://example.com/sitemap.xml"
}

resource "google_discovery_engine_data_connector" "jira" {
  location                = "global"
  collection_id           = "jira"
  collection_display_name = "Jira"
  data_source             = "jira"
  refresh_interval        = "86400s"
  params                  = { instance_uri = "https://example.com", client_secret = "hush" }
  entities {
    entity_name = "issue"
  }
}

resource "google_discovery_engine_search_engine" "app" {
  location       = "global"
  collection_id  = "default_collection"
  engine_id      = "app"
  display_name   = "App"
  data_store_ids = [module.stores["docs"].id, google_discovery_engine_data_store.site.data_store_id]
  search_engine_config {}
  # Google may answer in another order.
  lifecycle { ignore_changes = [data_store_ids] }
}

resource "google_discovery_engine_chat_engine" "chat" {
  location       = "global"
  collection_id  = "default_collection"
  engine_id      = "chat"
  display_name   = "Chat"
  data_store_ids = [module.stores["chat"].id]
  chat_engine_config {
    agent_creation_config {
      default_language_code = "en"
      time_zone             = "UTC"
    }
  }
}

resource "google_discovery_engine_recommendation_engine" "more" {
  location       = "global"
  engine_id      = "more"
  display_name   = "More"
  data_store_ids = [module.stores["docs"].id]
}

resource "google_model_armor_template" "questions" {
  location    = "eu"
  template_id = "questions"
  filter_config {
    malicious_uri_filter_settings {
      filter_enforcement = "ENABLED"
    }
  }
  template_metadata {
    enforcement_type = "INSPECT_AND_BLOCK"
  }
}

resource "google_discovery_engine_assistant" "app" {
  location      = "global"
  engine_id     = google_discovery_engine_search_engine.app.engine_id
  collection_id = "default_collection"
  assistant_id  = "default_assistant"
  display_name  = "Helpdesk"
  generation_config {
    default_language = "en"
  }
  customer_policy {
    model_armor_config {
      user_prompt_template = google_model_armor_template.questions.id
      response_template    = google_model_armor_template.questions.id
    }
  }
}

resource "google_discovery_engine_control" "synonyms" {
  for_each      = toset(["help", "jobs"])
  location      = "global"
  engine_id     = google_discovery_engine_search_engine.app.engine_id
  control_id    = each.key
  display_name  = each.key
  solution_type = "SOLUTION_TYPE_SEARCH"
  use_cases     = ["SEARCH_USE_CASE_SEARCH"]
  synonyms_action {
    synonyms = [each.key, "${each.key} page"]
  }
}

resource "google_discovery_engine_serving_config" "app" {
  location             = "global"
  engine_id            = google_discovery_engine_search_engine.app.engine_id
  synonyms_control_ids = [for control in google_discovery_engine_control.synonyms : control.control_id]
}

resource "google_discovery_engine_widget_config" "app" {
  location  = "global"
  engine_id = google_discovery_engine_search_engine.app.engine_id
  access_settings {
    enable_web_app = true
  }
}

resource "google_discovery_engine_acl_config" "global" {
  location = "global"
  idp_config {
    idp_type = "GSUITE"
  }
}

resource "google_discovery_engine_cmek_config" "eu" {
  location       = "eu"
  cmek_config_id = "key"
  kms_key        = "projects/acme/locations/eu/keyRings/r/cryptoKeys/k"
}

resource "google_discovery_engine_license_config" "trial" {
  location          = "global"
  license_config_id = "trial"
  license_count     = 15
  subscription_tier = "SUBSCRIPTION_TIER_NOTEBOOK_LM"
  subscription_term = "SUBSCRIPTION_TERM_ONE_YEAR"
  start_date {
    year  = 2099
    month = 1
    day   = 1
  }
  end_date {
    year  = 2100
    month = 1
    day   = 1
  }
}

resource "google_discovery_engine_user_store" "global" {
  location               = "global"
  default_license_config = google_discovery_engine_license_config.trial.name
}
