-- One query a line, over r(id, a, b, s), t(id, a, c, s) and u(id, b, d, s).

-- Names and lists
SELECT *, r.*, a + 1, (a), abs(b), CASE WHEN a > 1 THEN 1 END, s::text, (SELECT max(d) FROM u), EXISTS (SELECT FROM u), NULL, 'x' FROM r
SELECT x, y, d FROM u AS v (x, y)
TABLE u
SELECT 1 WHERE false
SELECT count(*) FROM r, t, u
SELECT 1 FROM r, u WHERE r.id < 2
SELECT a FROM r, t -- fails

-- Joins
SELECT * FROM r JOIN t USING (a)
SELECT * FROM r LEFT JOIN t USING (a, s)
SELECT * FROM r RIGHT JOIN t USING (a)
SELECT *, r.a, t.a FROM r FULL JOIN t USING (a)
SELECT * FROM r NATURAL JOIN u
SELECT * FROM r NATURAL FULL JOIN t NATURAL LEFT JOIN u
SELECT * FROM r LEFT JOIN (t JOIN u ON t.c = u.d) ON r.a = t.a AND r.b > 2
SELECT j.a, j.c FROM (r JOIN t USING (a)) AS j
SELECT r.id, t.id FROM r LEFT JOIN t ON r.a = t.a WHERE t.c > 2
SELECT r.id, t.id FROM r LEFT JOIN t ON r.a = t.a WHERE t.c IS NULL OR r.b = 1
SELECT r.id, t.id FROM r FULL JOIN t ON r.a = t.a AND t.c = 1 WHERE r.b < 3
SELECT r.id, t.id FROM r FULL JOIN t ON r.a = t.a WHERE t.c < 3
SELECT r.id, t.id FROM r LEFT JOIN t ON r.a = t.a WHERE r.a = 3
SELECT r.id, u.id FROM r LEFT JOIN u ON r.a < u.b - 8
SELECT r.id, u.id FROM r LEFT JOIN u ON false
SELECT r.id, u.id FROM r JOIN u ON r.a IS NOT DISTINCT FROM u.b
SELECT r.id, u.id FROM r JOIN u ON r.a = u.b * 1.0
SELECT * FROM r JOIN (SELECT d * 1.0 AS a FROM u) x USING (a)
SELECT r.id, one FROM r LEFT JOIN (SELECT b, 1 AS one FROM u) x ON x.b = r.a
SELECT r.id, t.id, u.id FROM r, t, u WHERE r.a = t.a AND t.a = u.b AND u.b > 3 AND r.b = r.a - 3
SELECT r.id, t.id FROM r, t WHERE r.a = t.a AND r.b = t.a
SELECT r.id, t.id, u.id FROM r, t, u WHERE r.id + t.id = u.id - 3
SELECT r.id, t.id FROM r, t WHERE (r.a = t.a AND r.b = 1 AND t.c = 2) OR (r.a = t.a AND r.b = 3)
SELECT t.a, count(*) FROM r LEFT JOIN t ON r.a = t.a GROUP BY t.a
SELECT r.a, count(*) FROM r FULL JOIN t ON r.a = t.a GROUP BY r.a
SELECT r.a, count(*) FROM r RIGHT JOIN t ON r.a = t.a GROUP BY r.a
SELECT r.id, t.id FROM r LEFT JOIN t ON r.a = t.a AND t.c IN (SELECT d FROM u WHERE u.b > r.b)
SELECT r.id, t.id FROM r JOIN t ON r.a = t.a AND EXISTS (SELECT 1 FROM u WHERE u.d = t.c AND u.s = r.s)

