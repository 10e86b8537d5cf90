package httpapi

import (
	"net/http"

	"github.com/klauspost/compress/gzhttp"

	"github.com/varve-db/varve/web"
)

// explorerAssets starts with an underscore, as no Elasticsearch index can.
const explorerAssets = "GET /_explorer/{file}"

// explorerPage and explorerAsset hold nothing of any tenant's, and need no token: the page asks for one.
func explorerPage(w http.ResponseWriter, _ *http.Request) error {
	page, err := web.Embedded().Page()
	if err != nil {
		return err
	}
	w.Header().Set("Content-Security-Policy", web.Policy)
	w.Header().Set("Referrer-Policy", "no-referrer") // its URL holds what was searched for
	w.Header().Set("Cache-Control", "no-cache")
	send(w, http.StatusOK, "text/html; charset=utf-8", page)
	return nil
}

func explorerAsset(w http.ResponseWriter, r *http.Request) error {
	content, contentType, found := web.Embedded().Asset(r.PathValue("file"))
	if !found {
		return unknownRoute(w, r)
	}
	w.Header().Set("Content-Security-Policy", web.Policy)
	w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		send(w, http.StatusOK, contentType, content)
	}))(w, r)
	return nil
}
