/* Fills an in-memory database, then queries and changes it with much of SQL. */
#include "sqlite3.h"
#include "workload.h"

static sqlite3 *db;

static void query(const char *sql) {
  while (*sql) {
    sqlite3_stmt *statement;
    int status = sqlite3_prepare_v2(db, sql, -1, &statement, &sql);
    while (statement && (status = sqlite3_step(statement)) == SQLITE_ROW) {
      for (int column = 0; column < sqlite3_column_count(statement); column++) {
        const unsigned char *text = sqlite3_column_text(statement, column);
        mix_bytes(text, (size_t)sqlite3_column_bytes(statement, column));
      }
    }
    if (status != SQLITE_DONE) {
      fprintf(stderr, "%s\n", sqlite3_errmsg(db));
      exit(1);
    }
    sqlite3_finalize(statement);
  }
}

static void fill(void) {
  static unsigned char text[20000];
  fill_sample(text, sizeof text, 0);
  query("CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT COLLATE NOCASE UNIQUE, region INT, data TEXT);"
        "CREATE TABLE sale(id INTEGER PRIMARY KEY, customer INT REFERENCES customer ON DELETE CASCADE,"
        "  amount REAL CHECK(amount >= 0), day INT, note TEXT);"
        "CREATE TABLE total(customer INT PRIMARY KEY, changes INT) WITHOUT ROWID;"
        "CREATE INDEX by_customer ON sale(customer, day);"
        "CREATE TRIGGER counted AFTER UPDATE ON sale BEGIN INSERT INTO total VALUES(new.customer, 1)"
        "  ON CONFLICT DO UPDATE SET changes = changes + 1; END;"
        "PRAGMA foreign_keys = ON; BEGIN");
  for (int id = 0; id < 400; id++) {
    char *sql = sqlite3_mprintf("INSERT INTO customer VALUES(%d, '%.8q-%x', %u, json_object('score', %.3f,"
                                " 'tags', json_array(%lld, %Q)))",
                                id, text + id * 9, id, random_below(12), id / 7.0, id * 1000000007LL, "it's");
    query(sql);
    sqlite3_free(sql);
  }
  sqlite3_stmt *insert;
  CHECK(sqlite3_prepare_v2(db, "INSERT INTO sale VALUES(NULL, ?, ?, ?, ?)", -1, &insert, NULL) == SQLITE_OK);
  for (int row = 0; row < 6000; row++) {
    sqlite3_bind_int(insert, 1, (int)random_below(400));
    sqlite3_bind_double(insert, 2, random_below(100000) / 100.0);
    sqlite3_bind_int64(insert, 3, random_below(730));
    sqlite3_bind_text(insert, 4, (char *)text + random_below(19000), 10 + row % 70, SQLITE_STATIC);
    CHECK(sqlite3_step(insert) == SQLITE_DONE && sqlite3_reset(insert) == SQLITE_OK);
  }
  sqlite3_finalize(insert);
  query("COMMIT; CREATE INDEX by_note ON sale(substr(note, 1, 6)) WHERE amount > 100; ANALYZE");
}

static void run_round(void) {
  CHECK(sqlite3_open(":memory:", &db) == SQLITE_OK);
  fill();
  query("SELECT * FROM sqlite_stat1 ORDER BY 1, 2");
  end_phase("fill");
  query("SELECT region, count(*), sum(amount), avg(day), max(note) FROM sale JOIN customer c ON c.id = customer"
        "  GROUP BY region HAVING count(*) > 5 ORDER BY 3 DESC;"
        "SELECT name, (SELECT max(amount) FROM sale WHERE customer = c.id) FROM customer c ORDER BY name;"
        "SELECT count(*) FROM sale a LEFT JOIN sale b ON a.customer = b.customer AND b.day BETWEEN a.day AND a.day + 60;"
        "SELECT day FROM sale WHERE amount < 50 UNION SELECT id FROM customer"
        "  EXCEPT SELECT day FROM sale WHERE customer IN (1, 2, 3, 5, 8);"
        "SELECT DISTINCT note FROM sale ORDER BY note DESC LIMIT 500 OFFSET 100");
  end_phase("joins");
  query("SELECT rank() OVER w, sum(amount) OVER (w ROWS 3 PRECEDING), lag(day) OVER w FROM sale WHERE id < 1500"
        "  WINDOW w AS (PARTITION BY customer % 20 ORDER BY day, id);"
        "WITH RECURSIVE walk(n, x) AS (SELECT 1, 27 UNION ALL SELECT n + 1,"
        "  CASE x & 1 WHEN 1 THEN 3 * x + n ELSE x >> 1 END % 1000003 FROM walk WHERE n < 8000)"
        "  SELECT sum(x), group_concat(x % 10, '') FROM walk");
  end_phase("windows");
  query("SELECT count(*) FROM sale WHERE note LIKE '%qui%ing%' OR note GLOB '*[0-9][0-9]-*';"
        "SELECT upper(trim(note)), replace(note, 'an', 'AN'), hex(substr(note, 3, 4)), printf('%10.2f|%e', amount, day),"
        "  round(amount / 3, 2), CAST(amount AS INT), strftime('%Y-%m-%d %j %w', '2020-01-01', day || ' days')"
        "  FROM sale WHERE id % 6 = 0;"
        "SELECT data ->> '$.score', json_set(data, '$.tags[#]', region), key, atom FROM customer, json_each(data, '$.tags')");
  end_phase("functions");
  query("BEGIN; UPDATE sale SET amount = amount * 1.1, note = note || '!' WHERE day % 3 = 0;"
        "SAVEPOINT s; DELETE FROM sale WHERE day > 400; ROLLBACK TO s;"
        "DELETE FROM customer WHERE region = 3 RETURNING id; COMMIT;"
        "CREATE VIEW busy AS SELECT * FROM total WHERE changes > 4; ALTER TABLE total RENAME COLUMN changes TO n;"
        "SELECT * FROM busy; VACUUM; PRAGMA integrity_check; PRAGMA page_count");
  mix((uint64_t)sqlite3_exec(db, "INSERT INTO sale(amount) VALUES(-1)", NULL, NULL, NULL));
  mix_bytes(sqlite3_errmsg(db), strlen(sqlite3_errmsg(db)));
  end_phase("changes");
  CHECK(sqlite3_close(db) == SQLITE_OK);
}
