CREATE TABLE nulls_not_distinct (id INTEGER PRIMARY KEY, org TEXT, name TEXT NOT NULL, value TEXT, UNIQUE NULLS NOT DISTINCT (org, name));
