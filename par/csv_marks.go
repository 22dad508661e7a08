package par

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// csvMarks has a bit for each byte of a text, which is set at each separator, quote and line feed.
// Finding them all first takes no branch that depends on the text. The parser then goes from one to
// the next in a few instructions, however long the fields are.
type csvMarks []uint64

// A csvCursor is a place among csvMarks.
type csvCursor struct {
	word  int    // an index in the marks
	ahead uint64 // the bits of that word that have not been passed
}

// markCSV returns the marks of text in the memory of old. comma must be ASCII.
func markCSV(old csvMarks, text []byte, comma byte) csvMarks {
	marks := slices.Grow(old[:0], len(text)/64+1)
	for ; len(text) >= 64; text = text[64:] {
		marks = append(marks, markWord((*[64]byte)(text), comma))
	}
	var last [64]byte
	copy(last[:], text)
	return append(marks, markWord(&last, comma))
}

// markWord works on eight bytes at a time.
func markWord(text *[64]byte, comma byte) (marks uint64) {
	const (
		ones   = 0x0101010101010101
		lows   = 0x7F * ones
		gather = 0x0002040810204081 // moves the high bit of each byte into the top byte
	)
	commas := ones * uint64(comma)
	for i := 0; i < 64; i += 8 {
		eight := binary.LittleEndian.Uint64(text[i:])
		// Adding 0x7F to the low seven bits of a byte sets its high bit unless they are all 0.
		low := eight & lows
		differs := ((low ^ commas) + lows) & ((low ^ '"'*ones) + lows) & ((low ^ '\n'*ones) + lows)
		marks = marks>>8 | ^(differs|eight|lows)*gather&(0xFF<<56)
	}
	return marks
}

// from returns the cursor just before the byte at index i.
func (m csvMarks) from(i int) csvCursor {
	return csvCursor{i >> 6, m[i>>6] >> (i & 63) << (i & 63)}
}

// next returns the index of the first marked byte after c, which must exist, and the cursor past it.
func (m csvMarks) next(c csvCursor) (int, csvCursor) {
	for c.ahead == 0 {
		c.word++
		c.ahead = m[c.word]
	}
	return c.word<<6 + bits.TrailingZeros64(c.ahead), csvCursor{c.word, c.ahead & (c.ahead - 1)}
}
