CREATE TABLE templates (id INTEGER PRIMARY KEY, org TEXT, name TEXT);
CREATE TABLE projects (id INTEGER PRIMARY KEY, org TEXT NOT NULL, template_id INTEGER REFERENCES templates ON DELETE CASCADE);
CREATE TABLE tasks (
  id INTEGER PRIMARY KEY,
  org TEXT NOT NULL,
  project_id INTEGER REFERENCES projects DEFERRABLE INITIALLY DEFERRED,
  parent_id INTEGER REFERENCES tasks ON DELETE CASCADE
);
CREATE TABLE notes (id INTEGER PRIMARY KEY, template_id INTEGER NOT NULL REFERENCES templates, body TEXT);
CREATE TABLE settings (id INTEGER PRIMARY KEY, org TEXT, name TEXT NOT NULL, value TEXT, UNIQUE (org, name));
CREATE TABLE labels (id INTEGER PRIMARY KEY, org TEXT, name TEXT NOT NULL, UNIQUE (org, name));
CREATE UNIQUE INDEX shared_labels ON labels (name) WHERE org IS NULL;
CREATE TABLE history (id INTEGER PRIMARY KEY, org TEXT, level INTEGER NOT NULL DEFAULT 1);
CREATE TABLE plans (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE ledgers (id INTEGER PRIMARY KEY, account BIGINT NOT NULL);
CREATE TABLE devices (id INTEGER PRIMARY KEY, owner UUID NOT NULL);
CREATE TABLE badges (id INTEGER PRIMARY KEY, org VARCHAR(4) NOT NULL);
CREATE VIEW named_templates AS SELECT org, name FROM templates;
INSERT INTO templates VALUES (1, NULL, 'shared'), (2, 'acme', 'mine'), (3, 'globex', 'SECRET'), (4, NULL, 'unused');
INSERT INTO projects VALUES (1, 'acme', 1), (2, 'globex', 1);
INSERT INTO tasks VALUES (1, 'acme', 1, NULL), (2, 'acme', 1, 1), (3, 'globex', 2, 2), (4, 'acme', 1, NULL);
INSERT INTO settings VALUES (1, 'acme', 'theme', 'dark'), (2, NULL, 'theme', 'light');
INSERT INTO plans VALUES (1, 'free');
INSERT INTO ledgers VALUES (1, 7), (2, 8);
CREATE TABLE nodes (id INTEGER PRIMARY KEY, org TEXT NOT NULL, parent_id INTEGER REFERENCES nodes);
INSERT INTO nodes VALUES (1, 'globex', NULL);
