{{ config(materialized='view') }}

select trip_id, trip_date, bike_type, distance_m, duration_s
from {{ source('raw', 'trips') }}
where duration_s > 0
