package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"
)

// An input is a file to read, or standard input.
type input struct {
	path  string
	id    fileID
	found bool // in a folder or by a glob, rather than named
}

// A fileID stays the same when its file is renamed.
type fileID struct{ device, inode uint64 }

func idOf(info fs.FileInfo) fileID {
	stat := info.Sys().(*syscall.Stat_t)
	return fileID{uint64(stat.Dev), stat.Ino} //nolint:unconvert // it is narrower on macOS
}

var errNoFiles = errors.New("no file")

// inputsOf lists the files that some names, folders and globs mean, each once. It goes on past a name that means none.
func inputsOf(names []string) (inputs []input, err error) {
	seen := map[fileID]bool{}
	for _, name := range names {
		found, problem := expand(name)
		if problem == nil && len(found) == 0 {
			problem = fmt.Errorf("%s holds or matches %w", name, errNoFiles)
		}
		err = errors.Join(err, problem)
		for _, in := range found {
			if !seen[in.id] {
				inputs, seen[in.id] = append(inputs, in), true
			}
		}
	}
	return inputs, err
}

func expand(name string) (inputs []input, err error) {
	if name == "-" {
		return []input{{path: name}}, nil
	}
	info, err := os.Stat(name)
	switch {
	case err == nil && info.IsDir():
		return walk(name)
	case err == nil:
		return []input{{path: name, id: idOf(info)}}, nil
	case !strings.ContainsAny(name, "*?[{"):
		return nil, err
	}
	matches, err := doublestar.FilepathGlob(name, doublestar.WithFailOnIOErrors(), doublestar.WithNoFollow(), doublestar.WithNoHidden())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	slices.Sort(matches)
	for _, match := range matches {
		found, err := walk(match)
		if inputs = append(inputs, found...); err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

// walk lists the regular files at or under a path. It leaves out hidden ones, and follows no link to a folder but the first.
func walk(root string) (inputs []input, err error) {
	if info, err := os.Stat(root); err == nil && info.IsDir() {
		root = strings.TrimSuffix(root, "/") + "/"
	}
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		} else if hidden := path != root && strings.HasPrefix(entry.Name(), "."); hidden && entry.IsDir() {
			return fs.SkipDir
		} else if info, err := os.Stat(path); err == nil && !hidden && info.Mode().IsRegular() {
			inputs = append(inputs, input{path: path, id: idOf(info), found: true})
		}
		return nil
	})
	return inputs, err
}
