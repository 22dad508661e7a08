package main

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// A column of a table. cell returns "" where a row has no such figure.
type column struct {
	heading, alignment string
	cell               func(result) string
}

const left, right = "---", "--:"

var columns = []column{
	{"Size", right, func(r result) string { return message.NewPrinter(language.English).Sprint(r.size) }},
	{"Time", right, func(r result) string { return spaced(nanoseconds(r.perItem())) }},
	bestOf("Serial code", right, isSerial, comparison.median),
	bestOf("Best Go peer", left, isGoPeer, func(c comparison) string { return c.withQuartiles() + " " + c.peer }),
	bestOf("Rayon", right, named(rayon), comparison.withQuartiles),
	bestOf("oneTBB", right, named(tbb), comparison.median),
	{"Others", left, func(r result) string {
		peers := r.against(isGoPeer)
		return list(slices.Concat(r.against(isVariant), peers[min(1, len(peers)):]))
	}},
}

func bestOf(heading, alignment string, k kind, format func(comparison) string) column {
	return column{heading, alignment, func(r result) string {
		if c, ok := r.best(k); ok {
			return format(c)
		}
		return ""
	}}
}

func (c comparison) median() string { return figure(c.ratio(50)) }

func (c comparison) withQuartiles() string {
	return fmt.Sprintf("%s (%s–%s)", c.median(), figure(c.ratio(25)), figure(c.ratio(75)))
}

func list(comparisons []comparison) string {
	var items []string
	for _, c := range comparisons {
		items = append(items, c.median()+" "+c.peer)
	}
	return strings.Join(items, ", ")
}

// spaced parts a time's number from its unit.
func spaced(time string) string {
	number := strings.TrimRight(time, "nµms")
	return number + " " + time[len(number):]
}

// markdown returns the setup, and a table for each section.
func markdown(setup []string, results []result) string {
	text := bullets(setup)
	for _, s := range sections(results) {
		text += "\n### " + s.title + "\n\n" + table(s.results)
	}
	return text + "\n### Summary\n"
}

// table leaves out the columns that would be empty.
func table(results []result) string {
	headings, rule, body := "| Row |", "|---|", make([]string, len(results))
	for i, r := range results {
		body[i] = "| `" + r.row + "` |"
	}
	for _, c := range columns {
		if !slices.ContainsFunc(results, func(r result) bool { return c.cell(r) != "" }) {
			continue
		}
		headings += " " + c.heading + " |"
		rule += c.alignment + "|"
		for i, r := range results {
			body[i] += " " + c.cell(r) + " |"
		}
	}
	return headings + "\n" + rule + "\n" + strings.Join(body, "\n") + "\n"
}
