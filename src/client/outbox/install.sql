-- duehook's outbox. It needs PostgreSQL 13 or later, and can be run again without harm.
CREATE SCHEMA IF NOT EXISTS duehook_outbox;

CREATE SEQUENCE IF NOT EXISTS duehook_outbox.places;

-- The writes that have not been relayed yet.
CREATE TABLE IF NOT EXISTS duehook_outbox.writes (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- Given at the commit, so a key's writes are numbered in the order of their commits.
    place BIGINT,
    -- Goes into the Idempotency-Key.
    token UUID NOT NULL DEFAULT gen_random_uuid(),
    called_at TIMESTAMPTZ NOT NULL DEFAULT clock_timestamp(),
    bytes INTEGER NOT NULL,
    action TEXT NOT NULL,
    key TEXT,
    body JSON
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);
CREATE INDEX IF NOT EXISTS writes_in_order ON duehook_outbox.writes (place) WHERE place IS NOT NULL;

-- The writes that duehook has refused. They stay until you delete them.
CREATE TABLE IF NOT EXISTS duehook_outbox.refused (
    id BIGINT PRIMARY KEY,
    called_at TIMESTAMPTZ NOT NULL,
    refused_at TIMESTAMPTZ NOT NULL DEFAULT clock_timestamp(),
    action TEXT NOT NULL,
    key TEXT,
    body JSON,
    reason TEXT NOT NULL
);

CREATE OR REPLACE FUNCTION duehook_outbox.add(action TEXT, key TEXT, body JSON) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    bytes INTEGER := coalesce(octet_length(body::text), 0);
    shares BIGINT := coalesce(nullif(current_setting('duehook_outbox.shares', true), ''), '0');
BEGIN
    IF action <> 'job' AND (key IS NULL OR key IN ('', '.', '..')) THEN
        RAISE 'duehook_outbox.%: the key must not be null, empty, "." or ".."', action;
    ELSIF action <> 'cancel' AND body IS NULL THEN
        RAISE 'duehook_outbox.%: the JSON must not be null', action;
    ELSIF bytes + coalesce(octet_length(key), 0) > 7340032 THEN
        RAISE 'duehook_outbox.%: a write may have at most 7 MiB', action;
    END IF;
    -- Keys fall into 62 shares, and the transaction notes which of them it has written to.
    -- Share 62 has no lock. It is for writes without a key, which have no order to keep.
    shares := shares | (1::bigint << coalesce(abs(hashtext(key)::bigint) % 62, 62)::integer);
    PERFORM set_config('duehook_outbox.shares', shares::text, true);
    INSERT INTO duehook_outbox.writes (bytes, action, key, body)
    VALUES (bytes + coalesce(octet_length(key), 0), action, key, body);
END $$;

-- It runs at the commit, so an open transaction makes no other wait. The locks are taken in one
-- order, so two commits cannot deadlock.
CREATE OR REPLACE FUNCTION duehook_outbox.take_place() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog AS $$
DECLARE
    shares BIGINT := coalesce(nullif(current_setting('duehook_outbox.shares', true), ''), '0');
BEGIN
    IF shares <> 0 THEN
        PERFORM pg_advisory_xact_lock(TG_RELID::integer, share)
        FROM generate_series(0, 61) AS share WHERE (shares >> share) & 1 = 1;
        PERFORM set_config('duehook_outbox.shares', '0', true);
        -- PostgreSQL commits notifying transactions one at a time, so only an idle relay is told.
        IF NOT pg_try_advisory_xact_lock_shared(TG_RELID::integer, -2) THEN
            PERFORM pg_notify('duehook_outbox', '');
        END IF;
    END IF;
    UPDATE duehook_outbox.writes SET place = nextval('duehook_outbox.places') WHERE id = NEW.id;
    RETURN NULL;
END $$;
ALTER FUNCTION duehook_outbox.take_place() SET enable_seqscan = off;

DROP TRIGGER IF EXISTS take_place ON duehook_outbox.writes;
CREATE CONSTRAINT TRIGGER take_place AFTER INSERT ON duehook_outbox.writes
DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION duehook_outbox.take_place();

-- As PUT /v1/expiries/{key}.
CREATE OR REPLACE FUNCTION duehook_outbox.put(key TEXT, body JSON) RETURNS void
LANGUAGE sql AS $$ SELECT duehook_outbox.add('put', key, body) $$;

-- As POST /v1/expiries/{key}/extend.
CREATE OR REPLACE FUNCTION duehook_outbox.extend(key TEXT, body JSON) RETURNS void
LANGUAGE sql AS $$ SELECT duehook_outbox.add('extend', key, body) $$;

-- As DELETE /v1/expiries/{key}.
CREATE OR REPLACE FUNCTION duehook_outbox.cancel(key TEXT, version BIGINT DEFAULT NULL) RETURNS void
LANGUAGE sql AS $$
    SELECT duehook_outbox.add('cancel', key, json_build_object('version', version))
$$;

-- As POST /v1/jobs. PostgreSQL cannot read a field of JSON that has a NUL anywhere.
CREATE OR REPLACE FUNCTION duehook_outbox.job(body JSON) RETURNS void
LANGUAGE sql AS $$
    SELECT duehook_outbox.add('job', replace(body::text, E'\\u0000', E'\\u0020')::json ->> 'key', body)
$$;
