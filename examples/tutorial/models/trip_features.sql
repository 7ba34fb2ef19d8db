select
    trip_id,
    trip_date,
    distance,
    case when bike_type = 'electric' then 1 else 0 end as is_electric,
    minutes
from {{ ref('fct_trips') }}
