-- The account in format 4.

-- Where a session went. A row in `sessions` of the same name stands above it. `position` is that of its row in `deleted`.
CREATE TABLE moved (
  name TEXT PRIMARY KEY, url TEXT NOT NULL, incarnation TEXT, seq INTEGER NOT NULL, hash TEXT, position INTEGER NOT NULL
) WITHOUT ROWID;
ALTER TABLE sessions ADD COLUMN is_moving INTEGER NOT NULL DEFAULT 0;
