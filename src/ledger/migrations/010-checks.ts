// A memory's check is in its body. These tables hold only how it has run, and can be lost without harm.
export default `
create table memory_checks (
  memory text collate "C" primary key references memories on delete cascade,
  check_id text not null,
  query_id text not null,
  tables text[] not null,
  due_at float8,
  requests int not null default 0,
  ran_at float8,
  outcome text,
  outcome_since float8,
  why text,
  causes text[] not null default '{}'
);
create index on memory_checks (due_at);
create index on memory_checks (ran_at);
create index on memory_checks (query_id);

create table check_quotas (connection text primary key, since timestamptz not null, used int not null);
`;
