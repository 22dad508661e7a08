package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// A deferred constraint would fail the commit, where no row can be blamed, so none is deferred.
	// The keepalives free the locks of a machine that has vanished within a minute, not hours.
	postgresBegin = `BEGIN ISOLATION LEVEL READ COMMITTED; SET CONSTRAINTS ALL IMMEDIATE;
		SET LOCAL tcp_keepalives_idle = 30; SET LOCAL tcp_keepalives_interval = 10; SET LOCAL tcp_keepalives_count = 3`

	advisoryLock = 0x696d706f7274 // "import"
	maxNameBytes = 63
)

var (
	// unambiguousURL does not match if a bare @, / or ? in a password could pass part of it off as
	// the name of a host or a database, which messages show.
	unambiguousURL = regexp.MustCompile(`^\w+://([^@/?]*@)?[^@]*$`)

	// copyLine finds the row in the context of an error, if the server speaks English.
	copyLine = regexp.MustCompile(`(?m)^COPY .*?, line (\d+)`)

	// copyEscapes has the letter that stands for a byte after a backslash.
	copyEscapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}
)

func isPostgres(address string) bool {
	return strings.HasPrefix(address, "postgres://") || strings.HasPrefix(address, "postgresql://")
}

type postgres struct{ pool *pgxpool.Pool }

func openPostgres(ctx context.Context, url string) (*postgres, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil || !unambiguousURL.MatchString(url) {
		// The error would quote the URL, and cannot be sure to hide the password of a malformed one.
		return nil, errors.New("-db: the URL, a file that it names or a PG variable is not valid; " +
			"in a name or a password, write @ / ? % as %40 %2F %3F %25")
	}
	config.ConnConfig.RuntimeParams["client_encoding"] = "UTF8"
	config.ConnConfig.DialFunc = withLargeBuffer(config.ConnConfig.DialFunc)
	config.MaxConns = max(config.MaxConns, 2*jobsAtOnce+2) // River needs some beside those of its jobs
	pool, err := pgxpool.NewWithConfig(ctx, config)
	return &postgres{pool}, err
}

// withLargeBuffer keeps a local server fed while this process waits for a core (BenchmarkCopy). TCP
// grows its buffer by itself.
func withLargeBuffer(dial pgconn.DialFunc) pgconn.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if socket, ok := conn.(*net.UnixConn); ok {
			_ = socket.SetWriteBuffer(2 << 20) // the system may grant less
		}
		return conn, err
	}
}

func (db *postgres) close() { db.pool.Close() }

// encoding is COPY's text format, which the server converts to each column's type.
func (*postgres) encoding(out *bytes.Buffer) func([]cell) {
	return func(cells []cell) {
		line := out.AvailableBuffer()
		for _, c := range cells {
			if c.kind == nullCell {
				line = append(line, `\N`...)
			}
			line = append(appendEscaped(line, c.text), '\t')
		}
		line[len(line)-1] = '\n'
		out.Write(line)
	}
}

func appendEscaped(to []byte, text string) []byte {
	done := 0
	for i := range len(text) {
		if letter := copyEscapes[text[i]]; letter != 0 {
			to, done = append(append(to, text[done:i]...), '\\', letter), i+1
		}
	}
	return append(to, text[done:]...)
}

func (db *postgres) transact(ctx context.Context, fn func(transaction) error) error {
	return db.begin(ctx, func(tx postgresTx) error { return fn(tx) })
}

// begin is transact for callers that need pgx's own transaction.
func (db *postgres) begin(ctx context.Context, fn func(postgresTx) error) error {
	return db.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		err := pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{BeginQuery: postgresBegin}, func(tx pgx.Tx) error {
			return fn(postgresTx{ctx, tx, bufio.NewWriterSize(nil, 2*chunkSize)})
		})
		if err != nil && ctx.Err() == nil && conn.Conn().IsClosed() {
			return fmt.Errorf("lost the connection to PostgreSQL: %w", err)
		}
		return err
	})
}

type postgresTx struct {
	ctx context.Context
	pgx pgx.Tx
	out *bufio.Writer // for each COPY in turn
}

func (tx postgresTx) exec(sql string, args ...any) (int64, error) {
	tag, err := tx.pgx.Exec(tx.ctx, sql, args...)
	return tag.RowsAffected(), err
}

func (tx postgresTx) query(sql string, args ...any) scanner {
	return tx.pgx.QueryRow(tx.ctx, sql, args...)
}

