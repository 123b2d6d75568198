-- Mirrors migrations/postgres, whose comments explain the columns. Each `step` line is logged as the
-- migration reaches it.

-- step: quotas for schedules, destinations and flows
ALTER TABLE tenants ADD max_schedules INTEGER NOT NULL DEFAULT 10000000;
ALTER TABLE tenants ADD max_destinations INTEGER NOT NULL DEFAULT 1000000;
ALTER TABLE tenants ADD max_flows INTEGER NOT NULL DEFAULT 1000000;

-- step: taking keys and long filters out of the audit trail
-- Each entry keeps its ending, such as `: 12 jobs`.
UPDATE audit SET target = substr(target, 1, instr(target, 'key="') + 3) || '(hidden)…'
    || substr(target, length(rtrim(target, 'jobs 0123456789')))
WHERE action LIKE 'jobs.%' AND instr(target, 'key="') > 0;
UPDATE audit SET target = substr(target, 1, 500) || '…'
    || substr(target, length(rtrim(target, 'jobs 0123456789')))
WHERE action LIKE 'jobs.%' AND length(target) > 520;

-- step: adding the marks of applied settings
CREATE TABLE applied (
    setting_hash INTEGER NOT NULL,
    tenant_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    set_name TEXT NOT NULL,
    PRIMARY KEY (setting_hash)
) STRICT;
CREATE INDEX applied_by_tenant ON applied (tenant_id, name);


-- step: schedules by the million
ALTER TABLE schedules ADD last_job INTEGER;
ALTER TABLE schedules ADD skipped_runs INTEGER NOT NULL DEFAULT 0;
ALTER TABLE schedules ADD last_skipped_at INTEGER;
CREATE INDEX schedules_due_by_tenant ON schedules (tenant_id, next_at)
    WHERE next_at IS NOT NULL AND is_suspended = 0 AND is_damaged = 0;
CREATE INDEX schedules_parked ON schedules (tenant_id, name_hash) WHERE is_suspended = 1;
CREATE INDEX tenants_resumed ON tenants (id) WHERE resumed_at IS NOT NULL;
CREATE INDEX schedules_by_flow ON schedules (flow) WHERE flow IS NOT NULL;

-- step: flows that go when they are idle
CREATE TABLE transient_flows (
    flow INTEGER PRIMARY KEY,
    tenant_id INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    lapses_at INTEGER NOT NULL
) STRICT;
CREATE INDEX transient_flows_by_time ON transient_flows (lapses_at);
CREATE INDEX transient_flows_by_tenant ON transient_flows (tenant_id, lapses_at);

-- step: destinations and flows
DROP INDEX destinations_moving;
ALTER TABLE destinations DROP is_group;
ALTER TABLE destinations DROP moving_phase;
ALTER TABLE destinations DROP moved_up_to;
ALTER TABLE destinations ADD origin INTEGER;
ALTER TABLE destinations ADD is_pulled INTEGER NOT NULL DEFAULT 0;
CREATE INDEX destinations_by_flow ON destinations (flow) WHERE flow IS NOT NULL;
CREATE INDEX destinations_by_origin ON destinations (origin) WHERE origin IS NOT NULL;
CREATE TABLE members (
    member INTEGER NOT NULL,
    of_group INTEGER NOT NULL,
    tenant_id INTEGER NOT NULL,
    PRIMARY KEY (member, of_group)
) STRICT, WITHOUT ROWID;
CREATE INDEX members_by_group ON members (of_group);
DROP INDEX flows_in_review;
ALTER TABLE flows DROP review_from;
ALTER TABLE flows ADD edition INTEGER NOT NULL DEFAULT 1;
ALTER TABLE flows ADD released_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE key_paces RENAME lane TO flow;
UPDATE key_paces SET flow = ~flow;
ALTER TABLE job_counts ADD copies INTEGER NOT NULL DEFAULT 0;

-- step: reading sealed settings and requests

-- step: requests
ALTER TABLE requests RENAME origin TO target;
ALTER TABLE requests ADD parent INTEGER;
UPDATE requests SET parent = jobs.parent, target = coalesce(destination, target) FROM jobs
WHERE job_id = id AND (jobs.parent IS NOT NULL OR destination IS NOT NULL);
CREATE INDEX requests_by_parent ON requests (parent) WHERE parent IS NOT NULL;

