# A recipe with no sink sends to DATAHUB_GMS_URL.
source:
  type: postgres
  config:
    host_port: ${PGHOST}:${PGPORT}
    username: ${PGUSER}
    password: ${PGPASSWORD}
    database: bikes
