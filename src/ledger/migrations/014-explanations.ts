export default `
-- The latest explanation of each diagnosis. "question" is a digest of the model's name and the evidence that it was sent.
create table explanations (
  case_id text collate "C" primary key references cases on delete cascade,
  question text not null,
  body json not null,
  saved_at timestamptz not null default now()
);
`;
