// Package web holds the files of the explorer. Its source is in src, and make build compiles that into static/built.
package web

import (
	"embed"
	"io/fs"
	"mime"
	"path"
)

// Policy is the page's content security policy: its own files and its own server, no inline script or style, and no markup from text.
const Policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Without all:, a folder whose name starts with an underscore would be left out.
//
//go:embed all:static
var static embed.FS

// A Site is a folder laid out as static is.
type Site struct{ Files fs.FS }

// Embedded returns the site that the binary was built with.
func Embedded() Site { return Site{static} }

// Page returns the explorer's page or, if it was not built, one that says how to get it.
func (s Site) Page() ([]byte, error) {
	if page, err := fs.ReadFile(s.Files, "static/built/index.html"); err == nil {
		return page, nil
	}
	return fs.ReadFile(s.Files, "static/unbuilt.html")
}

// Asset returns a script, style sheet or image of the page. Its name holds a hash of its content.
func (s Site) Asset(name string) (content []byte, contentType string, found bool) {
	content, err := fs.ReadFile(s.Files, "static/built/_explorer/"+name)
	return content, mime.TypeByExtension(path.Ext(name)), err == nil
}
