package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/workload"
	"github.com/skua/skua/par"
)

// csvChunkSize is the size that docs/csv.md suggests.
const csvChunkSize = 64 << 10

var (
	plainFields   = []string{"7", "Stercorarius", "2026-01-02", "3.25", "", "51234", "North Atlantic"}
	quotedFields  = []string{`""`, `"7"`, `"Stercorarius"`, `"2026-01-02"`, `"Bergen, Norway"`, `"3.25"`}
	escapedFields = slices.Concat(quotedFields, []string{`"say ""hi"""`, "\"two\r\nlines\""})
	proseFields   = []string{"51234", `"` + strings.Repeat("It robs other birds, in flight. ", 10) + `"`}
	strayFields   = []string{`5" nail`, "7", "Stercorarius"}
)

// The sizes count records.
var csvRows = []row{
	csvRow("csv/plain", sizes{100, 100_000, 1_000_000}, 8, plainFields, par.CSVFormat{}),
	csvRow("csv/quoted", sizes{100, 100_000, 1_000_000}, 8, quotedFields, par.CSVFormat{}),
	csvRow("csv/escaped", sizes{100, 100_000, 1_000_000}, 8, escapedFields, par.CSVFormat{}),
	csvRow("csv/narrow", sizes{100, 400_000, 4_000_000}, 2, plainFields, par.CSVFormat{}),
	csvRow("csv/wide", sizes{4, 4_000, 40_000}, 200, plainFields, par.CSVFormat{}),
	csvRow("csv/prose", sizes{10, 20_000, 200_000}, 4, proseFields, par.CSVFormat{}),
	csvRow("csv/lazy-quotes", sizes{100, 100_000, 1_000_000}, 8, strayFields, par.CSVFormat{LazyQuotes: true}),
}

// csvRow is the job of visiting every field of a file in memory. The fields are drawn at random, so
// that a parser's branches cannot be learnt. The serial form reuses one slice for all records, which
// is csv.Reader's fastest setting. "serial-keeping" gets slices that it may keep, as skua's form does.
func csvRow(name string, counts sizes, columns int, fields []string, format par.CSVFormat) row {
	return row{name: name, sizes: counts, job: func(r rig, n int) workload.Job {
		random := rand.New(rand.NewPCG(1, 2))
		data := []byte(strings.Repeat("name,", columns-1) + "name\n")
		for range n {
			for range columns {
				data = append(append(data, fields[random.IntN(len(fields))]...), ',')
			}
			data[len(data)-1] = '\n'
		}
		return workload.Job{Items: n, Want: weighWithReader(data, format, false), Forms: []workload.Form{
			workload.Timed(workload.Skua, func() uint64 { return weighInChunks(r.Scheduler, data, format) }),
			workload.Timed(workload.Serial, func() uint64 { return weighWithReader(data, format, true) }),
			workload.Timed("serial-keeping", func() uint64 { return weighWithReader(data, format, false) }),
		}}
	}}
}

// weigh gives a record a number that depends on the length and the column of each field.
func weigh(fields []string) (weight uint64) {
	for column, field := range fields {
		weight += uint64((column + 1) * (len(field) + 1))
	}
	return weight
}

func weighInChunks(s *skua.Scheduler, data []byte, format par.CSVFormat) (total uint64) {
	_, chunks, err := par.ReadCSV(bytes.NewReader(data), csvChunkSize, format)
	workload.Must(err)
	weighChunk := func(_ *skua.Worker, chunk par.CSVChunk) (weight uint64, _ error) {
		for record, err := range chunk.Records() {
			if err != nil {
				return 0, err
			}
			weight += weigh(record.Fields)
		}
		return weight, nil
	}
	for weight, err := range par.Stream(context.Background(), s, chunks, weighChunk) {
		workload.Must(err)
		total += weight
	}
	return total
}

func weighWithReader(data []byte, format par.CSVFormat, reuse bool) (total uint64) {
	r := csv.NewReader(bufio.NewReaderSize(bytes.NewReader(data), min(len(data), csvChunkSize)))
	r.LazyQuotes, r.ReuseRecord = format.LazyQuotes, reuse
	_, err := r.Read()
	workload.Must(err)
	for {
		fields, err := r.Read()
		if errors.Is(err, io.EOF) {
			return total
		}
		workload.Must(err)
		total += weigh(fields)
	}
}
