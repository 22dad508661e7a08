package main

import (
	"bytes"
	"fmt"
	"image/color"
	"math"
	"os"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// The axis is logarithmic and has 1 in the middle, so a loss is as long as a
// win by the same factor. It ends early so that ratios near 1 can be told apart.
const mostRatio = 4.0

// The layout, in points from the left.
const (
	namesAt, axisFrom, axisTo vg.Length = 12, 170, 470
	peersAt, serialAt         vg.Length = 486, 630
	chartWidth                vg.Length = 700
	lineHeight                vg.Length = 13
)

// Blue and orange stay apart for colour-blind readers.
var (
	winColor  = color.RGBA{0, 114, 178, 255}
	lossColor = color.RGBA{213, 94, 0, 255}
	inkColor  = color.Gray{30}
	gridColor = color.Gray{205}
	bandColor = color.Gray{245}
)

// A chart is drawn line by line, from the top.
type chart struct {
	draw.Canvas
	y vg.Length // the middle of the current line
}

// drawChart saves a bar for each row, against its best peer in any language.
func drawChart(o options, programs []program, results []result) error {
	caption := []string{
		"Bars are against the best peer, with quartiles: orange where skua loses. Rings are against serial code.",
		machine() + "; " + o.String(),
	}
	var versions []string
	for _, p := range programs {
		library, _, _ := strings.Cut(p.versions, ", ")
		versions = append(versions, library)
	}
	if len(versions) > 0 {
		caption = append(caption, strings.Join(versions, "; "))
	}
	parts := sections(results)
	const titleLines, headingLines = 3, 2
	height := vg.Length(titleLines+len(caption)+headingLines*len(parts)+len(results)) * lineHeight

	canvas := vgsvg.New(chartWidth, height)
	c := chart{draw.New(canvas), height - lineHeight}
	c.box(color.White, 0, chartWidth, 2*height)
	c.write(namesAt, "skua's speed as a multiple of its rivals'", pen(inkColor, 13))
	c.y -= lineHeight / 2
	for _, line := range caption {
		c.y -= lineHeight
		c.write(namesAt, line, pen(inkColor, 9))
	}
	for _, s := range parts {
		c.y -= headingLines * lineHeight
		c.heading(s.title)
		for i, r := range s.results {
			c.y -= lineHeight
			if i%2 == 0 {
				c.box(bandColor, 0, chartWidth, lineHeight)
			}
			c.row(r)
		}
	}

	var svg bytes.Buffer
	if _, err := canvas.WriteTo(&svg); err != nil {
		return err
	}
	// The library names its own font alone, which few readers have. Arial has the same widths.
	return os.WriteFile(o.chart, bytes.ReplaceAll(svg.Bytes(), []byte("Liberation Sans"), []byte("Liberation Sans,Arial,sans-serif")), 0o644)
}

func (c *chart) heading(title string) {
	c.write(namesAt, title, pen(inkColor, 10))
	centred := pen(inkColor, 8)
	centred.XAlign = draw.XCenter
	for ratio := 1 / mostRatio; ratio <= mostRatio; ratio *= 2 {
		c.write(place(ratio), fmt.Sprint(ratio, "×"), centred)
	}
	c.write(peersAt, "best peer", pen(inkColor, 8))
	c.write(serialAt, "serial code", pen(inkColor, 8))
}

func (c *chart) row(r result) {
	c.write(namesAt, r.row, pen(inkColor, 9))
	for ratio := 1 / mostRatio; ratio <= mostRatio; ratio *= 2 {
		c.box(gridColor, place(ratio)-0.25, place(ratio)+0.25, lineHeight)
	}
	if best, ok := r.best(isPeer); ok {
		c.box(verdict(best), place(1), place(best.ratio(50)), lineHeight-4)
		c.box(inkColor, place(best.ratio(25)), place(best.ratio(75)), 0.7)
		c.write(peersAt, best.median()+"× "+best.peer, pen(verdict(best), 9))
	}
	c.box(inkColor, place(1)-0.4, place(1)+0.4, lineHeight)
	if serial, ok := r.best(isSerial); ok {
		at := vg.Point{X: place(serial.ratio(50)), Y: c.y}
		c.DrawGlyph(draw.GlyphStyle{Shape: draw.CircleGlyph{}, Radius: 3.2, Color: inkColor}, at)
		c.DrawGlyph(draw.GlyphStyle{Shape: draw.CircleGlyph{}, Radius: 2.2, Color: color.White}, at)
		c.write(serialAt, serial.median()+"×", pen(verdict(serial), 9))
	}
}

func verdict(c comparison) color.Color {
	if c.ratio(50) < 1 {
		return lossColor
	}
	return winColor
}

// place returns where a ratio is on the axis, or the end that it is beyond.
func place(ratio float64) vg.Length {
	offset := min(max(math.Log(ratio)/math.Log(mostRatio), -1), 1)
	return axisFrom + (axisTo-axisFrom)*vg.Length(offset+1)/2
}

// box fills a rectangle that is centred on the current line.
func (c *chart) box(fill color.Color, from, to, height vg.Length) {
	c.SetColor(fill)
	c.Fill(vg.Rectangle{Min: vg.Point{X: from, Y: c.y - height/2}, Max: vg.Point{X: to, Y: c.y + height/2}}.Path())
}

func (c *chart) write(x vg.Length, text string, style draw.TextStyle) {
	c.FillText(style, vg.Point{X: x, Y: c.y}, text)
}

func pen(ink color.Color, size vg.Length) draw.TextStyle {
	face := font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
	return draw.TextStyle{Color: ink, Font: face, YAlign: draw.YCenter, Handler: plot.DefaultTextHandler}
}
