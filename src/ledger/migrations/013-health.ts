export default `
-- How each channel's latest attempt ended. The problem is null if the message was taken.
create table channel_attempts (channel text primary key, problem text, at timestamptz not null);

-- Counting memories by status sets apart those whose documents are unpublished or deleted.
create index on memory_search (urn) where withheld;
`;
