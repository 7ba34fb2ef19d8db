// What probes have read of each table, so that a closed period is read once. It can always be read again.
export default `
create table table_profiles (
  urn text collate "C" primary key,
  saved_at timestamptz not null default now(),
  body json not null
);
`;
