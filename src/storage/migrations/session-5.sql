ALTER TABLE turns ADD COLUMN progress TEXT;
ALTER TABLE turns ADD COLUMN usage TEXT;
ALTER TABLE cuts ADD COLUMN kept_from INTEGER;

CREATE TABLE turn_chunks (seq INTEGER PRIMARY KEY, turn_id TEXT NOT NULL, chunks TEXT NOT NULL);
CREATE TABLE client_tools (conversation TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE paused_calls (
  message INTEGER NOT NULL, part INTEGER NOT NULL, output TEXT NOT NULL, settled_after INTEGER NOT NULL, told INTEGER NOT NULL,
  PRIMARY KEY (message, part)
);
CREATE INDEX paused_calls_by_end ON paused_calls (settled_after);
CREATE TABLE refused (digest TEXT PRIMARY KEY) WITHOUT ROWID;

-- Up to format 4, ThinkHarness kept the client's tools and how far each turn had got. A new database has none of its tables.
CREATE TABLE IF NOT EXISTS cf_think_harness_store_sessions (id TEXT, state TEXT);
CREATE TABLE IF NOT EXISTS cf_think_harness_store_operations (session TEXT, id TEXT, status TEXT, input TEXT, meta TEXT);
CREATE TABLE IF NOT EXISTS cf_agents_stream_blocks (stream_id TEXT, block INTEGER, body TEXT);

INSERT INTO client_tools
SELECT id, state -> 'clientTools' FROM cf_think_harness_store_sessions WHERE json_array_length(state, '$.clientTools') > 0;

UPDATE turns SET held = CASE op.input ->> 'kind'
  WHEN 'regenerate' THEN json_object('askedId', op.input ->> 'messageId')
  ELSE json_object(
    'toolCallId', op.input ->> '$.answer.toolCallId',
    'result', CASE WHEN op.input ->> '$.answer.result.ok'
      THEN json_object('output', op.input -> '$.answer.result.output')
      ELSE json_object('error', ifnull(op.input ->> '$.answer.result.errorText', '')) END,
    'goesOn', op.input -> 'autoContinue')
  END
FROM cf_think_harness_store_operations op
WHERE turns.status = 'open' AND op.id = turns.id AND op.status = 'queued' AND op.input ->> 'kind' IN ('regenerate', 'answer');

UPDATE turns SET progress = json_object(
  'askedId', ifnull(op.meta ->> 'parentId', ''),
  'answerId', ifnull(op.meta ->> 'messageId', ''),
  'steps', op.meta ->> 'steps',
  'interruptions', 0,
  'isAnswered', json(iif(op.status = 'running' AND op.meta ->> 'pendingModel', 'false', 'true')),
  'started', json((
    SELECT json_group_array(call.key) FROM cf_think_harness_store_sessions s, json_each(s.state, '$.toolCalls') call
    WHERE s.id = op.session AND call.value ->> 'operationId' = op.id)))
FROM cf_think_harness_store_operations op
WHERE turns.status = 'open' AND op.id = turns.id AND op.status IN ('running', 'done');

INSERT INTO turn_chunks (turn_id, chunks)
SELECT op.id, segment.value
FROM cf_think_harness_store_operations op, cf_agents_stream_blocks b, json_each('[' || b.body || ']') segment
WHERE op.status = 'running' AND b.stream_id = op.meta ->> 'streamId'
ORDER BY b.block, segment.key;

DROP TABLE cf_think_harness_store_sessions;
DROP TABLE cf_think_harness_store_operations;
DROP TABLE IF EXISTS cf_think_harness_store_log;
DROP TABLE cf_agents_stream_blocks;
DROP TABLE IF EXISTS cf_agents_streams;
