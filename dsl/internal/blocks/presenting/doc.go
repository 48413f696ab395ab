// Package presenting has the blocks that sum results up and show them: metric, plot, check and report.
package presenting
