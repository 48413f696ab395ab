package blocks

import (
	"lmx/dsl/internal/blocks/datasets"
	"lmx/dsl/internal/blocks/fitting"
	"lmx/dsl/internal/blocks/passes"
	"lmx/dsl/internal/blocks/presenting"
	"lmx/dsl/internal/blocks/running"
	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/blocks/tokensets"
	"lmx/dsl/internal/step"
)

var shaped = tabular.Shaped

// All lists the block types, in the manual's order.
var All = []*step.Schema{
	passes.ModelBlock, running.TensorsBlock, running.SAEBlock, datasets.DatasetBlock, datasets.TableBlock, shaped(datasets.SplitBlock),
	shaped(running.TokenizeBlock), shaped(running.GenerateBlock), shaped(running.ScoreBlock), shaped(running.ClassifyBlock),
	shaped(running.SimilarityBlock), shaped(running.ClusterBlock), shaped(running.LensBlock), running.BakeBlock, shaped(fitting.TrainBlock),
	tokensets.CorpusBlock, tokensets.CandidatesBlock, tokensets.CensusBlock, tokensets.FacesBlock, tokensets.ComplexBlock, tokensets.CoverageBlock,
	shaped(fitting.ProbeBlock), shaped(fitting.PredictBlock), shaped(running.AskBlock), shaped(fitting.DirectionBlock), shaped(fitting.DistanceBlock),
	shaped(fitting.FitBlock), shaped(datasets.SheetBlock), shaped(presenting.MetricBlock), presenting.PlotBlock, presenting.CheckBlock, presenting.ReportBlock,
}

// Intervention is the block whose attributes an edit names.
var Intervention = passes.InterventionBlock
