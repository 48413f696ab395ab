package probe

import "gonum.org/v1/gonum/floats"

// A preconditioner approximates the Hessian by a block for the intercept and the leading columns, and
// by its diagonal for the others.
type preconditioner struct {
	*matrix
	block    *cholesky
	diagonal []float64
}

func newPreconditioner(x *matrix) *preconditioner {
	return &preconditioner{matrix: x, block: newCholesky(x.lead + 1), diagonal: make([]float64, x.width+1)}
}

// update estimates the block from a sample of the rows, drawn evenly along their summed curvature.
func (p *preconditioner) update(rows []int, curvatures []float64) {
	clear(p.diagonal)
	for _, i := range rows {
		p.diagonal[0] += curvatures[i]
		addSquares(p.diagonal[1:][:len(p.rows[i])], curvatures[i], p.rows[i])
	}

	const drawsPerColumn = 8
	size := p.block.n
	spacing := p.diagonal[0] / float64(drawsPerColumn*size)
	columns := make([][]float64, size)
	var weights []float64
	ahead := spacing / 2
	for _, i := range rows {
		weight := curvatures[i]
		if weight < spacing {
			if ahead -= weight; ahead > 0 {
				continue
			}
			ahead, weight = ahead+spacing, spacing
		}
		weights, columns[0] = append(weights, weight), append(columns[0], 1)
		for j := range p.lead {
			v := 0.0
			if j < len(p.rows[i]) {
				v = p.rows[i][j]
			}
			columns[j+1] = append(columns[j+1], v)
		}
	}
	gram, ridge, weighted := make([]float64, size*size), make([]float64, size), make([]float64, len(weights))
	for j, column := range columns {
		floats.MulTo(weighted, weights, column)
		for k := range j + 1 {
			gram[j*size+k] = dot(weighted, columns[k])
		}
		// The ridge is the penalty, and what the sample missed of a feature that few rows have.
		ridge[j] = max(p.diagonal[j]/2-gram[j*size+j], 0)
	}
	floats.AddConst(1, ridge[1:])
	floats.AddConst(1, p.diagonal[1:])
	p.block.factorize(gram, ridge)
}

func (p *preconditioner) solve(result, v []float64) {
	size := copy(result, v[:p.block.n])
	p.block.solve(result[:size])
	floats.DivTo(result[size:], v[size:], p.diagonal[size:])
}
