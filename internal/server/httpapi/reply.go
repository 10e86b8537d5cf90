package httpapi

import (
	"encoding/json"
	"net/http"
	"strconv"
)

const (
	jsonType = "application/json"
	textType = "text/plain; charset=utf-8"
)

func send(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_ = write(w, body) // a client that has gone needs no reply
}

func sendNoContent(w http.ResponseWriter) {
	w.WriteHeader(http.StatusNoContent)
	_ = awaitReader(w) // it fails only for a client that has gone
}

func sendJSON(w http.ResponseWriter, value any) error {
	body, err := json.Marshal(value)
	if err == nil {
		send(w, http.StatusOK, jsonType, append(body, '\n'))
	}
	return err
}

func served(handler http.HandlerFunc) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		handler(patientWriter{w}, r)
		return nil
	}
}

func fixed(contentType string, body []byte) route {
	return func(w http.ResponseWriter, _ *http.Request) error {
		send(w, http.StatusOK, contentType, body)
		return nil
	}
}
