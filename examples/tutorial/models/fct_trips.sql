select
    trip_id,
    trip_date,
    bike_type,
    distance_m / 1000.0 as distance,
    duration_s / 60.0 as minutes
from {{ ref('stg_trips') }}
