package direction

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
)

// Mean returns the mean of one or more rows.
func Mean(rows [][]float32) []float64 {
	mean := make([]float64, len(rows[0]))
	for _, row := range rows {
		for j, v := range row {
			mean[j] += float64(v)
		}
	}
	for j := range mean {
		mean[j] /= float64(len(rows))
	}
	return mean
}

// MassMean returns the mean of the positive rows less that of the negative ones.
func MassMean(positives, negatives [][]float32) []float64 {
	difference := Mean(positives)
	floats.Sub(difference, Mean(negatives))
	return difference
}

// Random returns standard normal numbers, whose direction is uniform on the sphere.
func Random(width int, seed uint64) []float64 {
	source := rand.NewPCG(seed, 0)
	uniform := func() float64 { return (float64(source.Uint64()>>12) + 0.5) / (1 << 52) }
	v := make([]float64, width)
	for j := range v {
		v[j] = math.Sqrt2 * math.Erfinv(2*uniform()-1)
	}
	return v
}

// Resize gives v a length, in place. A vector of zeros has no direction, and stays as it is.
func Resize(v []float64, length float64) {
	if norm := floats.Norm(v, 2); norm > 0 {
		floats.Scale(length/norm, v)
	}
}

// MeanNorm returns the mean length of one or more rows.
func MeanNorm(rows [][]float32) float64 {
	total := 0.0
	for _, row := range rows {
		squares := 0.0
		for _, v := range row {
			squares += float64(v) * float64(v)
		}
		total += math.Sqrt(squares)
	}
	return total / float64(len(rows))
}

// Spread returns the population standard deviation of the rows' lengths along v.
func Spread(rows [][]float32, v []float64) float64 {
	norm := floats.Norm(v, 2)
	if norm == 0 {
		return 0
	}
	along := make([]float64, len(rows))
	for i, row := range rows {
		along[i] = dot(row, v) / norm
	}
	floats.AddConst(-floats.Sum(along)/float64(len(rows)), along)
	return floats.Norm(along, 2) / math.Sqrt(float64(len(rows)))
}

// Without returns copies of the rows with nothing left along v.
func Without(rows [][]float32, v []float64) [][]float32 {
	squares := floats.Dot(v, v)
	if squares == 0 {
		return rows
	}
	result := make([][]float32, len(rows))
	for i, row := range rows {
		times := dot(row, v) / squares
		result[i] = make([]float32, len(row))
		for j, x := range row {
			result[i][j] = float32(float64(x) - times*v[j])
		}
	}
	return result
}

// Orthogonalize removes from v, in place, its part along other.
func Orthogonalize(v, other []float64) {
	if squares := floats.Dot(other, other); squares > 0 {
		floats.AddScaled(v, -floats.Dot(v, other)/squares, other)
	}
}

func dot(row []float32, v []float64) (sum float64) {
	for j, x := range row {
		sum += float64(x) * v[j]
	}
	return sum
}
