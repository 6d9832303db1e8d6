CREATE TABLE tasks (id INTEGER PRIMARY KEY, org_id TEXT NOT NULL, title TEXT NOT NULL, points INTEGER);
CREATE TABLE settings (id INTEGER PRIMARY KEY, org_id TEXT, name TEXT NOT NULL, value TEXT, UNIQUE (org_id, name));
