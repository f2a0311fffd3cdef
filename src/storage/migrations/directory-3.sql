-- The account in format 3.

-- The account's own chain, laid out as a session's is.
CREATE TABLE audit (
  seq INTEGER PRIMARY KEY, at INTEGER NOT NULL, type TEXT NOT NULL, role TEXT NOT NULL, subject TEXT NOT NULL,
  prev TEXT, hash TEXT NOT NULL, data TEXT NOT NULL, payload TEXT
);

-- Every chain's events without their payloads, in the order of their arrival. `session` is "_account" for the account's
-- own, and `about` is the session that an event is in or about.
CREATE TABLE feed (
  position INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT NOT NULL, about TEXT, extension TEXT, seq INTEGER NOT NULL,
  at INTEGER NOT NULL, type TEXT NOT NULL, role TEXT NOT NULL, subject TEXT NOT NULL, prev TEXT, hash TEXT NOT NULL, data TEXT NOT NULL
);
CREATE INDEX feed_by_session ON feed (session);
CREATE INDEX feed_by_type ON feed (type);
CREATE INDEX feed_by_time ON feed (at);
-- A deleted session's events, up to `position`, leave the feed at `due`.
CREATE TABLE deleted (position INTEGER PRIMARY KEY, session TEXT NOT NULL, due INTEGER NOT NULL);

-- `json` is what can be shown, and `sealed` its secrets and its webhook. `id` is new each time that a name is used.
CREATE TABLE templates (
  name TEXT PRIMARY KEY, id TEXT NOT NULL, version INTEGER NOT NULL, quotas TEXT, payload_days REAL, json TEXT NOT NULL, sealed TEXT NOT NULL
);
-- `target` and `previous` are lists of extensions. `settled` is the last such list whose rollout was completed.
CREATE TABLE rollouts (
  template TEXT PRIMARY KEY, status TEXT NOT NULL, is_rollback INTEGER NOT NULL, target TEXT NOT NULL, previous TEXT, settled TEXT NOT NULL
) WITHOUT ROWID;

ALTER TABLE sessions ADD COLUMN template TEXT;
ALTER TABLE sessions ADD COLUMN labels TEXT NOT NULL DEFAULT '{}';
ALTER TABLE sessions ADD COLUMN created_by TEXT;
ALTER TABLE sessions ADD COLUMN has_data INTEGER NOT NULL DEFAULT 1;
CREATE INDEX sessions_waiting ON sessions (name) WHERE pending > 0;

-- `installed` is its template's extensions as a list: "?" after a try that did not end well, and null if they are yet
-- to be installed. While `owed` is above 0 it has to be visited, though not before `retry_at`.
ALTER TABLE sessions ADD COLUMN installed TEXT DEFAULT '[]';
ALTER TABLE sessions ADD COLUMN problem TEXT;
ALTER TABLE sessions ADD COLUMN owed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN retry_at INTEGER NOT NULL DEFAULT 0;
CREATE INDEX sessions_by_template ON sessions (template, installed) WHERE template IS NOT NULL;
CREATE INDEX sessions_owed ON sessions (retry_at) WHERE owed > 0;

-- Its last report. While more is to come, `complete_at` says how far the feed has its events. Those of an earlier format
-- have all of theirs to report.
ALTER TABLE sessions ADD COLUMN seq INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN hash TEXT;
ALTER TABLE sessions ADD COLUMN last_at INTEGER;
ALTER TABLE sessions ADD COLUMN reported_at INTEGER;
ALTER TABLE sessions ADD COLUMN complete_at INTEGER;
ALTER TABLE sessions ADD COLUMN storage_bytes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN incarnation TEXT;
ALTER TABLE sessions ADD COLUMN suspended TEXT;
UPDATE sessions SET complete_at = 0;
CREATE INDEX sessions_behind ON sessions (complete_at) WHERE complete_at IS NOT NULL;

CREATE TABLE usage (
  day TEXT NOT NULL, session TEXT NOT NULL, incarnation TEXT NOT NULL, calls INTEGER NOT NULL, cpuMs INTEGER NOT NULL,
  requests INTEGER NOT NULL, modelTokens INTEGER NOT NULL, denials INTEGER NOT NULL, failures INTEGER NOT NULL,
  storageBytes INTEGER NOT NULL, PRIMARY KEY (day, session, incarnation)
) WITHOUT ROWID;
-- Prometheus's counters, which only ever grow.
CREATE TABLE totals (name TEXT NOT NULL, label TEXT NOT NULL, value INTEGER NOT NULL, PRIMARY KEY (name, label)) WITHOUT ROWID;

CREATE TABLE tokens (id TEXT PRIMARY KEY, json TEXT NOT NULL, expires_at INTEGER NOT NULL, revoked INTEGER NOT NULL) WITHOUT ROWID;