func (tx postgresTx) lock() error {
	_, err := tx.exec(`SELECT pg_advisory_xact_lock($1)`, int64(advisoryLock))
	return err
}

func (postgresTx) storedName(name string) string {
	return strings.ToValidUTF8(name[:min(len(name), maxNameBytes)], "")
}

// describe takes what stands before a dot for a schema, if there is one by that name.
func (tx postgresTx) describe(name string) (t table, err error) {
	var schema, found *string
	if before, after, ok := strings.Cut(name, "."); ok {
		if err := tx.query(`SELECT max(nspname::text) FROM pg_namespace WHERE nspname = $1`, before).Scan(&schema); err != nil {
			return t, err
		}
		if schema != nil {
			name = after
		}
	}
	// A trigger may fill any column. A view's columns are never NOT NULL.
	err = tx.query(`WITH t AS (SELECT to_regclass(coalesce(quote_ident($1) || '.', '') || quote_ident($2)) AS oid),
			a AS (SELECT * FROM pg_attribute, t WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped)
		SELECT coalesce((SELECT nspname::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = t.oid), $1, current_schema()),
			ARRAY(SELECT attname::text FROM a ORDER BY attnum),
			ARRAY(SELECT attname::text FROM a JOIN pg_type y ON y.oid = atttypid
				WHERE attnotnull AND NOT atthasdef AND attidentity = '' AND typdefault IS NULL
				AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = t.oid AND tgtype & 7 = 7)), -- before each inserted row
			EXISTS (SELECT FROM pg_class c WHERE c.oid = t.oid AND relkind IN ('r', 'p') AND NOT relrowsecurity AND has_table_privilege(c.oid, 'SELECT')
				AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = t.oid AND NOT tgisinternal))
		FROM t`, schema, name).Scan(&found, &t.columns, &t.required, &t.plain)
	if err != nil {
		return t, err
	}
	if found == nil {
		return t, errors.New("no schema of the search_path exists")
	}
	t.name = quoteIdentifier(*found) + "." + quoteIdentifier(tx.storedName(name))
	return t, nil
}

// copyIn runs statements, one of which is a COPY of rows.
func (tx postgresTx) copyIn(statements string, rows iter.Seq[[]*row]) error {
	r, w := io.Pipe()
	outcome := make(chan error)
	go func() {
		_, err := tx.pgx.Conn().PgConn().CopyFrom(tx.ctx, r, statements)
		_ = r.Close() // cannot fail
		outcome <- err
	}()
	tx.out.Reset(w)
	// A write fails only once the COPY has, and that error is the one to return.
	for some := range rows {
		for _, r := range some {
			_, _ = tx.out.Write(r.data)
		}
		if tx.out.Flush() != nil {
			break
		}
	}
	_ = w.Close()
	return <-outcome
}

func (tx postgresTx) insert(f *input, rows iter.Seq[[]*row]) error {
	err := tx.copyIn("SAVEPOINT attempt; COPY "+f.Table+" "+columnList(f.Columns, "")+" FROM STDIN; RELEASE attempt", rows)
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || !blamesRow(failure.Code) {
		return err
	}
	if _, err := tx.exec("ROLLBACK TO attempt; RELEASE attempt"); err != nil {
		return err
	}
	refused := &refusal{cause: failure.Message, index: -1, foreignKey: failure.Code == "23503"}
	if failure.Detail != "" && !strings.HasPrefix(failure.Detail, "Failing row") { // the report has the row
		refused.cause += " (" + strings.TrimSuffix(failure.Detail, ".") + ")"
	}
	if match := copyLine.FindStringSubmatch(failure.Where); match != nil {
		line, _ := strconv.Atoi(match[1]) // sift checks the guess
		refused.index = line - 1
	}
	return refused
}

// blamesRow reports whether an SQLSTATE is one that another row need not meet.
func blamesRow(code string) bool {
	const (
		badData, brokenConstraint, checkOption = "22", "23", "44"
		sequenceUsedUp                         = "2200H"
		raised, asserted                       = "P0001", "P0004" // by a trigger
		tooLarge, tooDeep                      = "54000", "54001" // for an index, or for jsonb
	)
	return code != sequenceUsedUp && slices.ContainsFunc(
		[]string{badData, brokenConstraint, checkOption, raised, asserted, tooLarge, tooDeep},
		func(prefix string) bool { return strings.HasPrefix(code, prefix) })
}
