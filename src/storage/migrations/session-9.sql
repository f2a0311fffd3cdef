-- A session in format 9.

-- While this has a row the session does not run: it is on its way to another installation, or from one.
CREATE TABLE move (id INTEGER PRIMARY KEY CHECK (id = 1), json TEXT NOT NULL);
-- The keys that sealed its values where it was before, sealed in turn.
ALTER TABLE session ADD COLUMN former_keys BLOB;
