package blocks

import "lmx/dsl/internal/step"

// All lists the block types, in the manual's order.
var All = []*step.Schema{
	modelBlock, tensorsBlock, saeBlock, datasetBlock, tableBlock, shaped(splitBlock),
	shaped(tokenizeBlock), shaped(generateBlock), shaped(scoreBlock), shaped(classifyBlock), shaped(similarityBlock), shaped(clusterBlock), shaped(lensBlock), bakeBlock, shaped(trainBlock),
	corpusBlock, candidatesBlock, censusBlock, facesBlock, complexBlock, coverageBlock,
	shaped(probeBlock), shaped(predictBlock), shaped(askBlock), shaped(directionBlock), shaped(distanceBlock), shaped(fitBlock), shaped(sheetBlock), shaped(metricBlock), plotBlock, checkBlock, reportBlock,
}

// Intervention is the block whose attributes an edit names.
var Intervention = interventionBlock
