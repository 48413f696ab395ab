package engine

import (
	"os"
	"path"
	"path/filepath"

	"lmx/internal/table"
)

const sheetsFolder = "sheets"

// addSheet names a file by its content, and leaves one that is there: someone may have filled it in.
func (f *folder) addSheet(base string, content []byte) string {
	name := path.Join(sheetsFolder, base+"-"+table.ContentID(string(content))[:8]+".csv")
	if _, err := os.Lstat(filepath.Join(f.dir, name)); err == nil {
		return name
	}
	return f.addBytes(name, content)
}
