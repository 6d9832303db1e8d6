CREATE TABLE "Orders" ("Org Id" varchar(6), [No] int, "say ""hi""" text, PRIMARY KEY ("Org Id", "No")) WITHOUT ROWID;
CREATE TABLE `Order Lines` (
  id integer PRIMARY KEY AUTOINCREMENT, "Org Id" varchar(6), orderNo int,
  FOREIGN KEY ("org id", ORDERNO) REFERENCES orders ON DELETE CASCADE
);
INSERT INTO Orders VALUES ('acme', 1, 'a'), ('globex', 1, 'g'), ('globex', 2, 'g');
INSERT INTO "Order Lines" VALUES (1, 'acme', 1), (2, 'globex', 1);

CREATE TABLE tickets (id integer PRIMARY KEY, org text, state text) STRICT;
INSERT INTO tickets VALUES (1, 'acme', 'open'), (2, 'acme', 'closed'), (3, 'globex', 'open');
CREATE VIEW open_tickets AS SELECT id, org FROM tickets WHERE state = 'open';
CREATE VIEW all_tickets AS SELECT * FROM tickets;

CREATE TABLE folded (id integer PRIMARY KEY, org text COLLATE NOCASE, email text COLLATE NOCASE, UNIQUE (org, email));
INSERT INTO folded VALUES (1, 'acme', 'a'), (2, 'ACME', 'b'), (3, 'acme', 'C');

CREATE TABLE stamps (id integer PRIMARY KEY, org text DEFAULT 'acme', at datetime);
CREATE INDEX stamps_at ON stamps (at);
INSERT INTO stamps (at) VALUES
  ('2027-03-01 09:00:00'),
  ('2027-03-01T09:00:00Z'),
  ('2027-03-01T09:00:00.000Z'),
  ('2027-03-01T11:00:00+02:00'),
  ('2027-02-28 23:00:00-10:00'),
  ('2027-03-01 09:00:00.000 +00:00'),
  ('2027-03-01 09:00'),
  (1803891600),
  (1803891600000),
  (julianday('2027-03-01 09:00:00')),
  ('2027-03-01T09:00:00.5Z'),
  ('2027-03-01');

CREATE TABLE replacing (id integer PRIMARY KEY ON CONFLICT REPLACE, org text, email text UNIQUE ON CONFLICT IGNORE);
INSERT INTO replacing VALUES (1, 'acme', 'a'), (2, 'globex', 'g');

CREATE TABLE settings (code text PRIMARY KEY, org text, name text) WITHOUT ROWID;
INSERT INTO settings VALUES ('a', 'acme', 'theme'), ('b', NULL, 'theme');

CREATE TABLE devices (id integer PRIMARY KEY, org uuid);
INSERT INTO devices VALUES
  (1, 'aaaaaaaa-aaaa-4aaa-8aaa-aaaaaaaaaaaa'),
  (2, 'AAAAAAAAAAAA4AAA8AAAAAAAAAAAAAAA'),
  (3, x'aaaaaaaaaaaa4aaa8aaaaaaaaaaaaaaa'),
  (4, 'bbbbbbbb-bbbb-4bbb-8bbb-bbbbbbbbbbbb');
