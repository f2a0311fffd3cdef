-- A session in format 3.

ALTER TABLE policy ADD COLUMN version INTEGER NOT NULL DEFAULT 1;

-- `request` is the method and URL, with no query, that a remembered fetch is for. `approved_by` is a list of actors.
CREATE TABLE remembered_3 (
  seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, call TEXT NOT NULL, digest TEXT NOT NULL, extension TEXT,
  request TEXT, condition TEXT, approved_by TEXT NOT NULL, at INTEGER
);
INSERT INTO remembered_3 (id, call, digest, extension, approved_by)
  SELECT 'rem_' || lower(hex(randomblob(12))), call, digest, extension, '[]' FROM remembered;
DROP TABLE remembered;
ALTER TABLE remembered_3 RENAME TO remembered;
CREATE INDEX remembered_by_call ON remembered (call, digest);

-- The randomness of each durable call derives from this and the call's id. No sandbox is given it.
ALTER TABLE session ADD COLUMN seed TEXT;
UPDATE session SET seed = lower(hex(randomblob(32)));

-- An execution's calls form a tree. `parent` is the `seq` of the durable call that made one, or 0, and `n` its number there.
ALTER TABLE calls ADD COLUMN parent INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN n INTEGER;
ALTER TABLE calls ADD COLUMN approvers INTEGER;
ALTER TABLE calls ADD COLUMN wake_at INTEGER;
ALTER TABLE calls ADD COLUMN started TEXT;
ALTER TABLE calls ADD COLUMN drawn TEXT;
CREATE INDEX calls_by_parent ON calls (execution_id, parent, seq);
CREATE INDEX calls_by_wake ON calls (execution_id, parent, wake_at) WHERE wake_at IS NOT NULL;

CREATE TABLE deliveries_3 (
  execution_id TEXT NOT NULL, parent INTEGER NOT NULL, n INTEGER NOT NULL, seq INTEGER NOT NULL, at INTEGER NOT NULL,
  elapsed INTEGER NOT NULL, PRIMARY KEY (execution_id, parent, n)
) WITHOUT ROWID;
INSERT INTO deliveries_3 SELECT execution_id, 0, n, seq, at, elapsed FROM deliveries;
DROP TABLE deliveries;
ALTER TABLE deliveries_3 RENAME TO deliveries;

-- A `durable` execution has called a durable tool or slept. It goes on by itself: at `wake_at`, and after a crash.
ALTER TABLE executions ADD COLUMN durable INTEGER NOT NULL DEFAULT 0;
ALTER TABLE executions ADD COLUMN wake_at INTEGER;
CREATE INDEX executions_by_wake ON executions (wake_at) WHERE wake_at IS NOT NULL;

-- Of a preview, only what lets its effects through: their fingerprints, and who has approved it.
CREATE TABLE previews (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, execution_id TEXT NOT NULL, approved_by TEXT NOT NULL);
CREATE INDEX previews_by_execution ON previews (execution_id);
CREATE TABLE previewed (preview_id TEXT NOT NULL, fingerprint TEXT NOT NULL, approvers INTEGER NOT NULL);
CREATE INDEX previewed_by_fingerprint ON previewed (preview_id, fingerprint);
