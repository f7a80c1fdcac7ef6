package scenario

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/dustin/go-humanize"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/palette/brewer"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// WriteJSON writes the result.
func (r *Result) WriteJSON(w io.Writer) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(r)
}

// Save writes the result to a folder, as JSON and as a plot of each measure, and
// returns the files' paths.
func (r *Result) Save(dir string) (paths []string, err error) {
	save := func(name string, write func(io.Writer) error) error {
		path := filepath.Join(dir, name)
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		paths = append(paths, path)
		return errors.Join(write(file), file.Close())
	}
	err = save(r.Scenario+".json", r.WriteJSON)
	for i, m := range r.Measures {
		if err == nil {
			err = save(r.Scenario+"-"+m.Name+".svg", func(w io.Writer) error { return r.plot(w, i) })
		}
	}
	return paths, err
}

func (r *Result) plot(w io.Writer, measure int) error {
	const width, height, legendWidth, margin = 640, 340, 210, 10
	colours, err := brewer.GetPalette(brewer.TypeQualitative, "Dark2", 8)
	if err != nil {
		return err
	}
	p, legend := plot.New(), plot.NewLegend()
	p.Title.Text = fmt.Sprintf("%s\n%s, %s queuing, seed %d", r.Title, r.Topology, r.queuing(), r.Seed)
	p.Title.Padding = margin
	grid := plotter.NewGrid()
	grid.Horizontal.Width, grid.Vertical.Width = 0.2, 0.2
	p.Add(grid)
	for i, series := range r.series() {
		var points plotter.XYs
		for _, point := range r.Points {
			if y := point.Values[measure]; point.Series == series && (y > 0 || !r.Measures[measure].Log) {
				points = append(points, plotter.XY{X: point.X, Y: y})
			}
		}
		line, marks, err := plotter.NewLinePoints(points)
		if err != nil {
			return err
		}
		line.Color, line.Width = colours.Colors()[i], 1.5
		marks.Color, marks.Shape, marks.Radius = line.Color, plotutil.Shape(i), 3
		p.Add(line, marks)
		legend.Add(series, line, marks)
	}
	r.X.label(&p.X)
	r.Measures[measure].label(&p.Y)

	svg := vgsvg.New(width, height)
	canvas := draw.New(svg)
	p.Draw(draw.Crop(canvas, margin, -legendWidth-margin, margin, -margin))
	legend.Top, legend.Left, legend.Padding = true, true, 4
	legend.Draw(draw.Crop(canvas, width-legendWidth+margin, 0, 0, -vg.Length(5*margin)))
	_, err = svg.WriteTo(w)
	return err
}

func (r *Result) queuing() string {
	if r.Congestion == "none" {
		return "no"
	}
	return r.Congestion
}

// series lists the series in the order of their first points.
func (r *Result) series() (names []string) {
	for _, p := range r.Points {
		if !slices.Contains(names, p.Series) {
			names = append(names, p.Series)
		}
	}
	return names
}

// label sets up an axis that already has the range of its data.
func (a Axis) label(axis *plot.Axis) {
	axis.Label.Text = a.Label
	if a.Log {
		logarithmic(axis)
		return
	}
	if !a.Zoom {
		axis.Min = 0
	}
	// The default ticks may fall on multiples of nine.
	least := cmp.Or(axis.Max-axis.Min, 1) / 6
	power := math.Pow(10, math.Floor(math.Log10(least)))
	steps := []float64{power, 2 * power, 5 * power, 10 * power}
	step := steps[slices.IndexFunc(steps, func(step float64) bool { return step >= least })]
	var ticks plot.ConstantTicks
	for n := math.Floor(axis.Min / step); n <= math.Ceil(axis.Max/step); n++ {
		ticks = append(ticks, plot.Tick{Value: n * step, Label: humanize.Ftoa(n * step)})
	}
	axis.Min, axis.Max, axis.Tick.Marker = ticks[0].Value, ticks[len(ticks)-1].Value, ticks
}

func logarithmic(axis *plot.Axis) {
	if axis.Min > axis.Max {
		axis.Min, axis.Max = 1, 1 // It has no data.
	}
	axis.Min = math.Pow(10, math.Floor(math.Log10(axis.Min)))
	axis.Max = max(axis.Max, 10*axis.Min)
	axis.Scale = plot.LogScale{}
	axis.Tick.Marker = plot.TickerFunc(func(least, most float64) []plot.Tick {
		ticks := plot.LogTicks{}.Ticks(least, most)
		for i, tick := range ticks {
			if !tick.IsMinor() {
				ticks[i].Label = humanize.Commaf(tick.Value)
			}
		}
		return ticks
	})
}
