terraform {
  required_providers {
    google = { source = "registry.terraform.io/hashicorp/google" }
  }
}

provider "google" {
  project                          = "acme"
  access_token                     = "emulated"
  discovery_engine_custom_endpoint = "http://127.0.0.1:8085/v1/"
  model_armor_custom_endpoint      = "http://127.0.0.1:8085/v1/"
}
