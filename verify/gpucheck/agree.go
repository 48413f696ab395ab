package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/google/go-cmp/cmp"
)

// agreeCommand compares two tables of JSON lines. Text must be equal, and numbers as close as
// `lmx verify` asks of logits in f32.
func agreeCommand(args []string, out io.Writer) error {
	if len(args) != 2 {
		return errors.New("usage: gpucheck agree REFERENCE.jsonl OTHER.jsonl")
	}
	want, wantErr := readRows(args[0])
	got, err := readRows(args[1])
	if err := errors.Join(wantErr, err); err != nil {
		return err
	}
	if len(want) == 0 || len(got) != len(want) {
		return fmt.Errorf("%s has %d rows and %s has %d; they need as many, and at least one", args[0], len(want), args[1], len(got))
	}
	near := cmp.Comparer(func(a, b float64) bool { return math.Abs(a-b) <= 1e-3+1e-4*min(math.Abs(a), math.Abs(b)) })
	for i := range want {
		if difference := cmp.Diff(want[i], got[i], near); difference != "" {
			return fmt.Errorf("row %d differs (- %s, + %s):\n%s", i+1, args[0], args[1], difference)
		}
	}
	fmt.Fprintf(out, "%d rows agree\n", len(want))
	return nil
}

func readRows(path string) (rows []any, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	for decoder := json.NewDecoder(file); ; {
		var row any
		switch err := decoder.Decode(&row); {
		case errors.Is(err, io.EOF):
			return rows, nil
		case err != nil:
			return nil, fmt.Errorf("%s, row %d: %w", path, len(rows)+1, err)
		}
		rows = append(rows, row)
	}
}
