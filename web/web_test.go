package web_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/varve-db/varve/web"
)

func TestSite(t *testing.T) {
	files := fstest.MapFS{"static/unbuilt.html": {Data: []byte("unbuilt")}}
	site := web.Site{Files: files}
	if page, err := site.Page(); string(page) != "unbuilt" {
		t.Errorf("without a build, the page is %q (%v)", page, err)
	}
	files["static/built/index.html"] = &fstest.MapFile{Data: []byte("built")}
	files["static/built/_explorer/a.css"] = &fstest.MapFile{Data: []byte("p{}")}
	if page, err := site.Page(); string(page) != "built" {
		t.Errorf("with a build, the page is %q (%v)", page, err)
	}
	if content, kind, found := site.Asset("a.css"); !found || string(content) != "p{}" || !strings.HasPrefix(kind, "text/css") {
		t.Errorf("a.css is %q, of type %q", content, kind)
	}
	for _, name := range []string{"b.css", "", ".", "../index.html"} {
		if _, _, found := site.Asset(name); found {
			t.Errorf("%q is served", name)
		}
	}
}
