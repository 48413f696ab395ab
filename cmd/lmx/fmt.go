package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"lmx/dsl"
	"lmx/internal/atomicfile"
	"lmx/internal/progress"
)

func init() { register(newFmtCommand) }

func newFmtCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fmt [--check] PATH...",
		Short: "Lay specs out in the standard way",
		Long:  "Lay out each file, or each .hcl file beneath a folder, and print the names of those that changed.",
		Args:  cobra.MinimumNArgs(1),
	}
	check := cmd.Flags().Bool("check", false, "change nothing, and fail if a file would change")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		paths, err := specsUnder(args)
		if err != nil {
			return wrongCall(err)
		}
		var failures []error
		changed := false
		for _, path := range paths {
			original, formatted, err := dsl.Format(path)
			if err == nil && !bytes.Equal(original, formatted) {
				changed = true
				fmt.Fprintln(cmd.OutOrStdout(), progress.Printable(path))
				if !*check {
					err = replaceContent(path, formatted)
				}
			}
			failures = append(failures, specError(err))
		}
		if err := errors.Join(failures...); err != nil || !changed || !*check {
			return err
		}
		return errors.New("some files are not formatted; run lmx fmt on them")
	}
	return cmd
}

// replaceContent keeps any symbolic link to a file, and leaves the file whole if the disk is full.
func replaceContent(path string, content []byte) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(path, content)
}

func specsUnder(roots []string) (paths []string, err error) {
	for _, root := range roots {
		if info, err := os.Stat(root); err != nil {
			return nil, err
		} else if !info.IsDir() {
			paths = append(paths, root)
			continue
		}
		err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
			switch hidden := path != "." && strings.HasPrefix(filepath.Base(path), "."); {
			case err != nil:
				return err
			case hidden && entry.IsDir():
				return fs.SkipDir
			case !hidden && !entry.IsDir() && strings.EqualFold(filepath.Ext(path), ".hcl"):
				paths = append(paths, filepath.Join(root, path))
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return paths, nil
}
