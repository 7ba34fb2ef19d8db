export default `
alter table notices add column diagnosis jsonb;
`;
