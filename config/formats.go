package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/toolmend/toolmend/parsers"
)

const maxFormatFiles = 256

// readFormats returns the family files in a folder. Hidden files are an editor's, or a ConfigMap's own.
func readFormats(dir string) (files []parsers.File, err error) {
	if dir == "" {
		return nil, nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name := strings.ToLower(entry.Name())
		if name[0] == '.' || !strings.HasSuffix(name, ".yaml") && !strings.HasSuffix(name, ".yml") {
			continue
		}
		if len(files) == maxFormatFiles {
			return nil, fmt.Errorf("the folder has more than %d family files", maxFormatFiles)
		}
		path := filepath.Join(dir, entry.Name())
		data, err := readLimited(path)
		if err != nil {
			return nil, err
		}
		files = append(files, parsers.File{Name: path, Data: data})
	}
	return files, nil
}

// compileFormats returns nil, which stands for the built-in families, if there are no files or a bad one.
func (vs *vars) compileFormats() *parsers.Catalog {
	if len(vs.formats) == 0 {
		return nil
	}
	catalog, err := parsers.Compile(vs.formats...)
	if err != nil {
		vs.errs, vs.badFormats = append(vs.errs, err), true
	}
	return catalog
}
