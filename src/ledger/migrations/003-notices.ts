export default `
create table notices (
  subject text collate "C",
  cause text collate "C",
  occurrence int,
  event text not null,
  entity text not null,
  reason text not null,
  owners jsonb not null,
  position bigint generated always as identity,
  created_at timestamptz not null default now(),
  primary key (subject, cause, occurrence)
);
create index on notices (cause, occurrence);

create table deliveries (
  lane text collate "C",
  cause text collate "C",
  occurrence int,
  staged_at timestamptz not null default clock_timestamp(),
  message text,
  closed_at timestamptz,
  primary key (lane, cause, occurrence)
);
create index on deliveries (lane, closed_at);
create index on deliveries (message);

create table channel_pauses (channel text primary key, until timestamptz not null);
`;
