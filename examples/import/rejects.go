package main

// How each bad row is reported once.
//
// A file and a database cannot commit together. So the report of a batch's bad rows is first saved
// in import_rejects, in the transaction of its good rows. Then the length of the rejects file is
// noted beside it, the report is appended, and it is deleted. After a crash, whatever the file holds
// past that length shows which lines were written already. Standard error cannot be read back, so
// there a crash just after the write repeats the report.

import (
	"bufio"
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"unicode"
	"unicode/utf8"
)

// maxExcerpt bounds a row's text and its cause in a report: completeness against memory.
const maxExcerpt = 64 << 10

func saveRejects(tx transaction, f *input, b batch) error {
	if b.bad == 0 {
		return nil
	}
	var report []byte
	for _, r := range b.rows {
		if r.fault != "" {
			report = fmt.Appendf(appendExcerpt(report, []byte(f.name)), ":%d: ", r.start.Line)
			report = append(appendExcerpt(report, []byte(r.fault)), ": "...)
			report = append(appendExcerpt(report, r.text), '\n')
		}
	}
	_, err := tx.exec(`INSERT INTO import_rejects (file_id, start_offset, report) VALUES ($1, $2, $3)`, f.ID, b.Start.Offset, report)
	return err
}

// appendExcerpt escapes what would break the line, drive a terminal or not be UTF-8.
func appendExcerpt(to, text []byte) []byte {
	for done := 0; done < len(text); {
		if done >= maxExcerpt {
			return append(to, " [cut short]"...)
		}
		r, size := utf8.DecodeRune(text[done:])
		if char := text[done : done+size]; r == utf8.RuneError && size == 1 || unicode.IsControl(r) && r != '\t' {
			quoted := strconv.Quote(string(char))
			to = append(to, quoted[1:len(quoted)-1]...)
		} else {
			to = append(to, char...)
		}
		done += size
	}
	return to
}

// checkRejectsPath refuses to append to a file that the command has another use for.
func checkRejectsPath(path string, others []string) error {
	if path == "" {
		return nil
	}
	// A file that does not exist yet has only its path to go by.
	absolute, _ := filepath.Abs(path)
	info, _ := os.Stat(path)
	for _, other := range others {
		otherAbsolute, _ := filepath.Abs(other)
		if otherInfo, _ := os.Stat(other); absolute == otherAbsolute || os.SameFile(info, otherInfo) {
			return fmt.Errorf("-rejects: %s is an input or the database", path)
		}
	}
	return nil
}

// reportRejects moves the saved reports of one input to path, or to standard error if that is "".
func (p *program) reportRejects(ctx context.Context, id, path string) error {
	for ctx.Err() == nil {
		// A step is not interrupted, since one that has written to standard error must commit.
		err := p.db.transact(context.WithoutCancel(ctx), func(tx transaction) error { return p.reportStep(tx, id, path) })
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		} else if err != nil {
			return fmt.Errorf("reporting bad rows, which are kept for the next run: %w", err)
		}
	}
	return ctx.Err()
}

// reportStep takes the first saved report one step further.
func (p *program) reportStep(tx transaction, id, path string) error {
	if err := tx.lock(); err != nil {
		return err
	}
	var start int64
	var report []byte
	var writtenFrom sql.Null[int64]
	err := tx.query(`SELECT start_offset, report, written_from FROM import_rejects WHERE file_id = $1 ORDER BY start_offset LIMIT 1`, id).
		Scan(&start, &report, &writtenFrom)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	switch {
	case path == "":
		_, err = p.console.Write(report)
	case err == nil && !info.Mode().IsRegular():
		err = os.WriteFile(path, report, 0o666)
	case writtenFrom.Valid:
		err = appendOnce(path, writtenFrom.V, report)
	default:
		if err == nil {
			writtenFrom.V = info.Size()
		}
		_, err = tx.exec(`UPDATE import_rejects SET written_from = $1 WHERE file_id = $2 AND start_offset = $3`, writtenFrom.V, id, start)
		return err
	}
	if err == nil {
		_, err = tx.exec(`DELETE FROM import_rejects WHERE file_id = $1 AND start_offset = $2`, id, start)
	}
	return err
}

// appendOnce appends the part of report that the file does not yet hold past the given offset.
func appendOnce(path string, from int64, report []byte) (err error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()

	// From one byte earlier, to see whether the file ends with a whole line.
	lines := bufio.NewReader(io.NewSectionReader(file, max(from-1, 0), toTheEnd))
	for err == nil {
		var line []byte
		line, err = lines.ReadBytes('\n')
		if rest, written := bytes.CutPrefix(report, line); written {
			report = rest
		} else if err != nil && len(report) > 0 {
			report = append([]byte{'\n'}, report...)
		}
	}
	if err != io.EOF { //nolint:errorlint // io.Reader ends with EOF itself
		return err
	}
	if _, err := file.Write(report); err != nil {
		return err
	}
	return file.Sync()
}