-- step: the queue and the history
CREATE VIEW old_jobs AS SELECT *,
    CASE WHEN destination IS NOT NULL THEN (SELECT flow FROM requests WHERE job_id = id LIMIT 1)
        WHEN origin IS NULL OR is_adopted = 1 THEN NULL
        WHEN flow_key IS NULL THEN lane
        ELSE ~lane END AS own_flow,
    CASE WHEN destination IS NULL THEN coalesce(origin, lane) END AS own_origin,
    CASE WHEN flow_key IS NULL THEN 0
        ELSE coalesce((SELECT tag FROM tags WHERE job_id = id AND tag = flow_key LIMIT 1), 0) END AS own_key,
    coalesce((sequence / 1024000 - 1735689600000) * 4194304 + sequence % 1024000 * 4, id) AS id_sequence,
    id / 4194304 + 1735689600000 AS created_at
FROM jobs;

CREATE TABLE queue (
    id INTEGER PRIMARY KEY,
    tenant_id INTEGER NOT NULL,
    lane INTEGER NOT NULL,
    flow_key INTEGER NOT NULL,
    line_at INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    due_at INTEGER NOT NULL,
    run_at INTEGER NOT NULL,
    changed_at INTEGER NOT NULL,
    lease INTEGER,
    flow INTEGER,
    destination INTEGER,
    origin INTEGER,
    schedule INTEGER,
    key_hash INTEGER,
    parent INTEGER,
    created_by INTEGER,
    changed_by INTEGER,
    replayed_at INTEGER,
    revision INTEGER NOT NULL,
    claims INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    attempts_before_replay INTEGER NOT NULL,
    state INTEGER NOT NULL,
    sequel INTEGER NOT NULL,
    snoozes INTEGER NOT NULL,
    weight INTEGER NOT NULL,
    copies INTEGER,
    last_status INTEGER,
    key TEXT,
    last_error TEXT,
    CHECK (CASE WHEN lease IS NOT NULL THEN state <= 2 ELSE state = 4 OR state <= 5 AND sequel = 0 END)
) STRICT;
INSERT INTO queue
SELECT id, tenant_id,
    coalesce((own_flow | destination) & ~(own_flow & destination), own_flow, destination, own_origin), own_key,
    CASE WHEN phase = 0 AND due_at <= unixepoch() * 1000
        THEN max(min(run_at, due_at), 0) ELSE due_at END,
    id_sequence, due_at, run_at, created_at, CASE WHEN lease IS NOT NULL THEN id END, own_flow,
    destination, own_origin, schedule, key_hash, parent, created_by, changed_by, replayed_at, revision,
    claims, attempts, attempts_before_replay,
    CASE WHEN phase = 5 THEN 4 WHEN shelf = 2147483647 THEN 5 WHEN phase = 1 THEN 1
        WHEN stage IN (1, 2) THEN 2 WHEN shelf IS NOT NULL THEN 3 ELSE 0 END,
    cancelling, snoozes, weight, NULL, last_status, key, last_error
FROM old_jobs WHERE due_at IS NOT NULL;

CREATE TABLE history (
    id INTEGER PRIMARY KEY,
    tenant_id INTEGER NOT NULL,
    lane INTEGER NOT NULL,
    flow_key INTEGER NOT NULL,
    line_at INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    finished_at INTEGER NOT NULL,
    run_at INTEGER NOT NULL,
    changed_at INTEGER NOT NULL,
    flow INTEGER,
    destination INTEGER,
    origin INTEGER,
    schedule INTEGER,
    parent INTEGER,
    created_by INTEGER,
    changed_by INTEGER,
    replayed_at INTEGER,
    started_at INTEGER,
    lateness INTEGER,
    duration INTEGER,
    revision INTEGER NOT NULL,
    claims INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    attempts_before_replay INTEGER NOT NULL,
    state INTEGER NOT NULL,
    snoozes INTEGER NOT NULL,
    weight INTEGER NOT NULL,
    copies INTEGER,
    last_status INTEGER,
    dead_reason INTEGER,
    key TEXT,
    last_error TEXT,
    sent_to TEXT,
    response BLOB,
    CHECK (state >= 6 AND (state >= 8) = (dead_reason IS NOT NULL))
) STRICT;
INSERT INTO history
SELECT id, tenant_id,
    coalesce((own_flow | destination) & ~(own_flow & destination), own_flow, destination, own_origin), own_key,
    max(run_at, 0), id_sequence, finished_at, run_at, finished_at, own_flow, destination,
    own_origin, schedule, parent, created_by, changed_by, replayed_at, started_at, lateness, duration,
    revision, claims, attempts, attempts_before_replay,
    CASE WHEN phase = 2 THEN 6 WHEN phase = 4 THEN 7 WHEN stage = 0 THEN 9 ELSE 8 END,
    snoozes, weight, NULL, last_status, dead_reason, key, last_error, NULL, response
FROM old_jobs WHERE due_at IS NULL;

