package par

import (
	"bytes"
	"unicode"
	"unicode/utf8"
)

// A csvState is a place in the grammar of a record. Its value is the position of its own bit field
// in a csvMoves word.
type csvState uint64

const (
	csvRecordStart csvState = iota * csvStateBits
	csvFieldStart
	csvUnquoted
	csvQuoted
	csvAfterQuote   // in a quoted field, after a quote that may close it
	csvAfterQuoteCR // the same, and then "\r"
	csvSkipping     // the rest of this line is a comment, or follows a fault

	csvStateBits = 6
	csvStateMask = 1<<csvStateBits - 1
)

// next gives the state that encoding/csv is in after r.
func (s csvState) next(r rune, f *CSVFormat) csvState {
	stray := func(lazy csvState) csvState {
		if f.LazyQuotes {
			return lazy
		}
		return csvSkipping
	}
	switch {
	case s == csvQuoted && r == '"':
		return csvAfterQuote
	case s == csvQuoted:
		return csvQuoted
	case r == '\n':
		return csvRecordStart
	case s == csvSkipping, s == csvRecordStart && r == f.Comment && r != 0:
		return csvSkipping
	case s == csvAfterQuoteCR:
		return stray(csvQuoted.next(r, f))
	case r == f.Comma, s <= csvFieldStart && f.TrimLeadingSpace && unicode.IsSpace(r):
		return csvFieldStart
	case r == '"' && s == csvUnquoted:
		return stray(csvUnquoted)
	case r == '"':
		return csvQuoted
	case s == csvAfterQuote && r == '\r':
		return csvAfterQuoteCR
	case s == csvAfterQuote:
		return stray(csvQuoted)
	default:
		return csvUnquoted
	}
}

// A csvPlace is where two readers are. A strict and a lazy one part ways at a stray quote, and a
// record ends only where both are at csvRecordStart, which is the zero csvPlace.
type csvPlace struct{ a, b csvState }

// csvMoves packs, for one character, the successor of every state. A step is then one shift, with no
// branch and no load that depends on the state, so dense quotes cost no more than sparse ones.
type csvMoves struct{ a, b csvState }

// step leaves stray high bits in the states. The next shift masks them for free.
func (p csvPlace) step(m *csvMoves) csvPlace {
	return csvPlace{m.a >> (p.a & csvStateMask), m.b >> (p.b & csvStateMask)}
}

func (p csvPlace) atRecordStart() bool { return (p.a|p.b)&csvStateMask == csvRecordStart }

// A csvGrammar finds the record ends that two readers agree on.
type csvGrammar struct {
	moves [256]csvMoves // for each byte, taking those outside ASCII as text

	// If wide is set, a character outside ASCII may be more than text.
	wide                                 bool
	comma, comment                       rune
	commaMoves, commentMoves, spaceMoves csvMoves
}

// newCSVGrammar follows a reader with format a, and another that has lazyQuotes as its LazyQuotes.
func newCSVGrammar(a CSVFormat, lazyQuotes bool) *csvGrammar {
	b := a
	b.LazyQuotes = lazyQuotes
	pack := func(r rune) (m csvMoves) {
		for s := csvRecordStart; s <= csvSkipping; s += csvStateBits {
			m.a |= s.next(r, &a) << s
			m.b |= s.next(r, &b) << s
		}
		return m
	}
	g := &csvGrammar{
		wide:  max(a.Comma, a.Comment) >= utf8.RuneSelf || a.TrimLeadingSpace,
		comma: a.Comma, commaMoves: pack(a.Comma),
		comment: a.Comment, commentMoves: pack(a.Comment),
	}
	// The separator and the comment character may be spaces too, so pick one that is neither.
	for _, space := range " \t\v" {
		if space != a.Comma && space != a.Comment {
			g.spaceMoves = pack(space)
			break
		}
	}
	text := pack(utf8.RuneError) // no format gives it a meaning
	for i := range g.moves {
		g.moves[i] = text
	}
	for _, r := range []rune{'"', '\r', '\n', ' ', '\t', '\v', '\f', a.Comma, a.Comment} {
		if r < utf8.RuneSelf {
			g.moves[r] = pack(r)
		}
	}
	return g
}

// csvTail is the first length of tail that scan tries, and csvTailGrowth how fast it grows. Longer
// tails settle the matter more often, and waste more time when they do not.
const csvTail, csvTailGrowth = 128, 8

// scan goes from place through whole lines. It returns the place that it reaches, and the offset
// just past the last record end on the way, or 0.
func (g *csvGrammar) scan(place csvPlace, lines []byte) (_ csvPlace, end int) {
	if place.atRecordStart() && !g.mayOpenField(lines) {
		return place, len(lines)
	}

	// A reader starts a line either at a record or inside quotes. If both guesses about a line near
	// the end lead to the same last record end, then all that precedes that line can be skipped.
	for tail := csvTail; tail < len(lines)/csvTailGrowth; tail *= csvTailGrowth {
		farthest := len(lines) - tail
		from := farthest + bytes.IndexByte(lines[farthest:], '\n') + 1
		reached, ifOutside := g.walk(csvPlace{}, lines, from)
		if _, ifInside := g.walk(csvPlace{csvQuoted, csvQuoted}, lines, from); ifInside > 0 && ifInside == ifOutside {
			return reached, ifInside
		}
	}
	return g.walk(place, lines, 0)
}

// mayOpenField reports false if each quote in lines follows plain text, as in 5" nail.
func (g *csvGrammar) mayOpenField(lines []byte) bool {
	for {
		i := bytes.IndexByte(lines, '"')
		if i < 0 {
			return false
		}
		if i == 0 || g.moves[lines[i-1]] != g.moves[utf8.RuneSelf] || g.wide && lines[i-1] >= utf8.RuneSelf {
			return true
		}
		lines = lines[i+1:]
	}
}

// walk is scan for lines[from:], one character at a time.
func (g *csvGrammar) walk(place csvPlace, lines []byte, from int) (_ csvPlace, end int) {
	if !g.wide {
		for i, b := range lines[from:] {
			if place = place.step(&g.moves[b]); place.atRecordStart() {
				end = from + i + 1
			}
		}
		return place, end
	}
	for from < len(lines) {
		r, width := utf8.DecodeRune(lines[from:])
		from += width
		if place = place.step(g.movesFor(r)); place.atRecordStart() {
			end = from
		}
	}
	return place, end
}

func (g *csvGrammar) movesFor(r rune) *csvMoves {
	switch {
	case r < utf8.RuneSelf:
		return &g.moves[r]
	case r == g.comma:
		return &g.commaMoves
	case r == g.comment:
		return &g.commentMoves
	case unicode.IsSpace(r):
		return &g.spaceMoves
	default:
		return &g.moves[utf8.RuneSelf]
	}
}
