CREATE TABLE "Projects" (
  "id" INTEGER,
  "ref1" INTEGER,
  PRIMARY KEY ("ref1", "id")
);
CREATE TABLE "line items" (
  "id" UUID,
  "org" TEXT,
  "ref2" INTEGER,
  "ref3" INTEGER,
  "say ""x""" TEXT,
  PRIMARY KEY ("ref2", "id"),
  FOREIGN KEY ("ref2", "ref3") REFERENCES "Projects" ("ref1", "id") ON DELETE CASCADE ON UPDATE CASCADE DEFERRABLE INITIALLY DEFERRED,
  UNIQUE ("say ""x""", "org")
);
