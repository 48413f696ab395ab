package plot

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// A Kind is a way to draw series.
type Kind string

// The kinds of figure, and the fields of a [Series] that each reads.
const (
	Line      Kind = "line"      // X and Y, joined in order of X; Low and High make a band
	Bar       Kind = "bar"       // one Y for each of the figure's Categories; Low and High make whiskers
	Histogram Kind = "histogram" // X holds the values to count, and Y, if not nil, how often each counts
	Scatter   Kind = "scatter"   // X and Y; Low and High make whiskers
	Heatmap   Kind = "heatmap"   // no series: the figure's Grid
	Complex   Kind = "complex"   // no series: the figure's Groups, as polygons on a circle of Vertices
	Venn      Kind = "venn"      // no series: the figure's two Groups
)

// Kinds lists every kind.
func Kinds() []Kind { return []Kind{Line, Bar, Histogram, Scatter, Heatmap, Complex, Venn} }

func (k Kind) isDiagram() bool { return k == Complex || k == Venn }

// A Figure describes one plot.
type Figure struct {
	Kind                  Kind
	Title, XLabel, YLabel string
	Series                []Series
	References            []Reference
	Categories            []string // of a Bar figure
	Bins                  int      // of a Histogram; 0 chooses from the number of values
	Densities             bool     // a Scatter also shows each series' marginal densities
	Grid                  Grid     // of a Heatmap
	Groups                []Group  // of a Complex or a Venn
	Vertices              []string // of a Complex, in order; its Groups' other members follow
	XLog, YLog            bool     // of a Line or a Scatter; values that are not above 0 are left out
	YMin, YMax            *float64 // nil fits the data
	Width, Height         float64  // in inches, without title and legend; 0 chooses, mostly 6.5 by 3.2
}

// A Series is values that share a colour. Only a series with a name appears in the legend.
type Series struct {
	Name      string
	X, Y      []float64
	Low, High []float64 // the interval around each Y, or nil
}

// A Reference is a horizontal line to compare the series with, such as chance or a baseline.
type Reference struct {
	Name      string
	Y         float64
	Low, High float64 // shown as a faint band if Low < High
}

// Limits on a figure, beyond which it could not be read.
const (
	MaxSeries     = 48 // with references
	MaxCategories = 200
	MaxBins       = 1000
	maxInches     = 30
	maxMagnitude  = 1e100
)

// Validate reports why the figure cannot be drawn, if it cannot.
func (f *Figure) Validate() error {
	switch {
	case !slices.Contains(Kinds(), f.Kind):
		return fmt.Errorf("the kind of a plot is one of %q, not %q", Kinds(), f.Kind)
	case len(f.Series)+len(f.References) > MaxSeries:
		return fmt.Errorf("a plot can show %d series and reference lines, not %d", MaxSeries, len(f.Series)+len(f.References))
	case len(f.Categories) > MaxCategories:
		return fmt.Errorf("a plot can show %d categories, not %d", MaxCategories, len(f.Categories))
	case f.Bins < 0 || f.Bins > MaxBins:
		return fmt.Errorf("a histogram can have from 1 to %d bins, not %d", MaxBins, f.Bins)
	case !isSize(f.Width) || !isSize(f.Height):
		return fmt.Errorf("a plot's width and height must be from 2 to %d inches", maxInches)
	case f.YMin != nil && !present(*f.YMin) || f.YMax != nil && !present(*f.YMax):
		return errors.New("the ends of a plot's y axis must be finite numbers")
	case f.YMin != nil && f.YMax != nil && *f.YMin >= *f.YMax:
		return fmt.Errorf("a plot's y axis cannot run from %v up to %v", *f.YMin, *f.YMax)
	case f.YLog && (f.YMin != nil && *f.YMin <= 0 || f.YMax != nil && *f.YMax <= 0):
		return errors.New("the ends of a logarithmic axis must be above 0")
	case f.Kind == Heatmap:
		return f.Grid.validate()
	case f.Kind.isDiagram():
		return f.validateGroups()
	}
	for _, s := range f.Series {
		want := len(s.X)
		if f.Kind == Bar {
			want = len(f.Categories)
		}
		if (f.Kind != Histogram || s.Y != nil) && len(s.Y) != want {
			return fmt.Errorf("series %q has %d y values for %d places on the x axis", s.Name, len(s.Y), want)
		}
		if len(s.Low) != len(s.High) || len(s.Low) > 0 && len(s.Low) != len(s.Y) {
			return fmt.Errorf("series %q has %d low and %d high ends for %d y values", s.Name, len(s.Low), len(s.High), len(s.Y))
		}
	}
	return nil
}

func isSize(inches float64) bool { return inches == 0 || inches >= 2 && inches <= maxInches }

// present reports whether a value can be drawn: it is not NaN, and not so large that an axis overflows.
func present(v float64) bool { return math.Abs(v) <= maxMagnitude }

func (s Series) hasInterval(i int) bool {
	return len(s.Low) > 0 && present(s.Y[i]) && present(s.Low[i]) && present(s.High[i])
}
