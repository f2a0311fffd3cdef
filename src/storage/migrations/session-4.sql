-- A session in format 4. Its bundles may be those of runtime/guest/linker.ts, which no earlier release can run.

-- Calls of tools that have ended. `seq` is that of the event `tool.invoked`, which has the input and the result. The rows
-- are narrow and few, so they are scanned, and a call pays for no index.
CREATE TABLE past_calls (
  seq INTEGER PRIMARY KEY, id TEXT NOT NULL, tool TEXT NOT NULL, extension TEXT, status TEXT NOT NULL, at INTEGER NOT NULL
);
-- Their logs, stacks and requests, for those that have any.
CREATE TABLE call_traces (seq INTEGER PRIMARY KEY, json TEXT NOT NULL);
-- The latest requests of durable calls that have not ended.
CREATE TABLE open_requests (call_id TEXT NOT NULL, n INTEGER NOT NULL, json TEXT NOT NULL, PRIMARY KEY (call_id, n)) WITHOUT ROWID;
