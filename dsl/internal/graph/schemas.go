package graph

import (
	"slices"

	"lmx/dsl/internal/blocks"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
)

var VariableSchema = &step.Schema{
	Type:  "variable",
	Named: true,
	Doc:   "An input, read as `var.NAME` and set by `--var NAME=VALUE` or `--var-file`.",
	Attributes: []step.Attribute{
		{Name: "type", Type: lang.TypeConstraint, Literal: true, Doc: "Such as `string`, `number` or `list(string)`. Without it, the default's type if that is a number, bool or string."},
		{Name: "default", Type: lang.Any, Doc: "The value if none is given. Without it, one must be."},
		{Name: "one_of", Type: lang.ListOf(lang.String), Doc: "The only values that a string may take."},
		{Name: "sensitive", Type: lang.Bool, Doc: "True [hides the value](credentials.md) in all that lmx prints or saves. False says that it is no credential, whatever its name."},
		{Name: "description", Type: lang.String, Doc: "What the variable is for."},
	},
}

var LocalsSchema = &step.Schema{
	Type:     "locals",
	Repeated: true,
	Doc:      "Names for expressions. Each attribute is read as `local.NAME`, and may refer to any other block.",
}

var ExperimentSchema = &step.Schema{
	Type: "experiment",
	Doc:  "Settings that all steps share.",
	Attributes: []step.Attribute{
		{Name: "seed", Type: lang.Whole, Default: 0, Doc: "The seed of every step that has none of its own."},
	},
}

var OutputSchema = &step.Schema{
	Type:  "output",
	Named: true,
	Doc:   "A result that is printed, and written to `outputs.json`.",
	Attributes: []step.Attribute{
		{Name: "value", Type: lang.Any, Required: true, Doc: "Any value that JSON can hold."},
		{Name: "sensitive", Type: lang.Bool, Doc: "True [hides the value](credentials.md) in all that lmx prints or saves."},
		{Name: "description", Type: lang.String, Doc: "What the value means."},
	},
}

// ForEach is the attribute that every named step has besides its own.
var ForEach = step.Attribute{
	Name: "for_each",
	Type: lang.Either(lang.MapOf(lang.Any), lang.ListOf(lang.String)),
	Doc:  "Makes one instance for each key, read as `TYPE.NAME[\"key\"]`. Inside, `each.key` and `each.value` are set. The keys must be known before the run.",
}

// Schemas lists every top-level block type, in the manual's order.
var Schemas = slices.Concat(
	[]*step.Schema{VariableSchema, LocalsSchema, FunctionSchema, editSchema, ExperimentSchema, SlurmSchema, includeSchema, ModuleSchema},
	blocks.All,
	[]*step.Schema{OutputSchema},
)

// IsStep reports whether other blocks can refer to a block by its type.
func IsStep(schema *step.Schema) bool { return schema.Named && schema.Builds() }

// MaxShards is within the largest array that Slurm allows by default.
const MaxShards = 1000

var SlurmSchema = &step.Schema{
	Type: "slurm",
	Doc:  "How `lmx apply --executor slurm` submits the steps that run a model. Otherwise it has no effect. No setting changes a result.",
	Attributes: []step.Attribute{
		{Name: "partition", Type: lang.String, Doc: "Or `--partition`. By default, the cluster's own."},
		{Name: "gpus", Type: lang.String, Doc: "For each shard, such as `1` or `\"h100:1\"`. Or `--gpus`."},
		{Name: "time", Type: lang.String, Doc: "Each shard's limit as sbatch takes it, such as `\"2:00:00\"`, or `0` for none. Or `--time`."},
		{Name: "cpus", Type: lang.Whole, Bound: step.AtLeast(1), Doc: "For each shard."},
		{Name: "memory", Type: lang.String, Doc: "For each shard, such as `\"32G\"`, or `0` for all of a node's."},
		{Name: "shards", Type: lang.Whole, Default: 8, Bound: step.From(1, MaxShards), Doc: "The most jobs that share a step's rows. Or `--shards`."},
		{Name: "retries", Type: lang.Whole, Default: 3, Bound: step.From(0, 100), Doc: "How often a shard that fails, is pre-empted or runs out of time is submitted again."},
		{Name: "options", Type: lang.ListOf(lang.String), Doc: "More arguments for sbatch, such as `[\"--account=lab\"]`."},
	},
}
