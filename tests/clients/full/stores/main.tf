terraform {
  required_providers {
    google = { source = "registry.terraform.io/hashicorp/google" }
  }
}

variable "id" {}
variable "uses" {}

resource "google_discovery_engine_data_store" "this" {
  location                     = "global"
  data_store_id                = var.id
  display_name                 = var.id
  industry_vertical            = "GENERIC"
  content_config               = "NO_CONTENT"
  solution_types               = [for use in var.uses : "SOLUTION_TYPE_${use}"]
  skip_default_schema_creation = true
}

resource "google_discovery_engine_schema" "this" {
  location      = "global"
  data_store_id = google_discovery_engine_data_store.this.data_store_id
  schema_id     = "own"
  json_schema   = jsonencode({ type = "object", properties = { title = { type = "string" } } })
}

output "id" {
  value = google_discovery_engine_data_store.this.data_store_id
}
