export default `
create table metric_points (
  id bigint generated always as identity,
  model text collate "C",
  metric text collate "C",
  at float8,
  value float8,
  as_of text,
  event text,
  judged boolean not null default false,
  received_at timestamptz not null default now(),
  primary key (model, metric, at, value)
);
create unique index on metric_points (model, metric, event) where event is not null;
create index on metric_points (model, id) where not judged;

create table alerts (
  model text collate "C",
  event text collate "C",
  metric text not null,
  at float8 not null,
  value float8,
  fired boolean not null,
  resolved_at float8,
  case_id text,
  received_at timestamptz not null default now(),
  primary key (model, event)
);

create table metric_states (model text collate "C" primary key, revision int not null default 1, body json not null);

create table cases (
  id text collate "C" primary key,
  revision int not null default 1,
  concerns text[] not null,
  at timestamptz not null,
  status text,
  verdict text,
  report text,
  changed_at timestamptz not null default now(),
  listed json,
  body json not null
);
create index on cases (at desc, id);
create index on cases using gin (concerns);
create index on cases (report);

create table guards (
  urn text collate "C" primary key,
  revision int not null default 1,
  state text not null,
  body json not null
) with (fillfactor = 70);
`;
