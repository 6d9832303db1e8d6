-- One statement, so that everything comes from one snapshot: a row for each table, column, unique index and foreign key,
-- and for each function that takes a row.
WITH RECURSIVE
tables AS (
    SELECT c.oid, n.nspname::text, c.relname::text, c.relkind,
        array_position(pg_catalog.current_schemas(false), n.nspname) AS path_position
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
),
-- Each domain, with the type at the bottom of it.
domains AS (
    SELECT oid, typbasetype AS base, typtypmod AS typmod FROM pg_catalog.pg_type WHERE typtype = 'd'
    UNION ALL
    SELECT d.oid, t.typbasetype, t.typtypmod FROM domains d JOIN pg_catalog.pg_type t ON t.oid = d.base AND t.typtype = 'd'
),
bases AS (SELECT d.* FROM domains d JOIN pg_catalog.pg_type t ON t.oid = d.base AND t.typtype <> 'd')
SELECT 0 AS kind, oid AS relation, 0::int8 AS position, ARRAY[nspname, relname] AS texts,
    ARRAY[
        -- Whether the search path finds it by its bare name, which a temporary table must not change.
        coalesce(path_position = min(path_position) OVER (PARTITION BY relname), false),
        relkind IN ('v', 'm'),
        relkind IN ('r', 'p') AND pg_catalog.has_any_column_privilege(oid, 'UPDATE')
    ] AS flags,
    NULL::int2[] AS columns, NULL::int2[] AS parent_columns, NULL::int2[] AS reset, NULL::oid AS parent, NULL::text[] AS labels
FROM tables
UNION ALL
SELECT 1, a.attrelid, a.attnum,
    ARRAY[
        a.attname::text,
        pg_catalog.format_type(t.oid, coalesce(b.typmod, a.atttypmod)),
        pg_catalog.format_type(t.oid, -1),
        coalesce(pg_catalog.pg_get_expr(d.adbin, d.adrelid), own.typdefault, '')
    ],
    ARRAY[
        a.attnotnull, a.attidentity <> '', a.attidentity = 'a', a.attgenerated <> '',
        t.typname IN ('citext', 'name') OR NOT coalesce(o.collisdeterministic, true)
    ],
    NULL, NULL, NULL, NULL,
    CASE WHEN t.typtype = 'e' THEN
        ARRAY(SELECT enumlabel::text FROM pg_catalog.pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder)
    END
FROM tables
JOIN pg_catalog.pg_attribute a ON a.attrelid = tables.oid AND a.attnum > 0 AND NOT a.attisdropped
JOIN pg_catalog.pg_type own ON own.oid = a.atttypid
LEFT JOIN bases b ON b.oid = a.atttypid
JOIN pg_catalog.pg_type t ON t.oid = coalesce(b.base, a.atttypid)
LEFT JOIN pg_catalog.pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
LEFT JOIN pg_catalog.pg_collation o ON o.oid = a.attcollation
UNION ALL
SELECT 2, i.indrelid, CASE WHEN i.indisprimary THEN 0 ELSE i.indexrelid::int8 END,
    ARRAY[c.relname::text, CASE WHEN i.indexprs IS NULL AND i.indpred IS NULL THEN '' ELSE pg_catalog.pg_get_indexdef(c.oid) END],
    ARRAY[i.indisprimary, i.indimmediate AND i.indisvalid, i.indnullsnotdistinct],
    (i.indkey::int2[])[0:i.indnkeyatts - 1], NULL, NULL, NULL, NULL
FROM tables
JOIN pg_catalog.pg_index i ON i.indrelid = tables.oid AND i.indisunique
JOIN pg_catalog.pg_class c ON c.oid = i.indexrelid
UNION ALL
SELECT 3, k.conrelid, k.oid::int8, ARRAY[k.confdeltype::text, k.confupdtype::text],
    -- A key that is NOT ENFORCED has no triggers.
    ARRAY[k.condeferrable, k.convalidated OR EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgconstraint = k.oid)],
    k.conkey, k.confkey, coalesce(k.confdelsetcols, k.conkey), k.confrelid, NULL
FROM tables
JOIN pg_catalog.pg_constraint k ON k.conrelid = tables.oid AND k.contype = 'f'
-- A key to a partitioned table is listed again for each of its partitions.
WHERE NOT EXISTS (SELECT FROM pg_catalog.pg_constraint p WHERE p.oid = k.conparentid AND p.conrelid = k.conrelid)
UNION ALL
SELECT 4, 0, p.oid::int8, ARRAY[p.proname::text], '{}', NULL, NULL, NULL, NULL, NULL
FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_type t ON t.oid = p.proargtypes[0]
WHERE p.oid >= 16384 AND t.typtype IN ('c', 'p') AND p.pronargs - p.pronargdefaults <= 1
ORDER BY 1, 2, 3
