datahub:
  server: ${DATAHUB_GMS_URL}
warehouses:
  - platform: postgres
    # This is a URL, so percent-encode a password that has characters such as / or #.
    url: postgres://${PGUSER}:${PGPASSWORD}@${PGHOST}:${PGPORT}/bikes
