-- Joins over the tables of published_test.go, where k is skewed, repeats and may be NULL.
-- Each must be run by the strategies named after it, when they are forced.
SELECT * FROM facts f JOIN keyed y ON f.k = y.k -- symmetric fetch semi bloom hierarchical broadcast
SELECT f.id, f.s, o.id, o.s FROM facts f JOIN others o ON f.k = o.k WHERE o.n < 3 -- symmetric semi bloom hierarchical broadcast
SELECT count(*) FROM facts f JOIN others o ON f.k = o.k -- symmetric bloom hierarchical broadcast
SELECT f.s, o.id FROM facts f JOIN others o ON f.k = o.k AND f.n = o.n AND f.id < o.id -- symmetric semi bloom hierarchical
SELECT f.id, o.s FROM facts f JOIN others o ON f.k IS NOT DISTINCT FROM o.k WHERE f.n = 1 -- symmetric semi hierarchical
SELECT f.id, y.s FROM facts f JOIN keyed y ON f.k IS NOT DISTINCT FROM y.k WHERE f.n = 1 -- symmetric semi
SELECT f.id, y.s FROM facts f JOIN keyed y ON f.k + 1 = y.k WHERE y.n > 2 -- symmetric fetch semi bloom hierarchical
SELECT f.id, y.s FROM facts f JOIN keyed y ON f.k::numeric / 2 = y.k -- symmetric semi bloom hierarchical
SELECT f.id, y.id FROM facts f JOIN keyed y ON f.k = y.k AND f.n = 12 / y.n WHERE y.n <> 0
SELECT * FROM facts f LEFT JOIN keyed y ON f.k = y.k AND y.n < 4 AND f.n <> y.n -- fetch semi bloom broadcast
SELECT * FROM keyed y LEFT JOIN facts f ON f.k = y.k AND f.n = 2 -- semi bloom broadcast
SELECT * FROM facts f RIGHT JOIN others o ON f.k = o.k AND f.n = o.n -- semi bloom broadcast
SELECT * FROM facts f FULL JOIN others o ON f.k = o.k AND f.n = o.n -- semi
SELECT * FROM facts f FULL JOIN keyed y ON f.k = y.k AND f.n = y.n -- semi
SELECT * FROM facts WHERE k IN (SELECT k FROM keyed WHERE n = 1) -- fetch semi bloom broadcast
SELECT * FROM facts f WHERE EXISTS (SELECT 1 FROM others o WHERE o.k = f.k AND o.n > f.n) -- semi bloom broadcast
SELECT * FROM facts f WHERE NOT EXISTS (SELECT 1 FROM keyed y WHERE y.k = f.k AND y.n > f.n) -- fetch semi bloom broadcast
SELECT * FROM facts f WHERE NOT EXISTS (SELECT 1 FROM others o WHERE o.k = f.k) -- semi bloom broadcast
SELECT id, s FROM facts f WHERE n NOT IN (SELECT n FROM others o WHERE o.k = f.k) -- semi bloom broadcast
SELECT s, (SELECT o.s FROM others o WHERE o.id = f.k) FROM facts f -- semi bloom broadcast
SELECT f.s, count(*), min(o.s), max(y.s) FROM facts f JOIN others o USING (k) JOIN keyed y ON y.k = o.n GROUP BY 1 -- symmetric fetch semi bloom hierarchical
SELECT k, count(*) FROM (SELECT k FROM keyed UNION ALL SELECT id FROM facts UNION ALL SELECT k FROM others) x GROUP BY k
SELECT id, CASE WHEN n <> 0 THEN EXISTS (SELECT 1 FROM keyed y WHERE y.k = 12 / f.n) END FROM facts f
SELECT id, CASE WHEN n <> 0 THEN 12 / n IN (SELECT k FROM keyed) END FROM facts
SELECT id FROM facts f WHERE n <> 0 AND NOT EXISTS (SELECT 1 FROM keyed y WHERE y.k = 12 / f.n) -- fetch
SELECT x, y.s FROM generate_series(-1, 20) x LEFT JOIN keyed y ON y.k = x -- fetch

-- Replicated tables.
SELECT f.id, y.s FROM facts f JOIN copied y USING (k) -- fetch
SELECT y.id, f.id FROM copied y LEFT JOIN facts f ON f.k = y.k AND f.n = 0
SELECT y.id, f.id FROM copied y FULL JOIN facts f ON f.k = y.k AND f.n = 0
SELECT id FROM copied y WHERE NOT EXISTS (SELECT 1 FROM facts f WHERE f.k = y.k)
SELECT count(*), count(b.id) FROM facts f JOIN (copied a LEFT JOIN copied b ON a.n = b.k) ON f.k = a.k
SELECT count(*), sum(n) FROM copied

