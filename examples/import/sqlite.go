package main

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"strings"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/driver"
)

// sqlite is one connection, for one goroutine at a time.
type sqlite struct {
	pool *sql.DB
	conn *sql.Conn
}

func openSQLite(ctx context.Context, path string) (*sqlite, error) {
	// An absolute path is always a file, where ":memory:" or "file:x" would mean something else.
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	pool, err := driver.Open(absolute, func(c *sqlite3.Conn) error {
		return c.Exec(`PRAGMA busy_timeout = 60000; PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL`)
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	conn, err := pool.Conn(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, errors.Join(err, pool.Close()))
	}
	return &sqlite{pool, conn}, nil
}

func (db *sqlite) close() {
	_, _ = db.conn.Close(), db.pool.Close() // all that matters is committed
}

// encoding gives each cell as its length plus one, or 0 for NULL, and then its text.
func (*sqlite) encoding(out *bytes.Buffer) func([]cell) {
	return func(cells []cell) {
		for _, c := range cells {
			if c.kind == nullCell {
				out.WriteByte(0)
				continue
			}
			out.Write(binary.AppendUvarint(out.AvailableBuffer(), uint64(len(c.text))+1))
			out.WriteString(c.text)
		}
	}
}

func (db *sqlite) transact(ctx context.Context, fn func(transaction) error) error {
	tx := sqliteTx{ctx, db.conn}
	// insert checks foreign keys itself, after all its rows, as COPY does in PostgreSQL.
	_, err := tx.exec(`BEGIN IMMEDIATE; PRAGMA defer_foreign_keys = ON`)
	if err == nil {
		err = fn(tx)
	}
	if err == nil {
		_, err = tx.exec(`COMMIT`)
	}
	if err != nil {
		_, _ = db.conn.ExecContext(context.WithoutCancel(ctx), `ROLLBACK`) // fails if SQLite has done so itself
	}
	return err
}

type sqliteTx struct {
	ctx  context.Context
	conn *sql.Conn
}

func (tx sqliteTx) exec(sql string, args ...any) (int64, error) {
	result, err := tx.conn.ExecContext(tx.ctx, sql, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (tx sqliteTx) query(sql string, args ...any) scanner {
	return tx.conn.QueryRowContext(tx.ctx, sql, args...)
}

// lock has nothing to do, since BEGIN IMMEDIATE shuts out every other writer.
func (sqliteTx) lock() error { return nil }

func (sqliteTx) storedName(name string) string { return name }

func (tx sqliteTx) describe(name string) (t table, err error) {
	// An INTEGER PRIMARY KEY fills itself, and a trigger may fill anything.
	var description []byte
	err = tx.query(`SELECT lower($1), NOT EXISTS (SELECT 1 FROM sqlite_schema WHERE type = 'trigger' AND lower(tbl_name) = lower($1)),
			json_object('columns', json_group_array(name),
				'required', json_group_array(name) FILTER (WHERE "notnull" AND dflt_value IS NULL AND NOT (pk AND upper(type) = 'INTEGER')))
		FROM pragma_table_info($1)`, name).Scan(&name, &t.plain, &description)
	if err != nil {
		return t, err
	}
	var lists struct{ Columns, Required []string }
	err = json.Unmarshal(description, &lists)
	if t.name, t.columns = quoteIdentifier(name), lists.Columns; t.plain {
		t.required = lists.Required
	}
	return t, err
}

func (tx sqliteTx) insert(f *input, rows iter.Seq[[]*row]) error {
	return tx.conn.Raw(func(driverConn any) error {
		conn := driverConn.(driver.Conn).Raw()
		defer conn.SetInterrupt(conn.SetInterrupt(tx.ctx))
		if err := conn.Exec("SAVEPOINT attempt"); err != nil {
			return err
		}
		outcome, end := insertEach(conn, f, rows), "RELEASE attempt"
		if refused, ok := errors.AsType[*refusal](outcome); ok && refused.undoneBy == nil {
			end = "ROLLBACK TO attempt; RELEASE attempt"
		} else if outcome != nil {
			return outcome
		}
		return cmp.Or(conn.Exec(end), outcome)
	})
}

func insertEach(conn *sqlite3.Conn, f *input, rows iter.Seq[[]*row]) error {
	parameters := strings.Repeat(", ?", len(f.Columns))[2:]
	statement, _, err := conn.Prepare("INSERT INTO " + f.Table + " " + columnList(f.Columns, "") + " VALUES (" + parameters + ")")
	if err != nil {
		return err
	}
	defer statement.Close() //nolint:errcheck // it repeats the error of the last Exec

	index := 0
	for some := range rows {
		for _, r := range some {
			if err := bindRow(statement, r.data); err != nil {
				return err
			}
			if err := statement.Exec(); err != nil {
				return sqliteRefusal(conn, err, r, index)
			}
			index++
		}
	}
	broken, _, err := conn.Status(sqlite3.DBSTATUS_DEFERRED_FKS, false)
	if broken > 0 {
		return &refusal{cause: "FOREIGN KEY constraint failed", index: -1, foreignKey: true}
	}
	return err
}

// sqliteRefusal returns err as a *refusal, if the row that met it is to blame.
func sqliteRefusal(conn *sqlite3.Conn, err error, r *row, index int) error {
	// Once a statement is prepared, a plain ERROR comes from a function, as with malformed JSON.
	if !errors.Is(err, sqlite3.CONSTRAINT) && !errors.Is(err, sqlite3.MISMATCH) && !errors.Is(err, sqlite3.ERROR) {
		return err
	}
	refused := &refusal{cause: strings.TrimPrefix(err.Error(), "sqlite3: "), index: index}
	if conn.GetAutocommit() { // by ON CONFLICT ROLLBACK or RAISE(ROLLBACK)
		refused.undoneBy = r
	}
	return refused
}

func bindRow(statement *sqlite3.Stmt, data []byte) error {
	for parameter := 1; len(data) > 0; parameter++ {
		length, n := binary.Uvarint(data)
		data = data[n:]
		var err error
		if length == 0 {
			err = statement.BindNull(parameter)
		} else {
			err = statement.BindText(parameter, view(data[:length-1]))
			data = data[length-1:]
		}
		if err != nil {
			return err
		}
	}
	return nil
}
