package par_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/skua/skua"
	"github.com/skua/skua/par"
)

func ExampleLineChunks() {
	input := strings.NewReader("one\ntwo\nthree\na line longer than the size\nfive")
	for chunk, err := range par.LineChunks(input, 10) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("line %d, offset %d: %q\n", chunk.FirstLine, chunk.Offset, chunk.Data)
	}
	// Output:
	// line 1, offset 0: "one\ntwo\n"
	// line 3, offset 8: "three\n"
	// line 4, offset 14: "a line longer than the size\n"
	// line 5, offset 42: "five"
}

func ExampleCSVChunks() {
	input := strings.NewReader("1,\"great\nskua\"\n2,tern\n3,gull\n")
	for chunk, err := range par.CSVChunks(input, 14, ',') {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("line %d, %d bytes: %q\n", chunk.FirstLine, chunk.Size(), chunk.Data)
	}
	// Output:
	// line 1, 15 bytes: "1,\"great\nskua\"\n"
	// line 3, 14 bytes: "2,tern\n3,gull\n"
}

func ExampleReadCSV() {
	s, err := skua.New(skua.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = s.Close() }() // the Stream reports every failure

	input := strings.NewReader("\uFEFFid;name\r\n1;\"great\r\nskua\"\r\n2\r\n3;tern\r\n4;gull\r\n")
	header, chunks, err := par.ReadCSV(input, 18, par.CSVFormat{Comma: ';'})
	if err != nil {
		log.Fatal(err)
	}
	describe := func(_ *skua.Worker, chunk par.CSVChunk) (lines []string, _ error) {
		for record, err := range chunk.Records() {
			if err != nil {
				lines = append(lines, err.Error()) // returning err would lose the chunk's good rows
				continue
			}
			lines = append(lines, fmt.Sprintf("line %d: %s is %q", record.Line, header[1], record.Fields[1]))
		}
		return lines, nil
	}
	for lines, err := range par.Stream(context.Background(), s, chunks, describe) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(strings.Join(lines, "\n"))
	}
	// Output:
	// line 2: name is "great\nskua"
	// record on line 4: wrong number of fields
	// line 5: name is "tern"
	// line 6: name is "gull"
}

func ExampleCSVChunk_Records() {
	input := strings.NewReader("1,\"Big\" Joe\n\n# a comment\n2,Ann\n")
	_, chunks, err := par.ReadCSV(input, 64<<10, par.CSVFormat{NoHeader: true, FieldsPerRecord: 2, Comment: '#'})
	if err != nil {
		log.Fatal(err)
	}
	for chunk, err := range chunks {
		if err != nil {
			log.Fatal(err)
		}
		for record, err := range chunk.Records() {
			fmt.Println(record.Line, record.Fields, err)
		}
	}
	// Output:
	// 1 [1] parse error on line 1, column 7: extraneous or missing " in quoted-field
	// 4 [2 Ann] <nil>
}

func ExampleFrom() {
	// An earlier run saved the Offset and FirstLine of the first chunk that it did not finish.
	const offset, line = 15, 3

	input := strings.NewReader("id,name\n1,skua\n2,tern\n3,gull\n")
	header, chunks, err := par.ReadCSV(input, 64<<10, par.CSVFormat{}, par.From(offset, line))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(header)
	for chunk, err := range chunks {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("line %d: %q\n", chunk.FirstLine, chunk.Data)
	}
	// Output:
	// [id name]
	// line 3: "2,tern\n3,gull\n"
}
