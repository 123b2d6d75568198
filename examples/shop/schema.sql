CREATE SCHEMA IF NOT EXISTS shop;

CREATE TABLE IF NOT EXISTS shop.orders (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    customer TEXT NOT NULL,
    item TEXT NOT NULL,
    cents INTEGER NOT NULL,
    state TEXT NOT NULL DEFAULT 'unpaid'
        CHECK (state IN ('unpaid', 'cancelled', 'paid', 'packing', 'shipped')),
    -- With this, the shop tells duehook that the packing is done.
    ack_token TEXT
);

CREATE TABLE IF NOT EXISTS shop.lots (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    item TEXT NOT NULL,
    bidder TEXT,
    cents INTEGER NOT NULL DEFAULT 0,
    is_open BOOLEAN NOT NULL DEFAULT true
);

CREATE TABLE IF NOT EXISTS shop.reports (
    webhook_id TEXT PRIMARY KEY,
    cents_taken BIGINT NOT NULL
);
