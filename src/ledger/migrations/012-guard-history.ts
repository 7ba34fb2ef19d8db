export default `
-- The tables that an investigation blames, or blamed in an earlier verdict, and the model versions that it examined.
alter table cases add mentions text[] not null default '{}';
update cases set mentions = array(
  select incident ->> 'tableUrn' from json_array_elements(body #> '{outcome,incidents}') incident
  union select incident ->> 'tableUrn' from json_array_elements(body -> 'earlierIncidents') incident
) where status is not null;
create index on cases using gin (mentions);

create table guard_runs (
  urn text collate "C" not null,
  at bigint not null,
  body json not null,
  primary key (urn, at)
);
insert into guard_runs select urn, (body #>> '{lastRun,at}')::numeric, body -> 'lastRun' from guards
  where state <> 'removed' and json_typeof(body -> 'lastRun') = 'object';

create table guard_incidents (
  urn text collate "C" not null,
  number int not null,
  resolved_at bigint,
  body json not null,
  primary key (urn, number)
);
insert into guard_incidents
  select urn, (body #>> '{incident,number}')::int, (body #>> '{incident,resolvedAt}')::numeric, body -> 'incident'
  from guards where json_typeof(body -> 'incident') = 'object';
`;
