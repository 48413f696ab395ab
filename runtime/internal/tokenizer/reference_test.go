package tokenizer

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const repository = "../../.."

// referenceCase is a line of verify/python/tokenizer_reference.py's output.
type referenceCase struct {
	Text, Decoded string
	Want          Encoding
	More          *struct {
		Bare, Pair        Encoding
		Second, NoiseText string
		Noise             []int32
	}
}

func inFolder(dir string) func(string) (string, error) {
	return func(name string) (string, error) {
		path := filepath.Join(dir, name)
		_, err := os.Stat(path)
		return path, err
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func unzip(tb testing.TB, path string) string {
	archive, dir := must(zip.OpenReader(path)), tb.TempDir()
	defer archive.Close()
	if err := os.CopyFS(dir, archive); err != nil {
		tb.Fatal(err)
	}
	return dir
}

func fixtureFolder(tb testing.TB, name string) string {
	return unzip(tb, filepath.Join("testdata", "fixtures", name+".zip"))
}

func load(tb testing.TB, dir string) *Tokenizer {
	tb.Helper()
	tok, err := Load(inFolder(dir))
	if err != nil {
		tb.Fatal(err)
	}
	return tok
}

func fixture(tb testing.TB, name string) *Tokenizer { return load(tb, fixtureFolder(tb, name)) }

func difference(what string, got, want Encoding) string {
	if slices.Equal(got.IDs, want.IDs) && slices.Equal(got.TypeIDs, want.TypeIDs) && slices.Equal(got.Offsets, want.Offsets) {
		return ""
	}
	return fmt.Sprintf("\n%s: got %v\n%[1]s: want %[3]v", what, got, want)
}

func streamed(tok *Tokenizer, prompt, ids []int32) string {
	var text strings.Builder
	stream := tok.NewStream(prompt)
	for _, id := range ids {
		text.Write(stream.Push(nil, id))
	}
	return text.String() + string(stream.Flush(nil))
}

func (c referenceCase) faults(tok *Tokenizer) string {
	faults := difference("Encode", tok.Encode(c.Text, true), c.Want)
	text := func(what, got, want string) {
		if got != want {
			faults += fmt.Sprintf("\n%s: got %+q, want %+q", what, got, want)
		}
	}
	text("Decode", tok.Decode(c.Want.IDs, true), c.Decoded)
	if !tok.decoder.byteFallback || !strings.Contains(c.Decoded, replacementChar) {
		text("Stream", streamed(tok, nil, c.Want.IDs), c.Decoded)
	}
	if m := c.More; m != nil {
		faults += difference("Encode bare", tok.Encode(c.Text, false), m.Bare)
		faults += difference("EncodePair", tok.EncodePair(c.Text, m.Second), m.Pair)
		text(fmt.Sprint("Decode ", m.Noise), tok.Decode(m.Noise, false), m.NoiseText)
	}
	return faults
}

func checkCases(t *testing.T, tok *Tokenizer, lines []byte) {
	total, failed := 0, 0
	for decoder := json.NewDecoder(bytes.NewReader(lines)); ; total++ {
		var c referenceCase
		if err := decoder.Decode(&c); err == io.EOF {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		if faults := c.faults(tok); faults != "" {
			if failed++; failed <= 2 {
				t.Errorf("%+q%s", c.Text, faults)
			}
		}
	}
	if total == 0 {
		t.Error("no cases")
	}
	t.Logf("%d of %d texts agree", total-failed, total)
}

func checkFixtures(t *testing.T, dir string) {
	paths := must(filepath.Glob(filepath.Join(dir, "*.zip")))
	if len(paths) == 0 {
		t.Fatal("no fixtures")
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".zip"), func(t *testing.T) {
			dir := unzip(t, path)
			checkCases(t, load(t, dir), must(os.ReadFile(filepath.Join(dir, "cases.jsonl"))))
		})
	}
}

func TestFixtures(t *testing.T) { checkFixtures(t, filepath.Join("testdata", "fixtures")) }

func python(t *testing.T, script string, args ...string) []byte {
	interpreter := os.Getenv("LMX_TEST_PYTHON")
	if interpreter == "" {
		t.Skip("set LMX_TEST_PYTHON to an interpreter that has tokenizers and transformers")
	}
	command := exec.Command(interpreter, append([]string{"-B", filepath.Join(repository, "verify", "python", script)}, args...)...)
	var messages bytes.Buffer
	command.Stderr = &messages
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, &messages)
	}
	return out
}

func TestFreshFixtures(t *testing.T) {
	dir := t.TempDir()
	python(t, "tokenizer_fixtures.py", dir, "--cases", "1500")
	checkFixtures(t, dir)
}

// cachedModels maps the name of each model in the Hugging Face cache that has the file to its folder.
func cachedModels(tb testing.TB, file string) map[string]string {
	if os.Getenv("LMX_TEST_MODELS") != "1" {
		tb.Skip("set LMX_TEST_MODELS=1 to use the models in the Hugging Face cache")
	}
	cache := os.Getenv("HF_HUB_CACHE")
	if home := os.Getenv("HF_HOME"); cache == "" && home != "" {
		cache = filepath.Join(home, "hub")
	} else if cache == "" {
		cache = filepath.Join(must(os.UserHomeDir()), ".cache", "huggingface", "hub")
	}
	folders := map[string]string{}
	for _, path := range must(filepath.Glob(filepath.Join(cache, "models--*", "snapshots", "*", file))) {
		model := filepath.Base(filepath.Join(path, "..", "..", ".."))
		folders[model[strings.LastIndex(model, "--")+2:]] = filepath.Dir(path)
	}
	return folders
}

// corpus lists the multilingual files and 10,000 lines of the books, if they are beside the checkout.
func corpus() []string {
	data := filepath.Join(repository, "..", "shared", "data")
	files := must(filepath.Glob(filepath.Join(data, "multilingual", "*.txt")))
	books := must(filepath.Glob(filepath.Join(data, "books", "*.txt.gz")))
	for _, book := range books {
		files = append(files, fmt.Sprintf("%s:%d", book, 10000/len(books)))
	}
	return files
}

func TestRealTokenizers(t *testing.T) {
	for name, dir := range cachedModels(t, "tokenizer.json") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			args := append([]string{dir, "--varied", "10000"}, corpus()...)
			checkCases(t, load(t, dir), python(t, "tokenizer_reference.py", args...))
		})
	}
}

// TestRealConversions hides tokenizer.json from the cached models that also have the older files.
func TestRealConversions(t *testing.T) {
	for _, file := range []string{"merges.txt", "vocab.txt", "*.model"} {
		for name, dir := range cachedModels(t, file) {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				old := t.TempDir()
				for _, entry := range must(os.ReadDir(dir)) {
					if entry.Name() != "tokenizer.json" {
						if err := os.Symlink(filepath.Join(dir, entry.Name()), filepath.Join(old, entry.Name())); err != nil {
							t.Fatal(err)
						}
					}
				}
				checkCases(t, load(t, old), python(t, "tokenizer_reference.py", old, "--auto", "--varied", "10000"))
			})
		}
	}
}