ALTER TABLE leases RENAME TO old_leases;
CREATE TABLE leases (
    id INTEGER PRIMARY KEY,
    lane INTEGER NOT NULL,
    tenant_id INTEGER NOT NULL,
    taken_at INTEGER NOT NULL,
    until INTEGER NOT NULL,
    jobs BLOB NOT NULL
) STRICT;
INSERT INTO leases
SELECT queue.id, queue.lane, queue.tenant_id, coalesce(taken_at, 0), coalesce(until, 0),
    unhex(printf('%016x%016x', queue.id, queue.flow_key))
FROM queue JOIN jobs ON jobs.id = queue.id LEFT JOIN old_leases ON old_leases.id = jobs.lease
WHERE queue.lease IS NOT NULL;
DROP VIEW old_jobs;
DROP TABLE jobs;
DROP TABLE old_leases;
DROP TABLE key_turns;

-- step: the indexes of the queue and the history
CREATE INDEX queue_due ON queue (due_at, lane, tenant_id) WHERE state <= 2;
CREATE INDEX queue_in_line ON queue (lane, flow_key, line_at, sequence) WHERE state <= 2;
CREATE INDEX queue_leading ON queue (lane, flow_key, run_at, sequence) WHERE state >= 1 AND state <= 2;
CREATE INDEX queue_far ON queue ((due_at / 134217728), tenant_id) WHERE state = 3;
CREATE INDEX queue_awaiting ON queue (due_at) WHERE state = 4;
CREATE INDEX queue_awaiting_in_line ON queue (lane, flow_key) WHERE state = 4;
CREATE INDEX queue_aside ON queue ((id + 0)) WHERE state = 5;
CREATE UNIQUE INDEX queue_holding_key ON queue (key_hash, tenant_id, key)
    WHERE key_hash IS NOT NULL AND sequel = 0;
CREATE INDEX queue_by_state ON queue (tenant_id, state);
CREATE INDEX queue_by_destination ON queue (destination, lane) WHERE destination IS NOT NULL;
CREATE INDEX queue_by_flow ON queue (flow) WHERE state >= 3 AND flow IS NOT NULL;
CREATE INDEX queue_copies ON queue (tenant_id, parent) WHERE parent IS NOT NULL AND destination IS NOT NULL;
CREATE INDEX history_by_state ON history (tenant_id, state);
CREATE INDEX history_by_age ON history (tenant_id, state, (coalesce(started_at, finished_at)));
CREATE INDEX history_dead ON history (finished_at) WHERE state = 8;
CREATE INDEX history_blocking ON history (lane) WHERE state = 9;
CREATE INDEX history_blocking_in_line ON history (lane, flow_key, finished_at) WHERE state = 9;
CREATE INDEX leases_by_lane ON leases (lane, taken_at);

-- step: the log of attempts
ALTER TABLE attempts ADD ending INTEGER NOT NULL DEFAULT 1;
ALTER TABLE attempts ADD flow INTEGER;
ALTER TABLE attempts ADD destination INTEGER;
ALTER TABLE attempts ADD origin INTEGER;
ALTER TABLE attempts ADD schedule INTEGER;
ALTER TABLE attempts ADD sent_to TEXT;
UPDATE attempts SET flow = job.flow, destination = job.destination, origin = job.origin,
    schedule = job.schedule,
    ending = CASE WHEN error = 'interrupted' THEN 4
        WHEN error IS NOT NULL OR status NOT BETWEEN 200 AND 299 THEN 1
        WHEN job.state = 4 AND job.claims = claim THEN 2 ELSE 0 END
FROM (SELECT id, flow, destination, origin, schedule, state, claims FROM queue
    UNION ALL SELECT id, flow, destination, origin, schedule, state, claims FROM history) AS job
WHERE job.id = job_id;
INSERT INTO attempts (job_id, claim, tenant_id, number, started_at, lateness, duration, status, response,
    ending, flow, destination, origin, schedule)
SELECT id, claims, tenant_id, attempts, started_at, lateness, duration, last_status, response,
    0, flow, destination, origin, schedule
FROM history WHERE finished_at - started_at > 60000 ON CONFLICT DO NOTHING;
UPDATE history SET started_at = NULL, lateness = NULL, duration = NULL, response = NULL
WHERE finished_at - started_at > 60000;
CREATE INDEX attempts_by_start ON attempts (tenant_id, started_at, job_id, claim);
CREATE INDEX attempts_awaiting ON attempts (tenant_id, started_at) WHERE ending = 2;

CREATE TABLE deaths (
    subject INTEGER NOT NULL,
    tenant_id INTEGER NOT NULL,
    quiet_until INTEGER NOT NULL,
    origin TEXT NOT NULL,
    count INTEGER NOT NULL,
    last_status INTEGER,
    last_error TEXT,
    PRIMARY KEY (subject)
) STRICT;
CREATE INDEX deaths_by_quiet ON deaths (quiet_until);

