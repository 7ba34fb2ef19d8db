-- Generates bike trips for the 90 days up to yesterday, with more of them on weekends.
select setseed(0.5);
create schema raw;

create table raw.trips as
select row_number() over (order by days_ago desc) as trip_id,
       current_date - days_ago as trip_date,
       (array['classic', 'electric'])[1 + floor(random() * 2)] as bike_type,
       (500 + random() * 7500)::int as distance_m,
       0 as duration_s
from generate_series(1, 90) as days_ago,
     generate_series(1, case when extract(isodow from current_date - days_ago) > 5 then 400 else 300 end);

update raw.trips set duration_s = distance_m / (case bike_type when 'electric' then 6.0 else 4.0 end) + random() * 120;
alter table raw.trips add primary key (trip_id);
