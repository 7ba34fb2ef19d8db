# A recipe with no sink sends to DATAHUB_GMS_URL.
source:
  type: mlflow
  config:
    tracking_uri: ${MLFLOW_TRACKING_URI}
