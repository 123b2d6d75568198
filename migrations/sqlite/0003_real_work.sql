-- Mirrors migrations/postgres, whose comments explain the columns. Each `step` line is logged as the
-- migration reaches it.

-- step: settings
ALTER TABLE tenants ADD has_alerts INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tenants ADD alerts BLOB;
ALTER TABLE tenants ADD destination_count INTEGER NOT NULL DEFAULT 0;
ALTER TABLE api_keys ADD expires_at INTEGER;
ALTER TABLE api_keys ADD last_used_at INTEGER;
ALTER TABLE schedules ADD revision INTEGER NOT NULL DEFAULT 0;
ALTER TABLE schedules ADD created_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE schedules ADD destination INTEGER;
ALTER TABLE schedules ADD is_sealed INTEGER NOT NULL DEFAULT 0;
CREATE INDEX schedules_by_destination ON schedules (destination) WHERE destination IS NOT NULL;
ALTER TABLE flows ADD revision INTEGER NOT NULL DEFAULT 0;
ALTER TABLE flows ADD created_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE flows ADD burst INTEGER;
ALTER TABLE flows ADD is_windowed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE flows ADD window_end_micros INTEGER NOT NULL DEFAULT 0;
ALTER TABLE flows ADD key_rate_per_second REAL;
ALTER TABLE flows ADD key_burst INTEGER;
ALTER TABLE flows ADD key_concurrency INTEGER;
ALTER TABLE flows ADD is_ordered INTEGER NOT NULL DEFAULT 0;
ALTER TABLE flows ADD on_dead INTEGER NOT NULL DEFAULT 0;
ALTER TABLE flows ADD breaker_failures INTEGER;
ALTER TABLE flows ADD probe_every INTEGER NOT NULL DEFAULT 0;
ALTER TABLE flows ADD failures INTEGER NOT NULL DEFAULT 0;
ALTER TABLE flows ADD failing_since INTEGER NOT NULL DEFAULT 0;
ALTER TABLE flows ADD is_tripped INTEGER NOT NULL DEFAULT 0;
ALTER TABLE flows ADD turned_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE flows ADD probe_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE flows ADD review_from INTEGER;
CREATE INDEX flows_in_review ON flows (lane) WHERE review_from IS NOT NULL;
CREATE INDEX flows_tripped ON flows (lane) WHERE is_tripped = 1;

CREATE TABLE destinations (
    name_hash INTEGER NOT NULL,
    tenant_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    revision INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    flow INTEGER,
    is_group INTEGER NOT NULL,
    moving_phase INTEGER,
    moved_up_to INTEGER NOT NULL,
    sealed BLOB NOT NULL,
    PRIMARY KEY (name_hash),
    UNIQUE (tenant_id, name)
) STRICT;
CREATE INDEX destinations_moving ON destinations (name_hash) WHERE moving_phase IS NOT NULL;

CREATE TABLE audit (
    id INTEGER NOT NULL,
    tenant_id INTEGER NOT NULL,
    action TEXT NOT NULL,
    target TEXT NOT NULL,
    key_id INTEGER,
    address TEXT,
    request_id TEXT,
    PRIMARY KEY (id)
) STRICT;
CREATE INDEX audit_by_tenant ON audit (tenant_id);

-- step: jobs
ALTER TABLE jobs ADD destination INTEGER;
ALTER TABLE jobs ADD parent INTEGER;
ALTER TABLE jobs ADD created_by INTEGER;
ALTER TABLE jobs ADD changed_by INTEGER;
ALTER TABLE jobs ADD flow_key INTEGER;
ALTER TABLE jobs ADD stage_at INTEGER;
ALTER TABLE jobs ADD sequence INTEGER;
ALTER TABLE jobs ADD stage INTEGER;
ALTER TABLE jobs ADD is_adopted INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD snoozes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE requests ADD is_sealed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD ack INTEGER;
ALTER TABLE job_counts ADD awaiting INTEGER NOT NULL DEFAULT 0;

-- step: the indexes of jobs
CREATE INDEX jobs_by_destination ON jobs (destination, phase) WHERE destination IS NOT NULL;
CREATE INDEX jobs_by_parent ON jobs (parent) WHERE parent IS NOT NULL;
CREATE INDEX jobs_in_key ON jobs (lane, flow_key, stage, stage_at, sequence)
    WHERE stage IS NOT NULL;
CREATE INDEX jobs_blocking ON jobs (lane) WHERE stage = 0;
CREATE INDEX jobs_awaiting ON jobs (due_at) WHERE phase = 5;
CREATE INDEX jobs_awaiting_in_lane ON jobs (lane) WHERE phase = 5;
DROP INDEX jobs_finished;
CREATE INDEX jobs_finished ON jobs (finished_at) WHERE finished_at IS NOT NULL AND stage IS NULL;

-- step: keys
CREATE TABLE key_turns (
    id INTEGER NOT NULL,
    tenant_id INTEGER NOT NULL,
    lane INTEGER NOT NULL,
    flow_key INTEGER NOT NULL,
    due_at INTEGER NOT NULL,
    PRIMARY KEY (id)
) STRICT;
CREATE INDEX key_turns_due ON key_turns (lane, due_at);
CREATE INDEX key_turns_by_key ON key_turns (flow_key);

CREATE TABLE key_paces (
    flow_key INTEGER NOT NULL,
    lane INTEGER NOT NULL,
    tenant_id INTEGER NOT NULL,
    next_start_micros INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    PRIMARY KEY (flow_key, lane)
) STRICT, WITHOUT ROWID;
CREATE INDEX key_paces_expiring ON key_paces (expires_at);

CREATE TABLE versions (
    key_hash INTEGER NOT NULL,
    tenant_id INTEGER NOT NULL,
    key TEXT NOT NULL,
    version INTEGER NOT NULL,
    seen_at INTEGER NOT NULL,
    PRIMARY KEY (key_hash, tenant_id, key)
) STRICT, WITHOUT ROWID;
CREATE INDEX versions_by_age ON versions (seen_at);

CREATE TABLE troubles (
    subject INTEGER NOT NULL,
    tenant_id INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    failing_since INTEGER NOT NULL,
    is_tripped INTEGER NOT NULL,
    turned_at INTEGER NOT NULL,
    seen_at INTEGER NOT NULL,
    PRIMARY KEY (subject)
) STRICT;
CREATE INDEX troubles_by_age ON troubles (seen_at);

CREATE TABLE nodes (holder INTEGER PRIMARY KEY, seen_at INTEGER NOT NULL, report TEXT NOT NULL) STRICT;
