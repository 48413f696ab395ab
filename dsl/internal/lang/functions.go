package lang

import (
	"math"
	"strings"

	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"lmx/internal/metric"
	"lmx/internal/table"
)

// Function is a function with its entry in the manual.
type Function struct {
	Call string // such as "join(separator, list)"
	Doc  string
	impl function.Function
}

// FunctionGroup is a section of the manual.
type FunctionGroup struct {
	Title     string
	Functions []Function
}

// Functions lists everything that an expression may call.
var Functions = []FunctionGroup{
	{"Experiments", []Function{
		{"rows(table, keys)", "A table's rows, as a list of objects. With `keys`, such as `{ fold = 0 }`, only those whose columns have these values.", rowsFunc},
		{"lookup(table, keys, default)", "The one row with these keys. Several are an error, and so is none, unless there is a `default`; a null one gives a row of nulls. Given a map and a key instead, the map's value or the default.", lookupFunc},
		{"highest(table, column, keys)", "The first row with the highest number in a column, as in `highest(metric.flips, \"value\").layer`; a row of nulls if there is none. `keys` is optional.", highestFunc},
		{"top(probe, k, keys)", "The `k` probes of best rank, as a list of `{ layer, head }`. `keys` picks one ranking, as in `{ fold = row.cv.fold }`.", topFunc},
		{"token_f1(answer, golds)", "SQuAD's F1, from 0 to 1, between an answer and the best of a list of gold answers.",
			answerFunc(cty.Number, func(answer string, golds []string) cty.Value {
				return cty.NumberFloatVal(metric.TokenF1(answer, golds))
			})},
		{"exact_match(answer, golds)", "Whether an answer equals a gold answer, but for case, punctuation and English articles.",
			answerFunc(cty.Bool, func(answer string, golds []string) cty.Value {
				return cty.BoolVal(metric.ExactMatch(answer, golds))
			})},
		{"rouge_l(text, other)", "ROUGE-L's F1, from 0 to 1: the longest common subsequence of two texts' words, in lower case. Two texts with no words give 1.",
			textPairFunc(table.Float, metric.RougeL)},
		{"bleu_counts(text, references)", "The ten counts that a text adds to a corpus's BLEU, for a metric of the kind `bleu`.", bleuCountsFunc},
		{"meteor(text, references)", "METEOR, from 0 to 1, against the best of the references: NLTK's, with exact matches and English Snowball stems, but no synonyms.", meteorFunc},
		{"word_diff(before, after)", "The words of two texts in reading order, as a list of `{ text, change }`. A change is `kept`, `added` or `removed`, and as many as can be are kept.", wordDiffFunc},
		{"shuffle(list, seed)", "The list in an order fixed by `seed`, which may be any value, such as `[var.seed, row.row_id]`.", shuffleFunc},
		{"choice(list, seed)", "The first item of `shuffle(list, seed)`.", choiceFunc},
	}},
	{"Numbers", []Function{
		{"abs(x)", "The absolute value.", stdlib.AbsoluteFunc},
		{"ceil(x)", "The nearest whole number at or above `x`.", stdlib.CeilFunc},
		{"floor(x)", "The nearest whole number at or below `x`.", stdlib.FloorFunc},
		{"min(x, …)", "The least argument. For a list, write `min(list...)`.", stdlib.MinFunc},
		{"max(x, …)", "The greatest argument.", stdlib.MaxFunc},
		{"exp(x)", "e to the power `x`.", mathFunc(func(x ...float64) float64 { return math.Exp(x[0]) }, "x")},
		{"ln(x)", "The natural logarithm.", mathFunc(func(x ...float64) float64 { return math.Log(x[0]) }, "x")},
		{"log(x, base)", "The logarithm in a base.", mathFunc(func(x ...float64) float64 { return math.Log(x[0]) / math.Log(x[1]) }, "x", "base")},
		{"pow(x, y)", "`x` to the power `y`.", mathFunc(func(x ...float64) float64 { return math.Pow(x[0], x[1]) }, "x", "y")},
		{"sqrt(x)", "The square root.", mathFunc(func(x ...float64) float64 { return math.Sqrt(x[0]) }, "x")},
		{"sum(list)", "The sum of a list of numbers.", totalFunc(func(sum, _ float64) float64 { return sum })},
		{"mean(list)", "The mean of a list of numbers; null if it is empty.", totalFunc(func(sum, n float64) float64 { return sum / n })},
		{"median(list)", "The median of a list of numbers; null if it is empty.", medianFunc},
		{"count(list)", "How many of a list of bools are true.", countFunc},
		{"argmax(list)", "The index of the first greatest number; null if the list is empty.", argmaxFunc},
		{"logsumexp(list)", "`ln` of the sum of `exp` of each number, without underflow.", logSumExpFunc},
		{"nucleus(probabilities, p)", "How many of the first probabilities it takes to reach `p`, as in top-p sampling; all of them if they fall short.", nucleusFunc},
		{"linear_fit(xs, ys)", "The least-squares line, as `{ slope, intercept, r2 }`. They are null unless the `xs` vary.", linearFitFunc},
		{"softmax(list)", "`exp` of each number, as a share of their sum.", softmaxFunc},
	}},
	{"Strings", []Function{
		{"format(pattern, value, …)", "Formats values as `printf` does, as in `format(\"%.2f\", x)`.", formatFunc},
		{"formatlist(pattern, list, …)", "`format` for each item of the lists.", formatListFunc},
		{"join(separator, list)", "Joins a list of strings.", stdlib.JoinFunc},
		{"split(separator, text)", "Splits text at each separator.", splitFunc},
		{"words(text)", "The runs of characters between white space.", wordsFunc},
		{"prefixes(text)", "The text up to the end of each of its words.", prefixesFunc},
		{"lower(text)", "Lower case.", textFunc(strings.ToLower)},
		{"upper(text)", "Upper case.", textFunc(strings.ToUpper)},
		{"title(text)", "Capitalises each word.", titleFunc},
		{"normalize(text, form)", "The text in one of Unicode's normal forms: `NFC`, `NFD`, `NFKC` or `NFKD`.", normalizeFunc},
		{"trimspace(text)", "Removes white space from both ends.", textFunc(strings.TrimSpace)},
		{"trim(text, characters)", "Removes the given characters from both ends.", textPairFunc(table.String, strings.Trim)},
		{"trimprefix(text, prefix)", "Removes a prefix, if it is there.", textPairFunc(table.String, strings.TrimPrefix)},
		{"trimsuffix(text, suffix)", "Removes a suffix, if it is there.", textPairFunc(table.String, strings.TrimSuffix)},
		{"chomp(text)", "Removes line breaks from the end.", chompFunc},
		{"substr(text, offset, length)", "A part of the text, counted in graphemes.", substrFunc},
		{"replace(text, old, new)", "Replaces every occurrence of a substring.", replaceFunc},
		{"startswith(text, prefix)", "Whether the text starts with a prefix.", textPairFunc(table.Bool, strings.HasPrefix)},
		{"endswith(text, suffix)", "Whether the text ends with a suffix.", textPairFunc(table.Bool, strings.HasSuffix)},
		{"strcontains(text, part)", "Whether the text holds a substring.", textPairFunc(table.Bool, strings.Contains)},
		{"regex(pattern, text)", "The first match of an RE2 pattern, or its groups. No match is an error.", regexFunc},
		{"regexall(pattern, text)", "Every match of an RE2 pattern.", regexAllFunc},
		{"regexreplace(text, pattern, new)", "Replaces every match of an RE2 pattern.", regexReplaceFunc},
		{"jsonencode(value)", "A value as JSON.", stdlib.JSONEncodeFunc},
		{"jsondecode(text)", "The value of JSON text. Python's `NaN` and `Infinity` give null.", jsonDecodeFunc},
	}},
	{"Collections", []Function{
		{"length(value)", "The items of a list or map, the rows of a table, or the graphemes of a string.", lengthFunc},
		{"range(start, limit, step)", "Numbers from `start` (default 0) up to but excluding `limit`; at most 1,000,000.", rangeFunc},
		{"concat(list, …)", "Joins lists.", stdlib.ConcatFunc},
		{"flatten(list)", "Flattens nested lists.", stdlib.FlattenFunc},
		{"slice(list, start, end)", "The items from `start` up to but excluding `end`.", stdlib.SliceFunc},
		{"element(list, index)", "An item; the index wraps around, so -1 is the last.", stdlib.ElementFunc},
		{"reverse(list)", "The list backwards.", stdlib.ReverseListFunc},
		{"sort(list)", "Sorts strings by their code points, or numbers by their values.", sortFunc},
		{"distinct(list)", "Keeps the first of equal items.", distinctFunc},
		{"compact(list)", "Removes empty and null strings.", stdlib.CompactFunc},
		{"chunklist(list, size)", "Cuts a list into lists of a size.", stdlib.ChunklistFunc},
		{"contains(list, value)", "Whether a list holds a value.", containsFunc},
		{"keys(map)", "A map's keys, sorted.", stdlib.KeysFunc},
		{"values(map)", "A map's values, in the order of its keys.", stdlib.ValuesFunc},
		{"merge(map, …)", "Merges maps; later ones win.", mergeFunc},
		{"zipmap(keys, values)", "A map from a list of keys and a list of values.", stdlib.ZipmapFunc},
		{"setproduct(list, …)", "Every combination of one item from each list; at most 100,000.", setProductFunc},
		{"setunion(set, …)", "The items in any of the sets.", stdlib.SetUnionFunc},
		{"setintersection(set, …)", "The items in all of the sets.", stdlib.SetIntersectionFunc},
		{"setsubtract(a, b)", "The items in `a` but not in `b`.", stdlib.SetSubtractFunc},
	}},
	{"Types and nulls", []Function{
		{"coalesce(value, …)", "The first argument that is not null.", stdlib.CoalesceFunc},
		{"try(expression, …)", "The first expression that gives no error.", tryfunc.TryFunc},
		{"can(expression)", "Whether an expression gives no error.", tryfunc.CanFunc},
		{"tostring(value)", "Converts to a string.", stdlib.MakeToFunc(cty.String)},
		{"tonumber(value)", "Converts to a number.", stdlib.MakeToFunc(cty.Number)},
		{"tobool(value)", "Converts to a bool.", stdlib.MakeToFunc(cty.Bool)},
		{"tolist(value)", "Converts to a list.", stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType))},
		{"toset(value)", "Converts to a set.", stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType))},
	}},
}

var functionsByName = func() map[string]function.Function {
	byName := map[string]function.Function{}
	for _, group := range Functions {
		for _, f := range group.Functions {
			name, _, _ := strings.Cut(f.Call, "(")
			byName[name] = f.impl
		}
	}
	return byName
}()
