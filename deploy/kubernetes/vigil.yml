# The values in ${ } come from the Secret named vigil. Change the addresses to your DataHub's services.
datahub:
  server: http://datahub-datahub-gms:8080
  token: ${DATAHUB_GMS_TOKEN}
  frontend_url: https://datahub.example.com
kafka:
  brokers: prerequisites-kafka:9092
# Replicas share their work through these two. Without Postgres each would keep a ledger of its own.
postgres:
  url: ${VIGIL_POSTGRES_URL}
redis:
  url: ${VIGIL_REDIS_URL}
http:
  host: 0.0.0.0
  token: ${VIGIL_HTTP_TOKEN}