-- Subqueries
SELECT id FROM r WHERE a IN (SELECT b FROM u)
SELECT id FROM r WHERE a NOT IN (SELECT b FROM u)
SELECT id FROM r WHERE a NOT IN (SELECT b FROM u WHERE b IS NOT NULL)
SELECT id FROM r WHERE a NOT IN (SELECT a FROM t WHERE t.c = r.b)
SELECT id, a IN (SELECT a FROM t WHERE t.s = r.s), a > ALL (SELECT d FROM u), a <= ANY (SELECT c FROM t WHERE t.a = r.b) FROM r
SELECT id, (a, b) IN (SELECT a, c FROM t), (a, s) NOT IN (SELECT b, s FROM u), (a, b) < ANY (SELECT d, b FROM u) FROM r
SELECT id FROM r WHERE NOT EXISTS (SELECT 1 FROM t WHERE t.a = r.a AND t.c > r.b)
SELECT id FROM r WHERE NOT EXISTS (SELECT 1 FROM u WHERE r.a > 5)
SELECT id FROM r WHERE b = 1 OR EXISTS (SELECT 1 FROM t WHERE t.a = r.a AND c = 0 LIMIT 1)
SELECT id, EXISTS (SELECT count(*) FROM t WHERE t.a = r.a), EXISTS (SELECT 1 FROM t WHERE t.a = r.a OFFSET 3) FROM r
SELECT id, (SELECT count(*) FROM t WHERE t.a = r.a) FROM r
SELECT id FROM r WHERE (SELECT count(c) FROM t WHERE t.a = r.id) = 0
SELECT id, (SELECT count(*) + r.b FROM t WHERE t.a + 1 = r.a) FROM r
SELECT id, (SELECT coalesce(sum(c), -1) FROM t WHERE t.a < r.a) FROM r
SELECT id, (SELECT count(*) FROM t WHERE t.a = r.a HAVING count(*) < 3) FROM r
SELECT id, (SELECT count(*) FROM t WHERE t.a = r.a GROUP BY t.a) FROM r
SELECT id, (SELECT count(*) FROM t WHERE t.a = r.a OR r.a IS NULL) FROM r
SELECT id, (SELECT sum(c * r.b) FROM t WHERE t.a = r.a) FROM r
SELECT id, (SELECT coalesce(t.c, 99) FROM t WHERE t.id = r.id) FROM r
SELECT id, (SELECT r.a), (SELECT r.a + 1 WHERE r.b > 2), (SELECT r.b FROM u WHERE u.id = r.a) FROM r
SELECT id, (SELECT t.id FROM t WHERE t.a = r.a ORDER BY c DESC, id LIMIT 1) FROM r
SELECT id, (SELECT t.id FROM t WHERE t.a > r.a ORDER BY id LIMIT 1 OFFSET 2) FROM r
SELECT id, (SELECT c FROM t WHERE t.a = r.a) FROM r -- fails
SELECT id, (SELECT c FROM t) FROM r -- fails
SELECT id, (SELECT c FROM t) FROM r WHERE id < 0
SELECT id, (SELECT count(*) FROM t WHERE t.a = r.a AND EXISTS (SELECT 1 FROM u WHERE u.d = t.c AND u.b > r.b)) FROM r
SELECT id, (SELECT max((SELECT count(*) FROM u WHERE u.b < t.c + r.b)) FROM t WHERE t.s = r.s) FROM r
SELECT id FROM r WHERE EXISTS (SELECT 1 FROM t WHERE t.a = r.a AND NOT EXISTS (SELECT 1 FROM u WHERE u.s = r.s AND u.d = t.c))
SELECT id, (SELECT count(*) FROM (SELECT a FROM t WHERE c = r.b UNION SELECT d FROM u WHERE u.s = r.s) x) FROM r
SELECT id, (SELECT count(*) FROM (SELECT a FROM t WHERE c = r.b EXCEPT ALL SELECT b FROM u WHERE u.s = r.s) x) FROM r
SELECT id, (SELECT count(*) FROM t LEFT JOIN u ON u.d = t.c AND u.b > r.a WHERE t.s = r.s) FROM r
SELECT id, (SELECT count(*) FROM (SELECT * FROM t WHERE c = r.b) x FULL JOIN (SELECT * FROM u WHERE s = r.s) y ON x.a = y.b) FROM r
SELECT id, (SELECT max(n) FROM (SELECT rank() OVER (ORDER BY c) n FROM t WHERE t.a = r.a) x) FROM r
SELECT id, (SELECT count(DISTINCT c) FROM t WHERE t.s = r.s), (SELECT sum(v) FROM (VALUES (r.a), (r.b), (1)) x (v)) FROM r
SELECT id, (WITH w AS (SELECT c, count(*) n FROM t WHERE t.a = r.a GROUP BY c) SELECT count(*) FROM w x, w y WHERE x.n <= y.n) FROM r
SELECT id, ARRAY(SELECT c FROM t WHERE t.a = r.a ORDER BY id DESC) FROM r
SELECT a, (SELECT count(*) FROM t WHERE t.a = r.a), sum((SELECT max(d) FROM u WHERE u.b > r.b)) FROM r GROUP BY a
SELECT a FROM r GROUP BY a HAVING count(*) IN (SELECT b FROM u) OR EXISTS (SELECT 1 FROM t WHERE t.id = max(r.id))
SELECT (SELECT count(*) FROM t WHERE t.a = r.a) AS n, count(*) FROM r GROUP BY 1
SELECT (SELECT max(r.a)) FROM r
SELECT (SELECT count(*) FROM t WHERE t.a = r.b) FROM r GROUP BY a -- fails
SELECT id, (SELECT count(*) FROM t WHERE t.a = r.a) AS n FROM r ORDER BY n DESC, id LIMIT 7
SELECT id, (SELECT count(*) FROM t WHERE t.a < r.a) FROM r ORDER BY id DESC LIMIT 7
SELECT r.id, x.* FROM r, LATERAL (SELECT id, c FROM t WHERE t.a = r.a ORDER BY id LIMIT 2) x
SELECT r.id, x.* FROM r LEFT JOIN LATERAL (SELECT r.b + c AS n, 5 AS five FROM t WHERE t.a = r.a) x ON n > 4
SELECT r.id, x.* FROM r LEFT JOIN LATERAL (SELECT count(*) n FROM t WHERE t.a = r.a) x ON n > 2
SELECT r.id, x.*, y.* FROM r CROSS JOIN LATERAL (SELECT r.a * 2 AS n) x JOIN LATERAL (SELECT max(id) FROM t WHERE t.id < x.n) y ON y.max > 4
SELECT r.id, x.* FROM r, LATERAL (SELECT c, count(*) FROM t WHERE t.a = r.a GROUP BY c) x

