-- A session in format 2.

-- `incarnation` is new each time that a session of this name is made. Retention counts ages from `trusted_at`, a reading
-- of the clock that a later one, `seen_at`, has borne out.
CREATE TABLE session (incarnation TEXT NOT NULL, seen_at INTEGER NOT NULL, trusted_at INTEGER NOT NULL);
INSERT INTO session VALUES (lower(hex(randomblob(8))), 0, 0);

-- Calls and effects that have begun and have no outcome yet, each with the event that a crash would leave owing.
CREATE TABLE intents (seq INTEGER PRIMARY KEY, call_id TEXT NOT NULL, event TEXT NOT NULL);
CREATE TABLE library_changes (id TEXT PRIMARY KEY, event TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE deliveries (
  execution_id TEXT NOT NULL, n INTEGER NOT NULL, seq INTEGER NOT NULL, at INTEGER NOT NULL, elapsed INTEGER NOT NULL,
  PRIMARY KEY (execution_id, n)
) WITHOUT ROWID;

ALTER TABLE executions ADD COLUMN resumable INTEGER NOT NULL DEFAULT 0;
UPDATE executions SET resumable = 1 WHERE ended IS NULL AND id IN (SELECT execution_id FROM fibers);

-- Format 1 kept what a call had done in the audit log alone. An extension's call had no effect unless that shows one.
ALTER TABLE calls ADD COLUMN impact TEXT NOT NULL DEFAULT 'none';
UPDATE calls SET impact = CASE
  WHEN status = 'running' OR instr(notes, '"code":"outcome_unknown"') THEN 'unknown'
  WHEN instr(notes, '"code":"limit_exceeded"') OR instr(notes, '"code":"unavailable"') THEN 'partial'
  ELSE 'some' END
WHERE status IN ('running', 'done', 'failed') AND execution_id IN (SELECT id FROM executions WHERE resumable)
  AND call NOT LIKE 'codemode.%' AND (call NOT LIKE 'state.%' OR status = 'done')
  AND (status = 'done' OR substr(call, 7) NOT IN (SELECT name FROM tools) OR EXISTS (
    SELECT 1 FROM audit WHERE type = 'capability.used'
      AND instr((data ->> 'callId') || '.', calls.execution_id || '.' || calls.seq || '.') = 1
      AND data ->> 'changed' IS NOT 0 AND data ->> 'capability' != 'transcript'
      AND NOT (data ->> 'capability' = 'kv' AND data ->> 'method' IN ('get', 'list', 'entries'))
  ));

-- The column `extension` is not hashed, so it is no longer read. Dropping it would rewrite the whole log.
DROP INDEX audit_by_extension;
CREATE INDEX audit_by_extension ON audit (iif(data LIKE '@%', '@', data ->> 'extension'))
  WHERE iif(data LIKE '@%', '@', data ->> 'extension') IS NOT NULL;

-- A content with `parts` has no bytes of its own: it is those contents, one after another.
ALTER TABLE contents ADD COLUMN parts TEXT;

-- `saved_by` is a token's id, or 'admin'.
ALTER TABLE snippets ADD COLUMN saved_by TEXT;
CREATE TABLE fiber_snippets (fiber_id TEXT NOT NULL, name TEXT NOT NULL, code TEXT NOT NULL, PRIMARY KEY (fiber_id, name));
INSERT INTO fiber_snippets SELECT id, name, code FROM fibers, snippets
  WHERE status IN ('pending', 'scheduled', 'running') AND (json LIKE '@%' OR instr(json, 'codemode'));

-- For retention. What ended at a time that was not recorded counts as having ended now.
ALTER TABLE approvals ADD COLUMN ended_at INTEGER;
UPDATE approvals SET ended_at = unixepoch() * 1000 WHERE status != 'pending';
CREATE INDEX approvals_by_end ON approvals (ended_at) WHERE ended_at IS NOT NULL;
ALTER TABLE fibers ADD COLUMN ended_at INTEGER;
UPDATE fibers SET ended_at = unixepoch() * 1000 WHERE status IN ('completed', 'failed', 'cancelled');
CREATE INDEX fibers_by_end ON fibers (ended_at) WHERE ended_at IS NOT NULL;
ALTER TABLE turns ADD COLUMN ended_at INTEGER;
UPDATE turns SET ended_at = unixepoch() * 1000 WHERE status != 'open';
CREATE INDEX turns_by_end ON turns (ended_at) WHERE ended_at IS NOT NULL;
ALTER TABLE tokens ADD COLUMN ended_at INTEGER;
UPDATE tokens SET ended_at = unixepoch() * 1000 WHERE revoked;
CREATE INDEX tokens_by_end ON tokens (ended_at) WHERE ended_at IS NOT NULL;
CREATE INDEX tokens_by_expiry ON tokens (expires_at) WHERE ended_at IS NULL;
DROP INDEX executions_by_end;
ALTER TABLE executions DROP COLUMN ended;
CREATE INDEX executions_by_end ON executions (ended_at) WHERE ended_at IS NOT NULL;