-- Keys and indexes.
SELECT * FROM keyed WHERE k = 0
SELECT * FROM keyed WHERE k IN (1, 2, 2, NULL, -5) AND n > 1
SELECT * FROM keyed WHERE k = 1.0 OR k IS NULL
SELECT * FROM copied WHERE k = 1 OR k = 3
SELECT count(*) FROM keyed WHERE k = -5
SELECT * FROM keyed a JOIN keyed b USING (k) WHERE k = 2
SELECT * FROM facts WHERE k > 5 AND k < 8
SELECT k FROM facts WHERE k BETWEEN 9 AND 7
SELECT count(*), sum(n) FROM facts WHERE k = 7

-- Recursion.
WITH RECURSIVE w(k) AS (SELECT 3 UNION SELECT y.id FROM w JOIN keyed y USING (k)) TABLE w
WITH RECURSIVE w(k, d) AS (SELECT k, 0 FROM others WHERE n = 1 UNION ALL SELECT f.id, d + 1 FROM facts f, w WHERE f.k = w.k AND d < 2 AND f.n < 3) SELECT d, count(*), sum(k) FROM w GROUP BY d
WITH RECURSIVE w(k, s) AS (SELECT 0, NULL UNION SELECT y.n, o.n::text FROM w LEFT JOIN keyed y USING (k) LEFT JOIN others o ON o.id = y.id) TABLE w
WITH RECURSIVE w(k) AS (SELECT k FROM keyed UNION SELECT k * 2 FROM w WHERE k < 500 AND k NOT IN (SELECT id FROM others WHERE n = 2)) SELECT count(*), sum(k) FROM w
WITH RECURSIVE w(k) AS (SELECT 3 UNION SELECT (SELECT max(f.id) FROM facts f WHERE f.k < w.k % 9) FROM w) TABLE w
WITH RECURSIVE w(k) AS (SELECT min(a) FROM e UNION SELECT b FROM w JOIN e ON a = k), e(a, b) AS (SELECT DISTINCT k, id FROM others) SELECT count(*) FROM w x JOIN w y ON x.k = y.k + 1
WITH RECURSIVE w(k) AS (VALUES (1), (1) UNION (WITH p AS (SELECT k FROM w GROUP BY k) SELECT k + 3 FROM p WHERE k < 20 UNION ALL SELECT k * 2 FROM p WHERE k < 9)) TABLE w
WITH RECURSIVE w(k) AS (SELECT 1 UNION SELECT 2 UNION ALL SELECT k + 1 FROM w INTERSECT SELECT id FROM others WHERE id < 6) TABLE w
WITH RECURSIVE a(k) AS (SELECT 1 UNION SELECT k + 1 FROM a WHERE k < 4), b(k) AS (SELECT k FROM a UNION SELECT b.k * a.k FROM a, b WHERE b.k < 30) TABLE b
WITH RECURSIVE w(k) AS (SELECT n FROM others UNION SELECT k FROM w WHERE false) TABLE w
WITH RECURSIVE w(k) AS (SELECT 1 UNION ALL SELECT k + 1 FROM w) SELECT * FROM w LIMIT 5
WITH RECURSIVE w(k) AS (SELECT id FROM others WHERE id < 0 UNION SELECT f.id FROM w JOIN facts f USING (k)) SELECT count(*) FROM w
SELECT id, (WITH RECURSIVE w(k) AS (SELECT o.k UNION SELECT y.id FROM w JOIN keyed y USING (k) WHERE y.n <> o.n) SELECT count(*) FROM w) FROM others o WHERE id < 20
SELECT o.id, w.k FROM others o, LATERAL (WITH RECURSIVE w(k) AS (SELECT 0 UNION ALL SELECT k + 1 FROM w WHERE k < o.n) TABLE w) w WHERE id < 20
WITH RECURSIVE w(k) AS (SELECT 3 UNION SELECT f.id FROM w JOIN facts f USING (k) WHERE EXISTS (SELECT 1 FROM copied c WHERE c.k = f.n) AND f.n IN (SELECT n FROM others)) TABLE w
WITH RECURSIVE w(k, r) AS (SELECT id, 0::bigint FROM others WHERE id < 4 UNION ALL SELECT k + 1, rank() OVER (ORDER BY k) FROM w WHERE k < 6) TABLE w
WITH RECURSIVE w(k) AS (SELECT 4 UNION SELECT m FROM (SELECT max(k) + 1 AS m FROM (TABLE w) x) y WHERE m < 9) TABLE w
WITH RECURSIVE w(k, path) AS (SELECT 1, ARRAY[1] UNION ALL SELECT y.n, path || y.n FROM w JOIN keyed y USING (k) WHERE y.n <> ALL (path)) SELECT count(*), max(cardinality(path)) FROM w
WITH RECURSIVE w(k) AS (SELECT 3 UNION SELECT 6 / (k - 3) FROM w) TABLE w -- fails