-- What must not fail
SELECT id FROM r WHERE b <> 0 AND a / b > 1
SELECT q FROM (SELECT b, a / b AS q FROM r) x WHERE b <> 0
SELECT q FROM (SELECT b - 1 AS k, a / b AS q FROM r) x WHERE k <> -1 AND q > 0
SELECT q FROM (SELECT b, a / b AS q FROM r) x JOIN (VALUES (1), (2)) v (b) USING (b)
SELECT id, (SELECT 10 / c FROM t WHERE t.id = r.id AND t.c = r.b) FROM r WHERE b > 0
SELECT id, (SELECT sum(10 / c) FROM t WHERE t.c = r.b) FROM r WHERE b > 0
SELECT id, CASE WHEN b <> 0 THEN (SELECT sum(c / r.b) FROM t) END FROM r
SELECT id, CASE WHEN id < 0 THEN (SELECT c FROM t WHERE t.a = r.a) ELSE 0 END, coalesce(id, (SELECT c FROM t)) FROM r
SELECT id FROM r WHERE b = 0 OR EXISTS (SELECT 1 FROM t WHERE t.a / r.b = 3)
SELECT id FROM r WHERE b > 0 AND a IN (SELECT 10 / c FROM t WHERE t.c = r.b)
SELECT id, (SELECT count(*) FROM t WHERE t.c = r.b AND 10 / c > 2), (SELECT 1 FROM t WHERE 10 / c > 2 AND t.c = r.b AND t.id = r.id) FROM r WHERE b > 0
SELECT id, (SELECT q FROM (SELECT id, c, 10 / c AS q FROM t) x WHERE x.id = r.id AND x.c = r.b) FROM r WHERE b > 0
SELECT b, q, n FROM (VALUES (1), (2), (99)) v (b) LEFT JOIN (SELECT b, a / b AS q, coalesce(a + 1, 0) AS n FROM r) x USING (b)
SELECT q FROM (SELECT b, a / b AS q FROM r) x WHERE EXISTS (SELECT FROM u WHERE u.id = x.b AND u.id = 2)
SELECT b, sum(a) / b FROM r GROUP BY b HAVING b > 0
SELECT 1 / b FROM r -- fails

