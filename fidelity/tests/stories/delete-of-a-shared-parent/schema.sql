CREATE TABLE "tasks" (
  "id" TEXT,
  "org" TEXT,
  PRIMARY KEY ("id")
);
CREATE TABLE "Projects" (
  "id" INTEGER,
  "ref1" TEXT,
  PRIMARY KEY ("id"),
  FOREIGN KEY ("ref1") REFERENCES "tasks" ("id") ON DELETE SET DEFAULT ON UPDATE RESTRICT
);
