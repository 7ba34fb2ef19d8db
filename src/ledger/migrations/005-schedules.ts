// The new columns of `cases` and `guards` are null in a row that has not been saved since this migration.
export default `
alter table due_work add again_at timestamptz;
alter table cases add alarms json, add report_stands boolean;
alter table guards add ran_at float8, add next_run_at float8, add backoff_since float8;

-- Delayed work used to wait under a second handler or a second key. It now waits under its own.
with waiting as (
  delete from due_work where handler = 'retry-diagnoses' or (handler = 'send-notifications' and key like 'wake %')
  returning handler = 'retry-diagnoses' as is_diagnosis, key, origin, due_at
)
insert into due_work as due (handler, key, origin, due_at)
select case when is_diagnosis then 'diagnose' else 'send-notifications' end,
  case when is_diagnosis then key else substr(key, 6) end, origin, due_at
from waiting
on conflict (handler, key) do update set due_at = least(due.due_at, excluded.due_at);
delete from open_jobs where handler = 'retry-diagnoses';
delete from dead_letters where handler = 'retry-diagnoses' or (handler = 'send-notifications' and key like 'wake %');
`;
