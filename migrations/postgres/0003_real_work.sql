-- Mirrors migrations/sqlite. Each `step` line is logged as the migration reaches it.

-- step: waiting for other nodes to finish their transactions
DO $$
BEGIN
    FOR try IN 1..60 LOOP
        BEGIN
            PERFORM set_config('lock_timeout', (try * 40)::text, true);
            LOCK TABLE schedules, job_counts, flows, jobs, requests, attempts, api_keys, tenants,
                duehook_migrations;
            RETURN;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            PERFORM pg_sleep(0.01);
        END;
    END LOOP;
    RAISE 'another session keeps the tables locked: end it, or wait for a backup to finish';
END $$;
SET LOCAL maintenance_work_mem = '128MB';

-- step: settings
ALTER TABLE tenants
    ADD has_alerts SMALLINT NOT NULL DEFAULT 0,
    ADD alerts BYTEA,
    ADD destination_count BIGINT NOT NULL DEFAULT 0;
ALTER TABLE api_keys
    ADD expires_at BIGINT,
    ADD last_used_at BIGINT;
ALTER TABLE schedules
    ADD revision BIGINT NOT NULL DEFAULT 0,
    ADD created_at BIGINT NOT NULL DEFAULT 0,
    ADD destination BIGINT,
    ADD is_sealed SMALLINT NOT NULL DEFAULT 0;
CREATE INDEX schedules_by_destination ON schedules (destination) WHERE destination IS NOT NULL;
ALTER TABLE flows
    ADD revision BIGINT NOT NULL DEFAULT 0,
    ADD created_at BIGINT NOT NULL DEFAULT 0,
    ADD burst BIGINT,
    ADD is_windowed SMALLINT NOT NULL DEFAULT 0,
    ADD window_end_micros BIGINT NOT NULL DEFAULT 0,
    ADD key_rate_per_second DOUBLE PRECISION,
    ADD key_burst BIGINT,
    ADD key_concurrency BIGINT,
    ADD is_ordered SMALLINT NOT NULL DEFAULT 0,
    ADD on_dead SMALLINT NOT NULL DEFAULT 0,
    ADD breaker_failures BIGINT,
    ADD probe_every BIGINT NOT NULL DEFAULT 0,
    ADD failures BIGINT NOT NULL DEFAULT 0,
    ADD failing_since BIGINT NOT NULL DEFAULT 0,
    ADD is_tripped SMALLINT NOT NULL DEFAULT 0,
    ADD turned_at BIGINT NOT NULL DEFAULT 0,
    ADD probe_at BIGINT NOT NULL DEFAULT 0,
    -- After a change of its rules: the first key that has not been given a turn under them.
    ADD review_from BIGINT;
CREATE INDEX flows_in_review ON flows (lane) WHERE review_from IS NOT NULL;
CREATE INDEX flows_tripped ON flows (lane) WHERE is_tripped = 1;

CREATE TABLE destinations (
    name_hash BIGINT NOT NULL,
    tenant_id BIGINT NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    revision BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    flow BIGINT,
    is_group SMALLINT NOT NULL,
    -- After a change of its origin or flow: how far its jobs have been moved to their new lanes.
    moving_phase SMALLINT,
    moved_up_to BIGINT NOT NULL,
    sealed BYTEA NOT NULL,
    PRIMARY KEY (name_hash, tenant_id),
    UNIQUE (tenant_id, name)
);
CREATE INDEX destinations_moving ON destinations (name_hash) WHERE moving_phase IS NOT NULL;

CREATE TABLE audit (
    id BIGINT NOT NULL,
    tenant_id BIGINT NOT NULL,
    action TEXT NOT NULL,
    target TEXT NOT NULL,
    key_id BIGINT,
    address TEXT,
    request_id TEXT,
    PRIMARY KEY (id, tenant_id)
);
CREATE INDEX audit_by_tenant ON audit (tenant_id, id);

-- step: jobs
ALTER TABLE jobs
    ADD destination BIGINT,
    ADD parent BIGINT,
    ADD created_by BIGINT,
    ADD changed_by BIGINT,
    ADD flow_key BIGINT,
    -- In a flow's twin lane, a key's jobs are in the order of `stage`, `stage_at` and `sequence`.
    ADD stage_at BIGINT,
    ADD sequence BIGINT,
    ADD stage SMALLINT,
    ADD is_adopted SMALLINT NOT NULL DEFAULT 0,
    ADD snoozes SMALLINT NOT NULL DEFAULT 0;
ALTER TABLE requests
    ADD is_sealed SMALLINT NOT NULL DEFAULT 0;
ALTER TABLE attempts
    ADD ack SMALLINT;
ALTER TABLE job_counts
    ADD awaiting BIGINT NOT NULL DEFAULT 0;

-- step: the indexes of jobs
CREATE INDEX jobs_by_destination ON jobs (destination, phase, id) WHERE destination IS NOT NULL;
CREATE INDEX jobs_by_parent ON jobs (parent, id) WHERE parent IS NOT NULL;
CREATE INDEX jobs_in_key ON jobs (lane, flow_key, stage, stage_at, sequence, id)
    WHERE stage IS NOT NULL;
CREATE INDEX jobs_blocking ON jobs (lane, id) WHERE stage = 0;
-- A job in phase 5 awaits its report until `due_at`.
CREATE INDEX jobs_awaiting ON jobs (due_at) WHERE phase = 5;
CREATE INDEX jobs_awaiting_in_lane ON jobs (lane) WHERE phase = 5;
DROP INDEX jobs_finished;
CREATE INDEX jobs_finished ON jobs (finished_at) WHERE finished_at IS NOT NULL AND stage IS NULL;

-- step: keys
-- A key of this twin lane may have a job to start from `due_at` on.
CREATE TABLE key_turns (
    id BIGINT NOT NULL,
    tenant_id BIGINT NOT NULL,
    lane BIGINT NOT NULL,
    flow_key BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    PRIMARY KEY (id, tenant_id)
) WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 20000,
    vacuum_truncate = off);
CREATE INDEX key_turns_due ON key_turns (lane, due_at, id);
CREATE INDEX key_turns_by_key ON key_turns (flow_key);

-- Only for keys that have used their rate lately.
CREATE TABLE key_paces (
    flow_key BIGINT NOT NULL,
    lane BIGINT NOT NULL,
    tenant_id BIGINT NOT NULL,
    next_start_micros BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (flow_key, lane, tenant_id)
);
CREATE INDEX key_paces_expiring ON key_paces (expires_at);

-- The highest version that a job's key has had.
CREATE TABLE versions (
    key_hash BIGINT NOT NULL,
    tenant_id BIGINT NOT NULL,
    key TEXT NOT NULL,
    version BIGINT NOT NULL,
    seen_at BIGINT NOT NULL,
    PRIMARY KEY (key_hash, tenant_id, key)
);
CREATE INDEX versions_by_age ON versions (seen_at);

-- An origin, a flow or a schedule that has failed, of a tenant that has alerts.
CREATE TABLE troubles (
    subject BIGINT NOT NULL,
    tenant_id BIGINT NOT NULL,
    failures BIGINT NOT NULL,
    failing_since BIGINT NOT NULL,
    is_tripped SMALLINT NOT NULL,
    turned_at BIGINT NOT NULL,
    seen_at BIGINT NOT NULL,
    PRIMARY KEY (subject, tenant_id)
);
CREATE INDEX troubles_by_age ON troubles (seen_at);

-- What each node last said of itself, as JSON.
CREATE TABLE nodes (holder BIGINT PRIMARY KEY, seen_at BIGINT NOT NULL, report TEXT NOT NULL);
