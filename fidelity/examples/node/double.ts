// A typical hand-written double, wired to `tenantwall conform`. It drifts in two ways that have hidden real faults.
import { createInterface } from "node:readline";

type Cell = string | number | boolean | null;
type Row = Record<string, Cell>;
type Where = Record<string, unknown>;

function matches(row: Row, where: Where): boolean {
  // The first drift: the keys beside `$or` are never looked at.
  if (Array.isArray(where.$or)) return where.$or.some((branch: Where) => matches(row, branch));
  return Object.entries(where).every(([field, test]) => passes(row[field], test));
}

function passes(cell: Cell | undefined, test: unknown): boolean {
  if (cell === undefined) throw new RangeError("not a column");
  if (typeof test !== "object" || test === null) return cell === test;
  return Object.entries(test).every(([operator, operand]) => {
    if (typeof operand === "object" && operand !== null) throw new RangeError("a list or a reference");
    if (operator === "$eq") return cell === operand;
    // The second drift: this is SQL's `<>`, which drops NULL.
    if (operator === "$ne") return cell !== null && cell !== operand;
    throw new RangeError(operator);
  });
}

for await (const line of createInterface({ input: process.stdin })) {
  const { columns, rows, where }: { columns: Record<string, string>; rows: Row[]; where: Where } = JSON.parse(line);
  try {
    // `===` is wrong for integers past 2^53 and for values with several spellings, and saying so is no failure.
    const hasSpellings = Object.values(columns).some((type) => ["time", "timestamp", "uuid"].includes(type));
    if (hasSpellings || /\d{16}/.test(line)) throw new RangeError("an inexact value");
    console.log(JSON.stringify({ matches: rows.flatMap((row, index) => (matches(row, where) ? [index] : [])) }));
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    console.log(JSON.stringify({ refuse: true }));
  }
}
