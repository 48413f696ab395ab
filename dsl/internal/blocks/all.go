package blocks

import "lmx/dsl/internal/step"

// All lists the block types, in the manual's order.
var All = []*step.Schema{
	modelBlock, tensorsBlock, saeBlock, datasetBlock, tableBlock, splitBlock,
	tokenizeBlock, generateBlock, scoreBlock, classifyBlock, similarityBlock, clusterBlock, lensBlock, bakeBlock, trainBlock,
	corpusBlock, candidatesBlock, censusBlock, facesBlock, complexBlock, coverageBlock,
	probeBlock, predictBlock, askBlock, directionBlock, distanceBlock, fitBlock, sheetBlock, metricBlock, plotBlock, checkBlock, reportBlock,
}
