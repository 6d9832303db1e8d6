CREATE EXTENSION citext;
CREATE SCHEMA billing;
CREATE TABLE billing."Orders" ("Org Id" varchar(6), "No" int, "say ""hi""" text, PRIMARY KEY ("Org Id", "No"));
CREATE TABLE "Order Lines" (
  id int PRIMARY KEY, "Org Id" varchar(6), "orderNo" int,
  FOREIGN KEY ("Org Id", "orderNo") REFERENCES billing."Orders" ON DELETE CASCADE
);
INSERT INTO billing."Orders" VALUES ('acme', 1, 'a'), ('globex', 1, 'g'), ('globex', 2, 'g');
INSERT INTO "Order Lines" VALUES (1, 'acme', 1), (2, 'globex', 1);

CREATE TYPE state AS ENUM ('open', 'closed');
CREATE DOMAIN score AS int CHECK (VALUE >= 0);
CREATE TABLE tickets (
  id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, gone int, org text, state state DEFAULT 'open', score score,
  twice int GENERATED ALWAYS AS (score * 2) STORED, ratio real, tags text[]
);
ALTER TABLE tickets DROP COLUMN gone;
INSERT INTO tickets (org, state, ratio) VALUES ('acme', 'open', 0.1), ('acme', 'closed', 'NaN'), ('globex', 'open', 1);
CREATE VIEW open_tickets AS SELECT id, org FROM tickets WHERE state = 'open';
CREATE VIEW all_tickets AS SELECT * FROM tickets;

CREATE TABLE folded (id int PRIMARY KEY, org citext, email citext, UNIQUE (org, email));
INSERT INTO folded VALUES (1, 'acme', 'a'), (2, 'ACME', 'b'), (3, 'acme', 'C');
CREATE TABLE padded (id int PRIMARY KEY, org char(6));
INSERT INTO padded VALUES (1, 'acme');

CREATE TABLE readings (id int, org text, day date, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
CREATE TABLE readings_2026 PARTITION OF readings FOR VALUES FROM ('2026-01-01') TO ('2027-01-01');
CREATE TABLE readings_2027 PARTITION OF readings FOR VALUES FROM ('2027-01-01') TO ('2028-01-01');
INSERT INTO readings VALUES (1, 'acme', '2026-06-01'), (2, 'globex', '2027-06-01');
