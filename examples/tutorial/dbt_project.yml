name: bikes
profile: bikes
models:
  bikes:
    +materialized: table
    +meta: { owner: data-eng }
