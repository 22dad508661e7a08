package main

import (
	"encoding/csv"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestScanRecordAgreesWithEncodingCSV(t *testing.T) {
	random, pieces := rand.New(rand.NewPCG(1, 2)), []string{"a", ",", ",", `"`, `"`, `""`, "\n", "\r\n", "\r", " "}
	for range 50_000 {
		text := "x,"
		for range random.IntN(9) {
			text += pieces[random.IntN(len(pieces))]
		}
		d := dialect{Comma: ',', CRLF: true, Padded: random.IntN(2) == 0}
		r := csv.NewReader(strings.NewReader(text))
		r.TrimLeadingSpace = d.Padded
		want, wantErr := r.Read()

		var got []string
		rest, err := d.scanRecord([]byte(text), func(field []byte, quoted bool) { got = append(got, d.unquote(field, quoted)) })
		require.Equal(t, wantErr == nil, err == nil, "%q", text)
		if err == nil {
			require.Equal(t, want, got, "%q", text)
			require.Equal(t, text[r.InputOffset():], string(rest), "%q", text)
		}
	}
}
