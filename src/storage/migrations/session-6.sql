-- A session in format 6.

-- What each thousand audit events come to. A row that is missing, or whose seal does not fit, is made again from the log.
CREATE TABLE audit_tallies (block INTEGER PRIMARY KEY, seal TEXT NOT NULL, json TEXT NOT NULL);

CREATE INDEX approvals_by_execution ON approvals (execution_id) WHERE execution_id IS NOT NULL;

ALTER TABLE executions ADD COLUMN fiber_id TEXT;
UPDATE executions SET fiber_id = started.data ->> 'fiberId'
FROM (SELECT data FROM audit WHERE type = 'fiber.started' AND json_valid(data) LIMIT -1) started
WHERE executions.id = started.data ->> 'executionId';
CREATE INDEX executions_by_fiber ON executions (fiber_id) WHERE fiber_id IS NOT NULL;

ALTER TABLE fibers ADD COLUMN tool TEXT;
ALTER TABLE fibers ADD COLUMN recurring INTEGER NOT NULL DEFAULT 0;
UPDATE fibers SET tool = created.data ->> 'tool', recurring = created.data ->> 'cron' IS NOT NULL
FROM (SELECT data FROM audit WHERE type = 'fiber.created' AND json_valid(data) LIMIT -1) created
WHERE fibers.id = created.data ->> 'fiberId';

ALTER TABLE turns ADD COLUMN asked_id TEXT;
UPDATE turns SET asked_id = ifnull(progress ->> 'askedId', (
  SELECT asked.id FROM messages answer JOIN messages asked ON asked.seq = answer.parent WHERE answer.id = turns.message_id));
