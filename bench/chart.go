package main

import (
	"bytes"
	"cmp"
	"fmt"
	"image/color"
	"os"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/skua/skua/internal/testbed/workload"
)

const (
	// The axis ends here so that ratios near 1 can be told apart. A ratio beyond
	// is drawn at the end, with its value beside it.
	leastRatio, mostRatio = 0.25, 16
	valueWidth            = 1.75                          // as a factor on the axis
	valueRoom             = valueWidth * valueWidth * 1.1 // past each end
	legendRows            = 3                             // kept clear above the first row
	rowHeight             = 19
)

// A series is one kind of rival, of which each row shows the strongest.
type series struct {
	peer   string // empty for the Go peers
	legend string
	shape  draw.GlyphDrawer
	color  color.RGBA
	lift   float64 // in rows, so that equal ratios do not hide each other
	indent float64 // of a value, as a factor, for series with about the same lift
}

// The colours stay apart for colour-blind readers, and the shapes do in print.
var allSeries = []series{
	{"", "best Go peer, named on the left", draw.CircleGlyph{}, color.RGBA{0, 114, 178, 255}, 0.2, 1},
	{workload.Serial, "serial code", draw.RingGlyph{}, color.RGBA{70, 70, 70, 255}, 0.2, valueWidth},
	{rayon, "Rayon", draw.PyramidGlyph{}, color.RGBA{213, 94, 0, 255}, -0.2, valueWidth},
	{tbb, "oneTBB", draw.BoxGlyph{}, color.RGBA{0, 158, 115, 255}, -0.2, 1},
}

func (s series) includes(peer string) bool {
	if s.peer == "" {
		return !strings.HasPrefix(peer, workload.Variant) && !slices.ContainsFunc(allSeries, func(other series) bool { return other.peer == peer })
	}
	return s.peer == peer
}

// strongest returns the comparison with the series' peer that did best.
func (s series) strongest(r result) (comparison, bool) {
	rivals := slices.DeleteFunc(slices.Clone(r.comparisons), func(c comparison) bool { return !s.includes(c.peer) })
	if len(rivals) == 0 {
		return comparison{}, false
	}
	return slices.MinFunc(rivals, func(a, b comparison) int { return cmp.Compare(a.ratio(50), b.ratio(50)) }), true
}

// addTo draws a dot and its quartiles for each result, from the bottom up.
func (s series) addTo(p *plot.Plot, results []result) error {
	var points struct {
		plotter.XYs
		plotter.XErrors
	}
	var values plotter.XYLabels
	for row, r := range results {
		c, ok := s.strongest(r)
		if !ok {
			continue
		}
		place := func(percent int) float64 { return min(max(c.ratio(percent), leastRatio), mostRatio) }
		dot := plotter.XY{X: place(50), Y: float64(row) + s.lift}
		points.XYs = append(points.XYs, dot)
		points.XErrors = append(points.XErrors, struct{ Low, High float64 }{dot.X - place(25), place(75) - dot.X})
		if ratio := c.ratio(50); ratio != dot.X {
			beside := plotter.XY{X: mostRatio * 1.1 * s.indent, Y: dot.Y}
			if ratio < 1 {
				beside.X = leastRatio / valueRoom * 1.05 * s.indent
			}
			values.XYs, values.Labels = append(values.XYs, beside), append(values.Labels, fmt.Sprintf("%.3g×", ratio))
		}
	}
	if len(points.XYs) == 0 {
		return nil
	}
	dots, err := plotter.NewScatter(points)
	if err != nil {
		return err
	}
	whiskers, err := plotter.NewXErrorBars(points)
	if err != nil {
		return err
	}
	labels, err := plotter.NewLabels(values)
	if err != nil {
		return err
	}
	dots.GlyphStyle = draw.GlyphStyle{Shape: s.shape, Radius: 3.5, Color: s.color}
	whiskers.Color, whiskers.CapWidth = s.color, 0
	for i := range labels.TextStyle {
		style := &labels.TextStyle[i]
		style.Color, style.Font.Size, style.YAlign = s.color, 7, draw.YCenter
	}
	p.Add(whiskers, dots, labels)
	p.Legend.Add(s.legend, dots)
	return nil
}

// drawChart saves a dot plot of the ratios, with the side where skua loses shaded.
func drawChart(path string, o options, results []result) error {
	// Monospaced fonts all have about one width, so the layout survives whichever
	// one the reader has.
	plot.DefaultFont.Variant, plotter.DefaultFont.Variant = "Mono", "Mono"
	p := plot.New()
	p.Title.Text = fmt.Sprintf("skua's speed as a multiple of each rival's: it loses in the shaded part\n%s\nmedians and quartiles, %s", machine(), o)
	p.Title.Padding = 8
	p.X.Scale = plot.LogScale{}
	p.Legend.Top, p.Legend.TextStyle.Font.Size, p.Legend.Padding = true, 10, 3
	var ticks plot.ConstantTicks
	for ratio := leastRatio; ratio <= mostRatio; ratio *= 2 {
		ticks = append(ticks, plot.Tick{Value: ratio, Label: fmt.Sprint(ratio, "×")})
	}

	left, bottom, top := leastRatio/valueRoom, -0.6, float64(len(results)+legendRows)
	losses, err := plotter.NewPolygon(plotter.XYs{{X: left, Y: bottom}, {X: 1, Y: bottom}, {X: 1, Y: top}, {X: left, Y: top}})
	if err != nil {
		return err
	}
	losses.Color, losses.Width = color.RGBA{253, 232, 228, 255}, 0
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{200}, color.Gray{200}
	p.Add(losses, grid)

	results = slices.Clone(results)
	slices.Reverse(results)
	for _, s := range allSeries {
		if err := s.addTo(p, results); err != nil {
			return err
		}
	}
	names := make([]string, len(results))
	for i, r := range results {
		names[i] = r.row
		if best, ok := allSeries[0].strongest(r); ok {
			names[i] += " (" + best.peer + ")"
		}
	}
	p.NominalY(names...)
	p.X.Max, p.X.Tick.Marker = mostRatio*valueRoom, ticks
	return saveSVG(path, p, vg.Length(len(results)+legendRows)*rowHeight+90)
}

func saveSVG(path string, p *plot.Plot, height vg.Length) error {
	canvas := vgsvg.New(10*vg.Inch, height)
	p.Draw(draw.New(canvas))
	var svg bytes.Buffer
	if _, err := canvas.WriteTo(&svg); err != nil {
		return err
	}
	// The library names its own font alone, which few readers have.
	return os.WriteFile(path, bytes.ReplaceAll(svg.Bytes(), []byte("Liberation Mono"), []byte("Liberation Mono,monospace")), 0o644)
}
