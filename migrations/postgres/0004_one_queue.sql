-- Mirrors migrations/sqlite. Each `step` line is logged as the migration reaches it.

-- step: waiting for other nodes to finish their transactions
DO $$
BEGIN
    FOR try IN 1..60 LOOP
        BEGIN
            PERFORM set_config('lock_timeout', (try * 40)::text, true);
            LOCK TABLE schedules, job_counts, idempotency, flows, destinations, jobs, requests,
                leases, tags, attempts, key_turns, key_paces, troubles, audit, api_keys, tenants,
                duehook_migrations;
            RETURN;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            PERFORM pg_sleep(0.01);
        END;
    END LOOP;
    RAISE 'another session keeps the tables locked: end it, or wait for a backup to finish';
END $$;
SET LOCAL enable_seqscan = on;
SET LOCAL enable_hashjoin = on;
SET LOCAL enable_sort = on;
SET LOCAL work_mem = '64MB';
SET LOCAL maintenance_work_mem = '128MB';

-- step: quotas for schedules, destinations and flows
ALTER TABLE tenants ADD max_schedules BIGINT NOT NULL DEFAULT 10000000;
ALTER TABLE tenants ADD max_destinations BIGINT NOT NULL DEFAULT 1000000;
ALTER TABLE tenants ADD max_flows BIGINT NOT NULL DEFAULT 1000000;

-- step: taking keys and long filters out of the audit trail
-- Each entry keeps its ending, such as `: 12 jobs`.
UPDATE audit SET target = substr(target, 1, strpos(target, 'key="') + 3) || '(hidden)…'
    || substr(target, length(rtrim(target, 'jobs 0123456789')))
WHERE action LIKE 'jobs.%' AND strpos(target, 'key="') > 0;
UPDATE audit SET target = substr(target, 1, 500) || '…'
    || substr(target, length(rtrim(target, 'jobs 0123456789')))
WHERE action LIKE 'jobs.%' AND length(target) > 520;

-- step: adding the marks of applied settings
-- The settings that `duehook apply` has made or taken over. A row goes when its setting does.
CREATE TABLE applied (
    setting_hash BIGINT NOT NULL,
    tenant_id BIGINT NOT NULL,
    -- Such as `flow/mailer`.
    name TEXT NOT NULL,
    set_name TEXT NOT NULL,
    PRIMARY KEY (setting_hash, tenant_id)
);
CREATE INDEX applied_by_tenant ON applied (tenant_id, name);

-- step: schedules by the million
-- The job of the last run, for `overlap`.
ALTER TABLE schedules ADD last_job BIGINT;
ALTER TABLE schedules ADD skipped_runs BIGINT NOT NULL DEFAULT 0;
ALTER TABLE schedules ADD last_skipped_at BIGINT;
CREATE INDEX schedules_due_by_tenant ON schedules (tenant_id, next_at)
    WHERE next_at IS NOT NULL AND is_suspended = 0 AND is_damaged = 0;
-- `is_suspended` is now set as a schedule falls due, and cleared in batches after a resumption.
CREATE INDEX schedules_parked ON schedules (tenant_id, name_hash) WHERE is_suspended = 1;
CREATE INDEX tenants_resumed ON tenants (id) WHERE resumed_at IS NOT NULL;
CREATE INDEX schedules_by_flow ON schedules (flow) WHERE flow IS NOT NULL;

-- step: flows that go when they are idle
-- A flow that a job has made. It is transient for as long as it has this revision.
CREATE TABLE transient_flows (
    flow BIGINT NOT NULL,
    tenant_id BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    lapses_at BIGINT NOT NULL,
    PRIMARY KEY (flow, tenant_id)
);
CREATE INDEX transient_flows_by_time ON transient_flows (lapses_at);
CREATE INDEX transient_flows_by_tenant ON transient_flows (tenant_id, lapses_at);

-- step: destinations and flows
ALTER TABLE destinations
    DROP is_group, DROP moving_phase, DROP moved_up_to,
    ADD origin BIGINT,
    ADD is_pulled SMALLINT NOT NULL DEFAULT 0;
CREATE INDEX destinations_by_flow ON destinations (flow) WHERE flow IS NOT NULL;
CREATE INDEX destinations_by_origin ON destinations (origin) WHERE origin IS NOT NULL;
CREATE TABLE members (
    member BIGINT NOT NULL,
    of_group BIGINT NOT NULL,
    tenant_id BIGINT NOT NULL,
    PRIMARY KEY (member, of_group, tenant_id)
);
CREATE INDEX members_by_group ON members (of_group);
ALTER TABLE flows
    DROP review_from,
    ADD edition BIGINT NOT NULL DEFAULT 1,
    ADD released_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE key_paces RENAME lane TO flow;
