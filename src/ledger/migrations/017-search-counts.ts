export default `
-- Counts a word's holders that are not valid. No other index fits this condition, so the statistics from before a mass
-- expiry cannot lead the planner to read every withheld memory.
create index on memory_search using gin (words) with (gin_pending_list_limit = 256)
where listed_as(status, withheld) in ('SUSPECT', 'EXPIRED', 'UNPUBLISHED');
`;
