-- A session in format 8.

-- Its copy of its template, sealed. With a row that does not open, it has no effects until the account has answered.
CREATE TABLE template (id INTEGER PRIMARY KEY CHECK (id = 1), name TEXT, sealed TEXT NOT NULL);
-- The tokens that were made here of a template's secrets.
CREATE TABLE template_issued (name TEXT PRIMARY KEY, sealed BLOB NOT NULL);
ALTER TABLE outbox ADD COLUMN to_template INTEGER NOT NULL DEFAULT 0;

-- A token that is `lent` is the account's or an issuer's. Its row lets work end with it, as with any other.
ALTER TABLE tokens ADD COLUMN tools TEXT;
ALTER TABLE tokens ADD COLUMN lent INTEGER NOT NULL DEFAULT 0;

CREATE TABLE usage (day TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID;

-- The last audit event that the account has; whether that has been told to expect more; and the last whose payload retention has erased.
ALTER TABLE session ADD COLUMN reported INTEGER NOT NULL DEFAULT 0;
ALTER TABLE session ADD COLUMN reporting INTEGER NOT NULL DEFAULT 0;
ALTER TABLE session ADD COLUMN expired INTEGER NOT NULL DEFAULT 0;
ALTER TABLE overflow ADD COLUMN at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE messages ADD COLUMN erased INTEGER NOT NULL DEFAULT 0;
CREATE INDEX messages_to_erase ON messages (created_at) WHERE NOT erased;
ALTER TABLE fibers ADD COLUMN erased INTEGER NOT NULL DEFAULT 0;
