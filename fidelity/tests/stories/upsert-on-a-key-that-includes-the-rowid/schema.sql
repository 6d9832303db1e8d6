CREATE TABLE "tasks" (
  "id" INTEGER,
  "org" UUID,
  PRIMARY KEY ("id"),
  UNIQUE ("org", "id")
);
