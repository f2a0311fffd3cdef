-- The directory in format 1. Released: never edit it.

CREATE TABLE sessions (name TEXT PRIMARY KEY, created_at INTEGER NOT NULL, pending INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE chunks (id TEXT NOT NULL, n INTEGER NOT NULL, bytes BLOB NOT NULL, PRIMARY KEY (id, n));

CREATE TABLE entries (name TEXT NOT NULL, version INTEGER NOT NULL, entry TEXT, source TEXT, PRIMARY KEY (name, version));
CREATE VIRTUAL TABLE entry_words USING fts5(words, name UNINDEXED, tokenize = 'porter unicode61 remove_diacritics 2');
CREATE TABLE publishers (name TEXT PRIMARY KEY, keys TEXT NOT NULL);
