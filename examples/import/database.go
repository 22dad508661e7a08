package main

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
)

// A database is SQLite or PostgreSQL. What they have in common is written once, in SQL that both take.
type database interface {
	// transact commits what fn does, unless that fails.
	transact(ctx context.Context, fn func(transaction) error) error
	// encoding gives rows the form that insert takes.
	encoding(out *bytes.Buffer) func([]cell)
	close()
}

func openDatabase(ctx context.Context, address string) (database, error) {
	if isPostgres(address) {
		return openPostgres(ctx, address)
	}
	return openSQLite(ctx, address)
}

// A transaction takes statements whose parameters are $1, $2 and so on, first used in that order.
type transaction interface {
	exec(sql string, args ...any) (rowsAffected int64, err error)
	// query returns the first row. Its Scan fails with sql.ErrNoRows if there is none.
	query(sql string, args ...any) scanner
	// lock makes any other transaction that calls it wait until this one ends.
	lock() error
	describe(name string) (table, error)
	// storedName returns what the database makes of a column's name.
	storedName(name string) string
	// insert loads all of rows, or else none. It returns a *refusal if one of them is at fault.
	insert(f *input, rows iter.Seq[[]*row]) error
}

type scanner interface{ Scan(into ...any) error }

// A table is what a name stands for, whether or not that exists.
type table struct {
	name     string   // quoted, and the same for each way to spell it
	columns  []string // none if the table does not exist
	required []string // the columns that nothing would fill if an insert left them out
	plain    bool     // whether this user is sure to see each row that has been inserted
}

func quoteIdentifier(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// columnList quotes names, and puts suffix after each.
func columnList(names []string, suffix string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quoteIdentifier(name) + suffix
	}
	return "(" + strings.Join(quoted, ", ") + ")"
}

// prepareTable makes the table if it is missing, and matches each file's columns to its own.
func prepareTable(tx transaction, name string, inputs []*input) error {
	t, err := tx.describe(name)
	if err != nil {
		return err
	}
	if len(t.columns) == 0 {
		for _, f := range inputs {
			earlier := t.columns
			for _, column := range storedNames(tx, f.Layout.Columns) {
				if !slices.ContainsFunc(earlier, func(c string) bool { return looseName(c) == looseName(column) }) {
					t.columns = append(t.columns, column)
				}
			}
		}
		if _, err := tx.exec("CREATE TABLE " + t.name + " " + columnList(t.columns, " text")); err != nil {
			return fmt.Errorf("making table %s: %w", t.name, err)
		}
		// Whatever was loaded under this name went with a table that has been dropped.
		if err := forgetTable(tx, t.name); err != nil {
			return err
		}
	}
	for _, f := range inputs {
		indexes, err := matchNames(storedNames(tx, f.Layout.Columns), t.columns)
		if err != nil {
			return f.blame(fmt.Errorf("table %s %w", t.name, err))
		}
		f.Table, f.Columns, f.plainTable = t.name, nil, t.plain
		for _, i := range indexes {
			f.Columns = append(f.Columns, t.columns[i])
		}
		for _, column := range t.required {
			if !slices.Contains(f.Columns, column) {
				return f.blame(fmt.Errorf("table %s needs a value for %q, and only %s would be loaded", t.name, column, quoteAll(f.Columns)))
			}
		}
	}
	return nil
}

func storedNames(tx transaction, names []string) []string {
	stored := make([]string, len(names))
	for i, name := range names {
		stored[i] = tx.storedName(name)
	}
	return stored
}
