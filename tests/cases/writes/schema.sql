CREATE TABLE partial_index (id INTEGER PRIMARY KEY, org TEXT, name TEXT NOT NULL, value TEXT, UNIQUE (org, name));
CREATE UNIQUE INDEX shared_names ON partial_index (name) WHERE org IS NULL;
CREATE TABLE coalesce_index (id INTEGER PRIMARY KEY, org TEXT, name TEXT NOT NULL, value TEXT);
CREATE UNIQUE INDEX all_names ON coalesce_index (COALESCE(org, ''), name);
CREATE TABLE plain_index (id INTEGER PRIMARY KEY, org TEXT, name TEXT NOT NULL, value TEXT, UNIQUE (org, name));
CREATE TABLE accounts (org TEXT NOT NULL, email TEXT PRIMARY KEY, name TEXT, plan TEXT NOT NULL DEFAULT 'free');
CREATE TABLE items (
  org TEXT NOT NULL, sku TEXT NOT NULL,
  stock INTEGER NOT NULL DEFAULT 0 CHECK (stock >= 0), state TEXT CHECK (state IN ('new', 'used')),
  low INTEGER, high INTEGER,
  PRIMARY KEY (org, sku), CHECK (low <= high)
);
