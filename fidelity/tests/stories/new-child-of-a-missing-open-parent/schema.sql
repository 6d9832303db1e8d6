CREATE TABLE "line items" (
  "id" INTEGER,
  PRIMARY KEY ("id")
);
CREATE TABLE "t" (
  "id" INTEGER,
  "ref1" INTEGER,
  PRIMARY KEY ("id"),
  FOREIGN KEY ("ref1") REFERENCES "line items" ("id") ON DELETE CASCADE ON UPDATE NO ACTION
);
