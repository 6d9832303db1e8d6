WITH open_tasks AS (
    SELECT t.id, t.project_id, t.title, t.status, coalesce(t.points, 0) AS points
    FROM tasks t
    WHERE t.status IN ('open', 'doing', 'blocked')
      AND t.points < 1000
),
talk AS (
    SELECT c.task_id, count(*) AS comments, max(c.id) AS last_comment
    FROM comments c
    WHERE c.body IS NOT NULL
      AND c.body NOT LIKE 'auto:%'
    GROUP BY c.task_id
),
ranked AS (
    SELECT o.project_id, o.id, o.title, o.points,
           coalesce(k.comments, 0) AS comments,
           row_number() OVER (PARTITION BY o.project_id ORDER BY o.points DESC, o.id) AS place
    FROM open_tasks o
    LEFT JOIN talk k ON k.task_id = o.id
)
SELECT p.id,
       p.name AS NAME,
       count(r.id) AS tasks,
       sum(r.points) AS points,
       sum(CASE WHEN r.comments > 5 THEN 1 ELSE 0 END) AS busy,
       max(CASE WHEN r.place = 1 THEN r.title END) AS largest,
       (SELECT count(*)
        FROM tasks d
        WHERE d.project_id = p.id
          AND d.status = 'done') AS done
FROM projects p
LEFT JOIN ranked r ON r.project_id = p.id
WHERE EXISTS (SELECT 1
              FROM tasks e
              WHERE e.project_id = p.id)
  AND lower(p.name) <> 'archive'
GROUP BY p.id, p.name
HAVING count(r.id) > 0
ORDER BY points DESC, p.name
LIMIT 50
