package tokensets

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"lmx/dsl/internal/blocks/datasets"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/dataset"
)

var corpusType = lang.Handle[*corpus]("corpus")

var CorpusBlock = &step.Schema{
	Type:  "corpus",
	Named: true,
	Doc:   "One long text, made of the rows of some files in their order. Unlike a dataset, it is read as it is used, and never held in memory.",
	Attributes: []step.Attribute{
		{Name: "source", Type: lang.String, Required: true, Doc: datasets.DatasetBlock.Attribute("source").Doc},
		datasets.DatasetBlock.Attribute("sha256"), datasets.DatasetBlock.Attribute("format"), datasets.DatasetBlock.Attribute("records"),
		datasets.DatasetBlock.Attribute("orient"), datasets.DatasetBlock.Attribute("header"), datasets.DatasetBlock.Attribute("exclude"),
		{Name: "column", Type: lang.String, Default: "text", Doc: "The column that holds the text. Rows where it is null or blank are skipped."},
		{Name: "separator", Type: lang.String, Doc: "What goes between two rows. By default, a blank line."},
		{Name: "unwrap", Type: lang.Bool, Default: false, Doc: "Joins the lines of each row with spaces, for text that was wrapped to a width."},
	},
	Build: buildCorpus,
}

type corpus struct {
	source            datasets.DatasetSource
	options           dataset.Options
	column, separator string
	unwrap            bool
}

func buildCorpus(a *step.Args) (_ step.Result, err error) {
	if a.Pending {
		a.Errorf("", "Unknown before the run", "A corpus must not depend on the results of the run.")
		return step.Result{}, nil
	}
	c := &corpus{column: a.String("column"), separator: "\n\n", unwrap: a.Bool("unwrap")}
	if a.Has("separator") {
		c.separator = a.String("separator")
	}
	if c.source, err = datasets.LocateDataset(a); err != nil || a.Failed() {
		return step.Result{}, err
	}
	c.options = dataset.Options{Format: a.String("format"), Columns: []string{c.column}, Verbatim: []string{c.column}}
	c.options.Orient, c.options.Header, c.options.Several = a.String("orient"), a.Strings("header"), len(c.source.Paths) > 1
	if path := a.String("records"); path != "" {
		c.options.Records = strings.Split(path, ".")
	}
	err = fmt.Errorf("%s has no text in the column %q", c.source.Name, c.column)
	for _, err = range c.texts() {
		break
	}
	if err != nil {
		a.Errorf("source", "Cannot read the corpus", "%v", err)
		return step.Result{}, nil
	}
	a.Session.Datasets = append(a.Session.Datasets, step.Dataset{Step: a.Address, Path: c.source.Name, SHA256: c.source.Digest})
	return step.Result{Handle: c}, nil
}

// texts yields each row's text, or at last an error. The separator starts a text, where it is tokenized as it would be in the whole.
func (c *corpus) texts() iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		separator, wanted := "", true
		for i := 0; i < len(c.source.Paths) && wanted; i++ {
			err := c.read(c.source.Paths[i], func(text string) bool {
				wanted, separator = yield(separator+text, nil), c.separator
				return wanted
			})
			if err != nil {
				yield("", err)
				return
			}
		}
	}
}

func (c *corpus) read(path string, use func(text string) bool) error {
	reader, err := dataset.Open(path, c.options)
	if err != nil {
		return err
	}
	defer reader.Close()
	for {
		record, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		value, found := record.Get(c.column)
		text, isText := value.(string)
		switch {
		case !found:
			return fmt.Errorf("%s:%d: there is no column %q.%s", record.File, record.Line, c.column, lang.Suggest(c.column, record.Columns))
		case value != nil && !isText:
			return fmt.Errorf("%s:%d: the column %q is not text", record.File, record.Line, c.column)
		case c.unwrap:
			text = joinLines(text)
		}
		if strings.TrimSpace(text) != "" && !use(text) {
			return nil
		}
	}
}

func joinLines(text string) string {
	var lines []string
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, " ")
}
