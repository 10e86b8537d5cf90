package cli

import (
	"context"
	"errors"
	"math"
	"os"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/varve-db/varve/internal/client"
	"github.com/varve-db/varve/internal/node"
)

// fileTable is the table under which files are queried.
const fileTable = "t"

// queriedFiles is the flags for a query on files.
type queriedFiles struct {
	File       []string `sep:"none" placeholder:"PATH" help:"Query this file, folder or glob as the table t, with no server and nothing kept. May be repeated."`
	FileFormat string   `default:"" enum:",${formats}" placeholder:"F" help:"Format of the files, as load's --format."`
	Reading    reading  `embed:""`
}

// settleFiles checks the flags, and tells the query from the files among the arguments.
func (c *sqlCommand) settleFiles(parsed *kong.Context) error {
	f := &c.Files
	if len(f.File) == 0 && len(c.More) > 0 {
		return errors.New("put the query in quotes")
	} else if len(f.File) == 0 {
		return nil
	}
	arguments := append([]string{c.Query}, c.More...)
	c.Query = ""
	for _, argument := range arguments {
		if _, err := os.Stat(argument); err == nil || c.Query != "" {
			f.File = append(f.File, argument)
		} else {
			c.Query = argument
		}
	}
	switch {
	case typed(parsed, "url") || typed(parsed, "data"):
		return errors.New("--file uses no server or data folder; leave out --url and --data")
	case slices.Contains(f.File, "-") && (c.Query == "" || c.Query == "-"):
		return errors.New("standard input cannot be both the file and the query")
	}
	return f.Reading.check()
}

// useFiles loads the files into a temporary folder, and calls work on that.
func (c *sqlCommand) useFiles(ctx context.Context, streams Streams, work func(*client.Client, *node.Node) error) (err error) {
	inputs, err := inputsOf(c.Files.File)
	if err != nil {
		return err
	}
	folder := c.Target
	if folder.Data, err = os.MkdirTemp("", "varve-files-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder.Data)) }()
	folder.MaxBacklog = math.MaxInt // nothing compacts it
	folder.CheckpointInterval, folder.Tenant = 0, ""
	return folder.use(ctx, streams, func(server *client.Client, local *node.Node) error {
		if err := execute(ctx, server, "CREATE TABLE "+fileTable+" ()"); err != nil { // the files may have no events
			return err
		}
		files := newEarlier()
		for _, in := range inputs {
			l := c.Files.Reading.newLoad(fileTable, c.Files.FileFormat, in.path, server, streams)
			if l.fleeting, l.earlier = true, files; l.runAndReport(ctx, in) != nil {
				return errReported
			}
		}
		return work(server, local)
	})
}