-- Common tables
WITH w AS (SELECT a, count(*) n FROM r GROUP BY a) SELECT * FROM w WHERE n = (SELECT max(n) FROM w)
WITH w AS (SELECT a, count(*) n FROM r GROUP BY a) SELECT t.id, w.n FROM w, t WHERE w.a = t.a AND t.id IN (SELECT r.id FROM r JOIN w ON w.n = r.b)
WITH w (x, y) AS MATERIALIZED (SELECT a, a FROM r) SELECT count(*), sum(p.x), sum(q.y) FROM w p JOIN w q ON p.x = q.y + 1
WITH w AS (SELECT r.id, c FROM r JOIN t USING (a)), v AS (SELECT id FROM w UNION ALL SELECT c FROM w) SELECT count(*) FROM v p, v q WHERE p.id = q.id
WITH w AS (SELECT DISTINCT a FROM r) SELECT a FROM w UNION ALL SELECT t.id FROM t WHERE a > (SELECT avg(a) FROM w) UNION ALL SELECT count(*) FROM w
WITH w AS (SELECT DISTINCT a FROM r) SELECT count(*) FROM w x, w y
WITH w AS (SELECT random() AS x) SELECT p.x = q.x FROM w p, w q
WITH r AS (SELECT id + 1 AS id FROM r), unused AS (SELECT 1 / b FROM u) SELECT sum(id) FROM r

-- Set operations and VALUES
SELECT a, s FROM r UNION SELECT a, s FROM t
SELECT a FROM r UNION ALL SELECT d * 1.5 FROM u UNION ALL SELECT NULL UNION ALL SELECT '7'
SELECT a, b FROM r INTERSECT SELECT a, c FROM t
SELECT a FROM r INTERSECT ALL SELECT a FROM t
SELECT a, s FROM r EXCEPT SELECT a, s FROM t
SELECT a, a FROM r EXCEPT ALL SELECT a, a FROM t
SELECT a FROM r UNION ALL SELECT b FROM r EXCEPT SELECT c FROM t INTERSECT SELECT d FROM u UNION ALL SELECT b FROM u
SELECT a FROM r UNION ALL SELECT b FROM r UNION SELECT c FROM t UNION ALL SELECT d FROM u
(SELECT id FROM r ORDER BY id LIMIT 3) UNION ALL (SELECT id FROM t ORDER BY id DESC LIMIT 2) ORDER BY 1 DESC
SELECT k, count(*) FROM (SELECT 'r' AS k, a FROM r UNION ALL SELECT 't', a FROM t) x WHERE k = 't' AND a > 3 GROUP BY k
SELECT count(*) FROM (SELECT a FROM r UNION ALL SELECT a FROM t) x
VALUES (1, 'a'), (2.5, NULL), ((SELECT max(id) FROM u), 'c') ORDER BY column1 DESC
SELECT 1 UNION SELECT 2 UNION SELECT 1 UNION ALL SELECT 2
SELECT a FROM r UNION SELECT s FROM r -- fails

