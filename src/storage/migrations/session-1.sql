-- A session in format 1. Released: never edit it.

CREATE TABLE chunks (id TEXT NOT NULL, n INTEGER NOT NULL, bytes BLOB NOT NULL, PRIMARY KEY (id, n));

CREATE TABLE audit (
  seq INTEGER PRIMARY KEY, at INTEGER NOT NULL, type TEXT NOT NULL, role TEXT NOT NULL, subject TEXT NOT NULL,
  extension TEXT, prev TEXT, hash TEXT NOT NULL, data TEXT NOT NULL, payload TEXT
);
CREATE INDEX audit_by_type ON audit (type);
CREATE INDEX audit_by_extension ON audit (extension) WHERE extension IS NOT NULL;

CREATE TABLE tokens (
  id TEXT PRIMARY KEY, role TEXT NOT NULL, subject TEXT NOT NULL, expires_at INTEGER NOT NULL, revoked INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE policy (id INTEGER PRIMARY KEY CHECK (id = 1), json TEXT NOT NULL);
CREATE TABLE remembered (call TEXT NOT NULL, digest TEXT NOT NULL, extension TEXT, PRIMARY KEY (call, digest)) WITHOUT ROWID;

CREATE TABLE secrets (name TEXT PRIMARY KEY, hosts TEXT NOT NULL, sealed BLOB NOT NULL, updated_at INTEGER NOT NULL);

CREATE TABLE kv (owner TEXT NOT NULL, key TEXT NOT NULL, size INTEGER NOT NULL, json TEXT NOT NULL, PRIMARY KEY (owner, key));
CREATE TABLE kv_usage (owner TEXT PRIMARY KEY, bytes INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE files (
  path TEXT PRIMARY KEY, parent TEXT NOT NULL, size INTEGER NOT NULL, modified INTEGER NOT NULL, content TEXT
) WITHOUT ROWID;
CREATE INDEX files_by_parent ON files (parent);
CREATE TABLE contents (id TEXT PRIMARY KEY, refs INTEGER NOT NULL, in_bucket INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE workspace_usage (entries INTEGER NOT NULL, bytes INTEGER NOT NULL);
INSERT INTO workspace_usage VALUES (0, 0);

CREATE TABLE approvals (
  seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, status TEXT NOT NULL, expires_at INTEGER NOT NULL,
  token_id TEXT, extension TEXT, execution_id TEXT, request TEXT NOT NULL, decision TEXT
);
CREATE INDEX approvals_by_status ON approvals (status, expires_at);

CREATE TABLE extensions (name TEXT PRIMARY KEY, live INTEGER, latest INTEGER NOT NULL, since INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE builds (
  extension TEXT NOT NULL, digest TEXT NOT NULL, capabilities TEXT NOT NULL,
  tools TEXT NOT NULL, files TEXT NOT NULL, program TEXT NOT NULL, lock TEXT NOT NULL, bundle TEXT, PRIMARY KEY (extension, digest)
);
CREATE TABLE versions (
  extension TEXT NOT NULL, version INTEGER NOT NULL, digest TEXT NOT NULL, record TEXT NOT NULL, suspended TEXT,
  PRIMARY KEY (extension, version)
);
CREATE TABLE tools (name TEXT PRIMARY KEY, extension TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX tools_by_extension ON tools (extension);

CREATE TABLE idempotency (scope TEXT PRIMARY KEY, request TEXT NOT NULL, expires_at INTEGER NOT NULL, answer TEXT);
CREATE INDEX idempotency_by_expiry ON idempotency (expires_at);

CREATE TABLE listing (id INTEGER PRIMARY KEY CHECK (id = 1), pending INTEGER NOT NULL);

CREATE TABLE executions (
  seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, status TEXT NOT NULL, token_id TEXT, caller TEXT NOT NULL,
  started_at INTEGER NOT NULL, ended INTEGER, ended_at INTEGER, code TEXT, outcome TEXT, replay TEXT
);
CREATE INDEX executions_by_status ON executions (status);
CREATE INDEX executions_by_end ON executions (ended) WHERE ended IS NOT NULL;

CREATE TABLE calls (
  execution_id TEXT NOT NULL, seq INTEGER NOT NULL, call TEXT NOT NULL, fingerprint TEXT NOT NULL, status TEXT NOT NULL,
  digest TEXT, line INTEGER, size INTEGER NOT NULL, args TEXT NOT NULL, result TEXT, notes TEXT, UNIQUE (execution_id, seq)
);
CREATE INDEX running_calls ON calls (status) WHERE status = 'running';

CREATE TABLE undo (
  execution_id TEXT NOT NULL, path TEXT NOT NULL, before TEXT, after TEXT, mixed INTEGER NOT NULL, PRIMARY KEY (execution_id, path)
) WITHOUT ROWID;

CREATE TABLE snippets (name TEXT PRIMARY KEY, description TEXT NOT NULL, code TEXT NOT NULL, savedAt TEXT NOT NULL);

CREATE TABLE pages (execution_id TEXT PRIMARY KEY, handle TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE webhook (id INTEGER PRIMARY KEY CHECK (id = 1), sealed BLOB NOT NULL);
CREATE TABLE outbox (id TEXT PRIMARY KEY, body TEXT NOT NULL, tries INTEGER NOT NULL, due INTEGER NOT NULL);
CREATE INDEX outbox_by_due ON outbox (due);

CREATE TABLE drafts (seq INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, json TEXT NOT NULL);

CREATE TABLE bundles (key TEXT PRIMARY KEY, json TEXT NOT NULL);

CREATE TABLE fibers (
  seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, key TEXT NOT NULL UNIQUE, status TEXT NOT NULL, due INTEGER,
  token_id TEXT, execution_id TEXT, json TEXT NOT NULL
);
CREATE INDEX fibers_by_status ON fibers (status, due);
CREATE INDEX fibers_by_execution ON fibers (execution_id) WHERE execution_id IS NOT NULL;

CREATE TABLE agents (
  seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, parent TEXT, depth INTEGER NOT NULL, task TEXT NOT NULL,
  tools TEXT NOT NULL, started_at INTEGER NOT NULL, cancelled INTEGER NOT NULL
);

CREATE TABLE mcp_servers (name TEXT PRIMARY KEY, sealed BLOB NOT NULL, listed_at INTEGER NOT NULL);
CREATE TABLE mcp_tools (name TEXT PRIMARY KEY, server TEXT NOT NULL, digest TEXT NOT NULL, json TEXT NOT NULL);

CREATE TABLE overflow (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, text TEXT NOT NULL);

CREATE TABLE messages (
  seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, conversation TEXT NOT NULL, parent INTEGER, run INTEGER NOT NULL,
  role TEXT NOT NULL, created_at INTEGER NOT NULL, size INTEGER NOT NULL, media INTEGER NOT NULL, record INTEGER,
  parts TEXT NOT NULL
);
CREATE INDEX messages_by_parent ON messages (parent);
CREATE INDEX messages_with_media ON messages (seq, media) WHERE media > 0;
CREATE VIRTUAL TABLE message_words USING fts5(text, content = '', contentless_delete = 1, tokenize = 'porter unicode61 remove_diacritics 2');
CREATE TABLE leaves (conversation TEXT PRIMARY KEY, seq INTEGER) WITHOUT ROWID;

CREATE TABLE cuts (seq INTEGER PRIMARY KEY, compacted INTEGER NOT NULL, summary TEXT NOT NULL);

CREATE TABLE blocks (label TEXT PRIMARY KEY, settings TEXT NOT NULL, content TEXT NOT NULL);
CREATE VIRTUAL TABLE passages USING fts5(words, label UNINDEXED, text UNINDEXED, tokenize = 'porter unicode61 remove_diacritics 2');
CREATE TABLE context_generation (n INTEGER NOT NULL);
INSERT INTO context_generation VALUES (0);

CREATE TABLE snapshots (digest TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE turn_records (seq INTEGER PRIMARY KEY, json TEXT NOT NULL);

CREATE TABLE turns (
  seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, conversation TEXT NOT NULL, caller TEXT NOT NULL,
  status TEXT NOT NULL, message_id TEXT, error TEXT, held TEXT
);
CREATE INDEX turns_by_conversation ON turns (conversation);
CREATE INDEX open_turns ON turns (conversation) WHERE status = 'open';

CREATE TABLE waits (
  seq INTEGER PRIMARY KEY, conversation TEXT NOT NULL, message_id TEXT NOT NULL, tool_call_id TEXT NOT NULL,
  target TEXT NOT NULL, caller TEXT NOT NULL, told INTEGER NOT NULL
);