UPDATE key_paces SET flow = ~flow;
ALTER TABLE job_counts ADD copies BIGINT NOT NULL DEFAULT 0;

-- step: reading sealed settings and requests
-- The node does this. Afterwards `requests.flow` has only a flow that the job itself names.

-- step: requests
ALTER TABLE requests RENAME origin TO target;
ALTER INDEX requests_by_origin RENAME TO requests_by_target;
ALTER TABLE requests ADD parent BIGINT;
UPDATE requests SET parent = jobs.parent, target = coalesce(destination, target) FROM jobs
WHERE job_id = id AND (jobs.parent IS NOT NULL OR destination IS NOT NULL);
CREATE INDEX requests_by_parent ON requests (parent, job_id) WHERE parent IS NOT NULL;

-- step: the queue and the history
-- A flow had a second lane, whose number was the complement of its own. There, a job with no flow key
-- was given one, which unlike a real one had no tag.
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

-- The narrow row of each unfinished job, with the widest columns first so that none is padded. Half of
-- each page stays free and no index holds `lease` or `claims`, so a claim is a heap-only update.
CREATE TABLE queue (
    id BIGINT NOT NULL,
    tenant_id BIGINT NOT NULL,
    -- It follows from `flow`, `destination` and `origin`, which are what the job itself names.
    lane BIGINT NOT NULL,
    -- Zero if it has none. With the next two, it is the job's place in its lane.
    flow_key BIGINT NOT NULL,
    line_at BIGINT NOT NULL,
    sequence BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    run_at BIGINT NOT NULL,
    changed_at BIGINT NOT NULL,
    lease BIGINT,
    flow BIGINT,
    destination BIGINT,
    origin BIGINT,
    schedule BIGINT,
    key_hash BIGINT,
    parent BIGINT,
    created_by BIGINT,
    changed_by BIGINT,
    replayed_at BIGINT,
    revision INTEGER NOT NULL,
    claims INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    attempts_before_replay INTEGER NOT NULL,
    -- It waits for 0 a first attempt, 1 a retry, 2 a first attempt that had its turn, 3 a far-off
    -- time, 4 a report, 5 its request to be readable.
    state SMALLINT NOT NULL,
    -- What follows the attempt under way: 1 a cancel, 2 a purge.
    sequel SMALLINT NOT NULL,
    snoozes SMALLINT NOT NULL,
    weight SMALLINT NOT NULL,
    copies SMALLINT,
    last_status SMALLINT,
    key TEXT,
    last_error TEXT
) WITH (fillfactor = 50, autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 50000,
    vacuum_truncate = off);