-- step: the figures of destinations
CREATE TABLE destination_counts (
    destination INTEGER NOT NULL,
    part INTEGER NOT NULL,
    tenant_id INTEGER NOT NULL,
    scheduled INTEGER NOT NULL,
    awaiting INTEGER NOT NULL,
    retrying INTEGER NOT NULL,
    delivered INTEGER NOT NULL,
    dead INTEGER NOT NULL,
    cancelled INTEGER NOT NULL,
    copies INTEGER NOT NULL,
    PRIMARY KEY (destination, part)
) STRICT, WITHOUT ROWID;
INSERT INTO destination_counts
SELECT destination, 0, tenant_id,
    count(*) FILTER (WHERE state <= 5 AND state <> 4 AND NOT is_retry), count(*) FILTER (WHERE state = 4),
    count(*) FILTER (WHERE is_retry), count(*) FILTER (WHERE state = 6),
    count(*) FILTER (WHERE state >= 8), count(*) FILTER (WHERE state = 7), 0
FROM (SELECT destination, tenant_id, state,
        state = 1 OR state = 5 AND (attempts > attempts_before_replay OR snoozes > 0) AS is_retry FROM queue
    UNION ALL SELECT destination, tenant_id, state, FALSE FROM history) AS job
WHERE destination IS NOT NULL GROUP BY destination, tenant_id;
CREATE INDEX destination_counts_unfolded ON destination_counts (part) WHERE part > 0;
CREATE INDEX destination_counts_by_tenant ON destination_counts (tenant_id);
CREATE TABLE destination_activity (
    destination INTEGER NOT NULL,
    minute INTEGER NOT NULL,
    part INTEGER NOT NULL,
    tenant_id INTEGER NOT NULL,
    delivered INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    dead INTEGER NOT NULL,
    late_0 INTEGER NOT NULL, late_1 INTEGER NOT NULL, late_2 INTEGER NOT NULL,
    late_3 INTEGER NOT NULL, late_4 INTEGER NOT NULL, late_5 INTEGER NOT NULL,
    late_6 INTEGER NOT NULL, late_7 INTEGER NOT NULL, late_8 INTEGER NOT NULL,
    late_9 INTEGER NOT NULL, late_10 INTEGER NOT NULL, late_11 INTEGER NOT NULL,
    late_12 INTEGER NOT NULL,
    PRIMARY KEY (destination, minute, part)
) STRICT, WITHOUT ROWID;
CREATE INDEX destination_activity_by_minute ON destination_activity (minute);

-- step: names and changes in the audit trail
ALTER TABLE audit ADD tenant_name TEXT;
ALTER TABLE audit ADD key_name TEXT;
ALTER TABLE audit ADD changes BLOB;
UPDATE audit SET tenant_name = (SELECT name FROM tenants WHERE tenants.id = audit.tenant_id),
    key_name = (SELECT name FROM api_keys WHERE api_keys.id = audit.key_id);

-- step: cues and pairings
CREATE VIEW placed AS
SELECT id, tenant_id, lane, flow, destination, flow_key, line_at, state FROM queue
UNION ALL SELECT id, tenant_id, lane, flow, destination, flow_key, line_at, state FROM history WHERE state = 9;

CREATE TABLE cues (
    id INTEGER PRIMARY KEY,
    tenant_id INTEGER NOT NULL,
    lane INTEGER NOT NULL,
    flow_key INTEGER NOT NULL,
    line_at INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    held_under INTEGER
) STRICT;
INSERT INTO cues
SELECT min(id), tenant_id, lane, flow_key, min(line_at), 0, NULL FROM placed
WHERE flow_key <> 0 AND state NOT IN (3, 5) GROUP BY tenant_id, lane, flow_key;
CREATE INDEX cues_in_lane ON cues (lane, line_at, sequence);
CREATE INDEX cues_by_key ON cues (flow_key, lane);
CREATE INDEX cues_held ON cues (lane, held_under) WHERE held_under IS NOT NULL;

CREATE TABLE pairings (
    lane INTEGER PRIMARY KEY,
    tenant_id INTEGER NOT NULL,
    flow INTEGER NOT NULL,
    destination INTEGER NOT NULL
) STRICT;
INSERT INTO pairings
SELECT DISTINCT lane, tenant_id, flow, destination FROM placed WHERE flow IS NOT NULL AND destination IS NOT NULL;
CREATE INDEX pairings_by_flow ON pairings (flow);
CREATE INDEX pairings_by_destination ON pairings (destination);
DROP VIEW placed;
