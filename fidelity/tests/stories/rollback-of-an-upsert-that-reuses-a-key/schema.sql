CREATE TABLE tasks (id INTEGER PRIMARY KEY, org TEXT, name TEXT, UNIQUE (org, name));