INSERT INTO queue
SELECT id, tenant_id, coalesce(own_flow # destination, own_flow, destination, own_origin), own_key,
    CASE WHEN phase = 0 AND due_at <= extract(epoch FROM now())::bigint * 1000
        THEN greatest(least(run_at, due_at), 0) ELSE due_at END,
    id_sequence, due_at, run_at, created_at, CASE WHEN lease IS NOT NULL THEN id END, own_flow,
    destination, own_origin, schedule, key_hash, parent, created_by, changed_by, replayed_at, revision,
    claims, attempts, attempts_before_replay,
    CASE WHEN phase = 5 THEN 4 WHEN shelf = 2147483647 THEN 5 WHEN phase = 1 THEN 1
        WHEN stage IN (1, 2) THEN 2 WHEN shelf IS NOT NULL THEN 3 ELSE 0 END,
    cancelling, snoozes, weight, NULL, last_status, key, last_error
FROM old_jobs WHERE due_at IS NOT NULL;
ALTER TABLE queue ADD CONSTRAINT queue_standing CHECK (
    CASE WHEN lease IS NOT NULL THEN state <= 2 ELSE state = 4 OR state <= 5 AND sequel = 0 END
);

-- The narrow row of each finished job. Only that of a dead one is changed again.
CREATE TABLE history (
    id BIGINT NOT NULL,
    tenant_id BIGINT NOT NULL,
    lane BIGINT NOT NULL,
    flow_key BIGINT NOT NULL,
    line_at BIGINT NOT NULL,
    sequence BIGINT NOT NULL,
    finished_at BIGINT NOT NULL,
    run_at BIGINT NOT NULL,
    changed_at BIGINT NOT NULL,
    flow BIGINT,
    destination BIGINT,
    origin BIGINT,
    schedule BIGINT,
    parent BIGINT,
    created_by BIGINT,
    changed_by BIGINT,
    replayed_at BIGINT,
    -- With `response`: the attempt that delivered the job, which has no row in `attempts`.
    started_at BIGINT,
    lateness BIGINT,
    duration BIGINT,
    revision INTEGER NOT NULL,
    claims INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    attempts_before_replay INTEGER NOT NULL,
    -- Its default is the number of the open segment.
    segment INTEGER NOT NULL DEFAULT 0,
    -- 6 delivered, 7 cancelled, 8 dead, 9 dead and marked as blocking its flow key.
    state SMALLINT NOT NULL,
    snoozes SMALLINT NOT NULL,
    weight SMALLINT NOT NULL,
    copies SMALLINT,
    last_status SMALLINT,
    dead_reason SMALLINT,
    key TEXT,
    last_error TEXT,
    -- Only with a destination: the origin to which that attempt went.
    sent_to TEXT,
    response BYTEA
) PARTITION BY LIST (state);
CREATE TABLE dead_history PARTITION OF history FOR VALUES IN (8, 9);
CREATE TABLE segmented_history PARTITION OF history FOR VALUES IN (6, 7) PARTITION BY LIST (segment);
CREATE TABLE history_segment_0 PARTITION OF segmented_history FOR VALUES IN (0);
CREATE TABLE segments (
    number INTEGER PRIMARY KEY,
    opened_at BIGINT NOT NULL,
    closed_at BIGINT,
    erased_through BIGINT
);
INSERT INTO segments (number, opened_at) VALUES (0, extract(epoch FROM now()) * 1000);
-- It has no row of its own. The segment that has expired inherits from it until it is dropped.
CREATE TABLE expired_history (
    id BIGINT NOT NULL,
    tenant_id BIGINT NOT NULL,
    destination BIGINT,
    state SMALLINT NOT NULL,
    PRIMARY KEY (id, tenant_id)
);
CREATE INDEX expired_history_by_state ON expired_history (tenant_id, state);
INSERT INTO history
SELECT id, tenant_id, coalesce(own_flow # destination, own_flow, destination, own_origin), own_key,
    greatest(run_at, 0), id_sequence, finished_at, run_at, finished_at, own_flow, destination,
    own_origin, schedule, parent, created_by, changed_by, replayed_at, started_at, lateness, duration,
    revision, claims, attempts, attempts_before_replay, 0,
    CASE WHEN phase = 2 THEN 6 WHEN phase = 4 THEN 7 WHEN stage = 0 THEN 9 ELSE 8 END,
    snoozes, weight, NULL, last_status, dead_reason, key, last_error, NULL, response
FROM old_jobs WHERE due_at IS NULL;
ALTER TABLE history ADD CONSTRAINT history_standing CHECK (state >= 6 AND (state >= 8) = (dead_reason IS NOT NULL));

ALTER TABLE leases RENAME TO old_leases;
-- One row for each lane of a claim. `jobs` has the id and the flow key of each that is still running.
CREATE TABLE leases (
    id BIGINT NOT NULL,
    lane BIGINT NOT NULL,
    tenant_id BIGINT NOT NULL,
    taken_at BIGINT NOT NULL,
    until BIGINT NOT NULL,
    jobs BYTEA NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000,
    vacuum_truncate = off, toast_tuple_target = 8160);
ALTER TABLE leases ALTER jobs SET STORAGE EXTERNAL;
INSERT INTO leases
SELECT queue.id, queue.lane, queue.tenant_id, coalesce(taken_at, 0), coalesce(until, 0),
    int8send(queue.id) || int8send(queue.flow_key)
FROM queue JOIN jobs ON jobs.id = queue.id LEFT JOIN old_leases ON old_leases.id = jobs.lease
WHERE queue.lease IS NOT NULL;
DROP VIEW old_jobs;
DROP TABLE jobs, old_leases, key_turns;

-- step: the indexes of the queue and the history
ALTER TABLE queue ADD PRIMARY KEY (id, tenant_id);
CREATE INDEX queue_due ON queue (due_at, lane, tenant_id) WHERE state <= 2;
CREATE INDEX queue_in_line ON queue (lane, flow_key, line_at, sequence) WHERE state <= 2;
CREATE INDEX queue_leading ON queue (lane, flow_key, run_at, sequence) WHERE state >= 1 AND state <= 2;
CREATE INDEX queue_far ON queue ((due_at / 134217728), tenant_id) WHERE state = 3;
CREATE INDEX queue_awaiting ON queue (due_at) WHERE state = 4;
CREATE INDEX queue_awaiting_in_line ON queue (lane, flow_key) WHERE state = 4;
CREATE INDEX queue_aside ON queue ((id + 0)) WHERE state = 5;
CREATE UNIQUE INDEX queue_holding_key ON queue (key_hash, tenant_id, key)
    WHERE key_hash IS NOT NULL AND sequel = 0;
-- The condition keeps it from statements by `id` alone. Once the queue was analysed while empty, the
-- planner would read all of this index for those.
CREATE INDEX queue_by_state ON queue (tenant_id, state, id) WHERE tenant_id IS NOT NULL;
CREATE INDEX queue_by_destination ON queue (destination, lane) WHERE destination IS NOT NULL;
CREATE INDEX queue_by_flow ON queue (flow) WHERE state >= 3 AND flow IS NOT NULL;
CREATE INDEX queue_copies ON queue (tenant_id, parent) WHERE parent IS NOT NULL AND destination IS NOT NULL;
ALTER TABLE dead_history ADD PRIMARY KEY (id, tenant_id);
ALTER TABLE history_segment_0 ADD PRIMARY KEY (id, tenant_id);
CREATE INDEX history_by_state ON history (tenant_id, state, id) WHERE tenant_id IS NOT NULL;
-- It serves both retention and the log of attempts, so that a delivered job pays for one index.
CREATE INDEX history_by_age ON history (tenant_id, state, (coalesce(started_at, finished_at)), id)
    WHERE tenant_id IS NOT NULL;
CREATE INDEX history_dead ON dead_history (finished_at) WHERE state = 8;
CREATE INDEX history_blocking ON dead_history (lane, id) WHERE state = 9;
CREATE INDEX history_blocking_in_line ON dead_history (lane, flow_key, finished_at) WHERE state = 9;
ALTER TABLE leases ADD PRIMARY KEY (id, tenant_id);
CREATE INDEX leases_by_lane ON leases (lane, taken_at);

-- step: the log of attempts
-- `ending` is 0 delivered, 1 failed, 2 awaiting a report, 3 snoozed or 4 interrupted. The next four
-- are as in the job's row at the time, and `sent_to` is the origin to which the attempt went.
ALTER TABLE attempts
    ADD ending SMALLINT NOT NULL DEFAULT 1,
    ADD flow BIGINT,
    ADD destination BIGINT,
    ADD origin BIGINT,
    ADD schedule BIGINT,
    ADD sent_to TEXT;
UPDATE attempts SET flow = job.flow, destination = job.destination, origin = job.origin,
    schedule = job.schedule,
    ending = CASE WHEN error = 'interrupted' THEN 4
        WHEN error IS NOT NULL OR status NOT BETWEEN 200 AND 299 THEN 1
        WHEN job.state = 4 AND job.claims = claim THEN 2 ELSE 0 END
FROM (SELECT id, flow, destination, origin, schedule, state, claims FROM queue
    UNION ALL SELECT id, flow, destination, origin, schedule, state, claims FROM history) AS job
WHERE job.id = job_id;
-- The history keeps only a success that was stored within a minute of its start.
INSERT INTO attempts (job_id, claim, tenant_id, number, started_at, lateness, duration, status, response,
    ending, flow, destination, origin, schedule)
SELECT id, claims, tenant_id, attempts, started_at, lateness, duration, last_status, response,
    0, flow, destination, origin, schedule
FROM history WHERE finished_at - started_at > 60000 ON CONFLICT DO NOTHING;
UPDATE history SET started_at = NULL, lateness = NULL, duration = NULL, response = NULL
WHERE finished_at - started_at > 60000;
CREATE INDEX attempts_by_start ON attempts (tenant_id, started_at, job_id, claim);
CREATE INDEX attempts_awaiting ON attempts (tenant_id, started_at) WHERE ending = 2;

-- An origin of which the alert `jobs.dead` has told lately, with the deaths since then.
CREATE TABLE deaths (
    subject BIGINT NOT NULL,
    tenant_id BIGINT NOT NULL,
    quiet_until BIGINT NOT NULL,
    origin TEXT NOT NULL,
    count BIGINT NOT NULL,
    last_status SMALLINT,
    last_error TEXT,
    PRIMARY KEY (subject, tenant_id)
);
CREATE INDEX deaths_by_quiet ON deaths (quiet_until);

-- step: the figures of destinations
-- As `job_counts` and `activity`, for the jobs that name a destination.
CREATE TABLE destination_counts (
    destination BIGINT NOT NULL,
    part BIGINT NOT NULL,
    tenant_id BIGINT NOT NULL,
    scheduled BIGINT NOT NULL,
    awaiting BIGINT NOT NULL,
    retrying BIGINT NOT NULL,
    delivered BIGINT NOT NULL,
    dead BIGINT NOT NULL,
    cancelled BIGINT NOT NULL,
    copies BIGINT NOT NULL,
    PRIMARY KEY (destination, part, tenant_id)
) WITH (fillfactor = 70);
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
    destination BIGINT NOT NULL,
    minute BIGINT NOT NULL,
    part BIGINT NOT NULL,
    tenant_id BIGINT NOT NULL,
    delivered BIGINT NOT NULL,
    failed BIGINT NOT NULL,
    dead BIGINT NOT NULL,
    late_0 BIGINT NOT NULL, late_1 BIGINT NOT NULL, late_2 BIGINT NOT NULL,
    late_3 BIGINT NOT NULL, late_4 BIGINT NOT NULL, late_5 BIGINT NOT NULL,
    late_6 BIGINT NOT NULL, late_7 BIGINT NOT NULL, late_8 BIGINT NOT NULL,
    late_9 BIGINT NOT NULL, late_10 BIGINT NOT NULL, late_11 BIGINT NOT NULL,
    late_12 BIGINT NOT NULL,
    PRIMARY KEY (destination, minute, part, tenant_id)
) WITH (fillfactor = 70);
CREATE INDEX destination_activity_by_minute ON destination_activity (minute);

-- step: names and changes in the audit trail
-- `changes` is sealed, since it quotes settings.
ALTER TABLE audit
    ADD tenant_name TEXT,
    ADD key_name TEXT,
    ADD changes BYTEA;
UPDATE audit SET tenant_name = (SELECT name FROM tenants WHERE tenants.id = audit.tenant_id),
    key_name = (SELECT name FROM api_keys WHERE api_keys.id = audit.key_id);

-- step: cues and pairings
CREATE VIEW placed AS
SELECT id, tenant_id, lane, flow, destination, flow_key, line_at, state FROM queue
UNION ALL SELECT id, tenant_id, lane, flow, destination, flow_key, line_at, state FROM history WHERE state = 9;

-- The jobs of this lane that have this flow key may have one to start from this place on.
CREATE TABLE cues (
    id BIGINT NOT NULL,
    tenant_id BIGINT NOT NULL,
    lane BIGINT NOT NULL,
    flow_key BIGINT NOT NULL,
    line_at BIGINT NOT NULL,
    sequence BIGINT NOT NULL,
    -- Set if a flow's rules have put it off, to the flow's `edition`.
    held_under BIGINT
) WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 20000,
    vacuum_truncate = off);
