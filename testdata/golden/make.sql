-- How the tables beside this file were made. They stand for version 1 of the stored format, so they are never made again.
-- memory://tables is this folder, which keeps any machine's paths out of them.

CREATE TABLE crm (id INT, name TEXT, city TEXT, phone TEXT, plan TEXT, credit DECIMAL(8, 3), fax TEXT, secret TEXT) AS VALUES
  (1, 'Acme', 'Leeds', '101', 'basic', 1.5, 'f1', 's'), (2, 'Birch', 'Oslo', '102', 'pro', 2.25, NULL, 's'),
  (3, 'Cobalt', 'Lyon', '103', 'basic', NULL, 'f3', 's'), (4, 'Delta', 'Porto', '104', 'pro', 4, 'f4', 's'),
  (5, 'Elm', 'Graz', '105', 'basic', 5, 'f5', 's');

-- A value of each type that Delta lacks, and of each that needs a companion column.
CREATE TABLE typed AS SELECT value AS id,
  arrow_cast(1767225600123456789 + value, 'Timestamp(ns, "Asia/Tokyo")') AS nanos,
  arrow_cast(1767225600000 + value, 'Date64') AS day64,
  arrow_cast(1767225600 + value, 'Timestamp(s)') AS naive,
  arrow_cast('1844674407370955160' || value, 'UInt64') AS unsigned,
  arrow_cast(repeat('9', 45) || value, 'Decimal256(50, 2)') AS wide,
  arrow_cast(value * 0.5, 'Float16') AS half,
  TIME '09:30:00.000000001' AS clock,
  arrow_cast(value, 'Duration(ms)') AS took,
  INTERVAL '1 month 2 days 3 seconds' AS span,
  arrow_cast(arrow_cast('x' || value, 'Binary'), 'FixedSizeBinary(2)') AS bytes,
  [named_struct('at', arrow_cast(value, 'Timestamp(ns)')), NULL] AS nested,
  MAP {'k': value} AS pairs,
  NULL AS nothing
FROM generate_series(1, 9);

CREATE VIEW source AS SELECT crm.*, typed.* EXCLUDE (id), 'first' AS batch FROM crm JOIN typed ON crm.id = typed.id;

-- Loads 1 to 3: snapshots, the last of which changes nothing.
CALL load(source, into => 'memory://tables/history', as_of => '2026-01-01', key => 'id', ignore => 'batch', exclude => 'secret',
  trim => true, round => 'credit=2', alias => 'town=city');
CALL integrate('memory://tables/history', into => 'memory://tables/dimension', scd1 => 'phone', scd3 => 'plan',
  open_start => '1900-01-01', open_end => '9999-12-31');
UPDATE crm SET city = 'Bergen' WHERE id = 2;
UPDATE crm SET plan = 'pro', phone = '199' WHERE id = 1;
DELETE FROM crm WHERE id = 4;
CALL load(source, into => 'memory://tables/history', as_of => '2026-01-03');
CALL load(source, into => 'memory://tables/history', as_of => '2026-01-05');

-- A partial load that changes nothing, a feed with its own times, and a delete of a key that is not live. Two leave echoes.
CALL load((SELECT * FROM source WHERE id = 3), into => 'memory://tables/history', as_of => '2026-01-07', mode => 'partial');
UPDATE crm SET city = 'Wien' WHERE id = 5;
CALL load((SELECT *, 'U' AS op, TIMESTAMP '2026-01-08 09:00:00' AS logged FROM source WHERE id = 5),
  into => 'memory://tables/history', mode => 'changes', change_column => 'op', sequence_by => 'logged');
CALL load((SELECT 9::INT AS id, 'D' AS _change), into => 'memory://tables/history', as_of => '2026-01-09', mode => 'changes');

-- A snapshot of one scope, which is integrated and then undone, and a late one, which is then replaced.
CALL load((SELECT * REPLACE ('Nice' AS city) FROM source), into => 'memory://tables/history', as_of => '2026-01-10', where => 'id = 3');
CALL integrate('memory://tables/history', into => 'memory://tables/dimension');
CALL undo('memory://tables/history', load => 7);
CALL load((SELECT * REPLACE ('Yrok' AS city) FROM source), into => 'memory://tables/history', as_of => '2026-01-04', where => 'id = 1');
CALL load((SELECT * REPLACE ('York' AS city) FROM source), into => 'memory://tables/history', as_of => '2026-01-04', where => 'id = 1',
  replace => true);

-- A redefinition: one column each is renamed, dropped, widened and added.
CREATE VIEW later AS SELECT * EXCLUDE (phone, fax), phone AS mobile, CASE WHEN id = 2 THEN 'A' END AS rating FROM source;
CALL load(later, into => 'memory://tables/history', as_of => '2026-01-11', rename => 'phone=mobile', drop => 'fax', cast => 'id=bigint');
CALL integrate('memory://tables/history', into => 'memory://tables/dimension');
CALL compact('memory://tables/history', retain => '0');
CALL compact('memory://tables/dimension', retain => '0');

-- A load that the dimension has not seen.
UPDATE crm SET plan = 'team' WHERE id = 1;
CALL load(later, into => 'memory://tables/history', as_of => '2026-01-12');
CALL digest('memory://tables/history', output => 'memory://tables/history.digest');

-- An imported SCD2 table with a key of two columns and another algorithm, and then a Parquet snapshot that comes twice.
CALL load((SELECT * FROM (VALUES ('EU', 1, 'oak', DATE '2025-01-01', DATE '2025-06-01'), ('EU', 1, 'ash', DATE '2025-06-01', NULL),
  ('US', NULL, 'elm', DATE '2025-01-01', DATE '2025-03-01')) AS t(region, line, wood, _valid_from, _valid_to)),
  into => 'memory://tables/imported', mode => 'scd2', key => 'region,line', algorithm => 'md5', fold_case => true);
COPY (SELECT 'eu' AS region, 1 AS line, 'yew' AS wood) TO 'memory://tables/woods.parquet';
CALL load('memory://tables/woods.parquet', into => 'memory://tables/imported', as_of => '2026-01-01');
CALL load('memory://tables/woods.parquet', into => 'memory://tables/imported', as_of => '2026-01-02');

-- A dimension that is fed change sets, with other names for its columns.
CALL integrate((SELECT id, city, 'I' AS _change FROM crm), into => 'memory://tables/fed', key => 'id', as_of => '2026-01-01',
  preset => 'dbt', deletes => 'close', output => 'memory://tables/fed.csv');
CALL integrate((SELECT 1::INT AS id, 'Leeds' AS city, 'D' AS _change), into => 'memory://tables/fed', as_of => '2026-01-02',
  output => 'memory://tables/fed.csv');

-- Last, the test that runs this lands an empty change set in a file and loads it, which SQL cannot do.
