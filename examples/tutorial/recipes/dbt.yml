# A recipe with no sink sends to DATAHUB_GMS_URL.
source:
  type: dbt
  config:
    manifest_path: target/manifest.json
    catalog_path: target/catalog.json
    target_platform: postgres
    convert_urns_to_lowercase: true
