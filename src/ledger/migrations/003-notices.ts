export default `
create table notices (
  cause text collate "C",
  subject text collate "C",
  body json not null,
  created_at timestamptz not null default now(),
  primary key (cause, subject)
);

create table deliveries (key text collate "C" primary key, sent_at timestamptz not null default now());
`;