-- Grouping
SELECT a % 3 AS k, count(*), sum(b) FILTER (WHERE s = 'p'), avg(b), min(s) FROM r GROUP BY k HAVING count(*) > 1
SELECT (a + b) * 2, count(*) FROM r GROUP BY a + b
SELECT b AS a, count(*) FROM r GROUP BY a, b
SELECT count(*), sum(a), max(s) FROM r WHERE id < 0
SELECT count(*) FROM r WHERE false
SELECT 5, count(*) FROM r WHERE id < 0 GROUP BY 1
SELECT 1 FROM r HAVING count(*) > 1000
SELECT 1 FROM r HAVING true
SELECT s, count(DISTINCT a), sum(DISTINCT a), count(*), max(b) FROM r GROUP BY s
SELECT count(DISTINCT a), count(DISTINCT s), array_agg(DISTINCT b) FROM r
WITH w AS MATERIALIZED (SELECT * FROM r) SELECT s, count(DISTINCT a + 1), avg(DISTINCT a + 1), count(b), sum(b), min(id) FROM w GROUP BY s
WITH w AS MATERIALIZED (SELECT * FROM r) SELECT count(DISTINCT a), count(*), sum(b) FROM w WHERE id < 0
SELECT b, string_agg(s, '' ORDER BY id), percentile_cont(0.5) WITHIN GROUP (ORDER BY a) FROM r GROUP BY b
SELECT array_agg(id) FROM (SELECT id FROM r ORDER BY a DESC, id) x
SELECT b, s, count(*), sum(b), grouping(b, s) FROM r GROUP BY ROLLUP (b, s)
SELECT b, s, count(*) FROM r GROUP BY CUBE (b, s) HAVING b IS NULL
SELECT a, b, s, max(id) FROM r GROUP BY s, GROUPING SETS ((a, b), a, ())
SELECT b, count(*) FROM r WHERE id < 0 GROUP BY GROUPING SETS (b, (), ())
SELECT a, b FROM r GROUP BY a -- fails
SELECT sum(count(*)) FROM r -- fails

-- Windows, DISTINCT and order
SELECT id, row_number() OVER w, sum(a) OVER (w ROWS 2 PRECEDING), lag(s, 1, 'z') OVER w FROM r WINDOW w AS (PARTITION BY b ORDER BY id)
SELECT id, rank() OVER (ORDER BY a DESC), count(*) OVER (), max(id) OVER (PARTITION BY a % 2, s) FROM r
SELECT a, sum(count(*)) OVER (ORDER BY a) FROM r GROUP BY a
SELECT * FROM (SELECT id, b, row_number() OVER (PARTITION BY b ORDER BY id) n FROM r) x WHERE n <= 2 AND b > 1 AND id > 3
SELECT id FROM r ORDER BY row_number() OVER (ORDER BY a, id) DESC
SELECT DISTINCT a + 1, s FROM r ORDER BY a + 1 DESC NULLS LAST, s
SELECT DISTINCT count(*) FROM r GROUP BY a ORDER BY count(*)
SELECT DISTINCT ON (b) b, id FROM r ORDER BY b, a DESC, id
SELECT DISTINCT ON (a % 2, s) max(id) FROM r GROUP BY a, s ORDER BY s, a % 2, max(id) LIMIT 5
SELECT DISTINCT a FROM r ORDER BY b -- fails
SELECT -id AS id FROM r ORDER BY id LIMIT 5 OFFSET 3
SELECT -id AS id FROM r ORDER BY id + 0 OFFSET 55
SELECT a + b AS n, s FROM r GROUP BY a + b, s ORDER BY count(*) DESC, n, s FETCH FIRST 4 ROWS ONLY
SELECT a FROM r ORDER BY a FETCH FIRST 2 ROWS WITH TIES
SELECT id FROM r ORDER BY id LIMIT NULL OFFSET 58
SELECT id FROM r LIMIT 0
SELECT count(*) FROM (SELECT * FROM r LIMIT 10 OFFSET 55) x
SELECT * FROM (SELECT id, a FROM r ORDER BY id LIMIT 10) x WHERE a > 5

-- A subquery that reads a key of grouping sets
SELECT a, b, (SELECT count(*) FROM t WHERE t.a = r.a), (SELECT r.b) FROM r GROUP BY ROLLUP (a, b)

-- Functions that give rows
SELECT id, e FROM u, unnest(ARRAY[b, d]) AS e
SELECT id, unnest(ARRAY[b, d]) + 1 FROM u
SELECT unnest(ARRAY[a, b]) AS e, count(*) FROM r GROUP BY 1
SELECT unnest(array_agg(DISTINCT s)) FROM r
SELECT id, x.e FROM u LEFT JOIN unnest(ARRAY[b, d]) x (e) ON e > 6
SELECT id FROM r WHERE 3 IN (SELECT unnest(ARRAY[a, b]))
SELECT g, count(a) FROM generate_series(0, 14) g LEFT JOIN r ON a = g GROUP BY g
SELECT generate_series(1, 3), 'x'
