-- The directory in format 2.

-- What became of each change to the library, until the session that asked for it has logged that. Null if nothing did.
CREATE TABLE receipts (id TEXT PRIMARY KEY, result TEXT) WITHOUT ROWID;
