-- A session in format 7.

-- With no `form`, `sealed` is the value of a header's secret. `issued` has the tokens that were made of it, sealed too.
ALTER TABLE secrets ADD COLUMN form TEXT;
ALTER TABLE secrets ADD COLUMN issued BLOB;
CREATE TABLE consents (id TEXT PRIMARY KEY, secret TEXT NOT NULL, sealed BLOB NOT NULL, expires_at INTEGER NOT NULL);

CREATE TABLE triggers (name TEXT PRIMARY KEY, sealed BLOB NOT NULL);
ALTER TABLE fibers ADD COLUMN trigger_name TEXT;
CREATE INDEX fibers_by_trigger ON fibers (trigger_name) WHERE trigger_name IS NOT NULL;
CREATE INDEX fibers_by_status_and_trigger ON fibers (status, trigger_name);
-- By these a repeated delivery is known, also once its fiber has been dropped.
CREATE TABLE delivery_keys (key TEXT PRIMARY KEY, fiber_id TEXT NOT NULL, expires_at INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX delivery_keys_by_expiry ON delivery_keys (expires_at);

CREATE TABLE apis (name TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE api_tools (
  name TEXT PRIMARY KEY, api TEXT NOT NULL, method TEXT NOT NULL, digest TEXT NOT NULL, summary TEXT NOT NULL, json TEXT NOT NULL
);
CREATE INDEX api_tools_by_api ON api_tools (api, name, method, digest, summary);