INSERT INTO cues
SELECT min(id), tenant_id, lane, flow_key, min(line_at), 0, NULL FROM placed
WHERE flow_key <> 0 AND state NOT IN (3, 5) GROUP BY tenant_id, lane, flow_key;
ALTER TABLE cues ADD PRIMARY KEY (id, tenant_id);
CREATE INDEX cues_in_lane ON cues (lane, line_at, sequence);
-- The condition is as for `queue_by_state`.
CREATE INDEX cues_by_key ON cues (flow_key, lane, id) WHERE flow_key IS NOT NULL;
CREATE INDEX cues_held ON cues (lane, held_under) WHERE held_under IS NOT NULL;

-- The lanes of the jobs that name both a flow and a destination.
CREATE TABLE pairings (
    lane BIGINT NOT NULL,
    tenant_id BIGINT NOT NULL,
    flow BIGINT NOT NULL,
    destination BIGINT NOT NULL,
    PRIMARY KEY (lane, tenant_id)
);
INSERT INTO pairings
SELECT DISTINCT lane, tenant_id, flow, destination FROM placed WHERE flow IS NOT NULL AND destination IS NOT NULL;
CREATE INDEX pairings_by_flow ON pairings (flow);
CREATE INDEX pairings_by_destination ON pairings (destination);
DROP VIEW placed;
