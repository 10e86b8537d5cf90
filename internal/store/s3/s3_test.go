package s3_test

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/store/s3"
)

// The contract is checked on a real server, in integration. These tests are of what such a server cannot be made to do.

const object = "0123456789"

// TestMain leaves static keys as the only ones that can be found.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			_ = os.Unsetenv(name)
		}
	}
	for name, value := range map[string]string{"AWS_ACCESS_KEY_ID": "from-environment", "AWS_SECRET_ACCESS_KEY": "not-a-real-secret", "AWS_EC2_METADATA_DISABLED": "true"} {
		_ = os.Setenv(name, value)
	}
	os.Exit(m.Run())
}

// serve returns a store whose requests for objects go to a handler, which is told their number, from 1.
func serve(t *testing.T, handle func(n int64, w http.ResponseWriter, r *http.Request)) (*s3.Store, *atomic.Int64) {
	t.Helper()
	requests := new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("list-type") {
			_, _ = io.WriteString(w, "<ListBucketResult></ListBucketResult>")
		} else {
			handle(requests.Add(1), w, r)
		}
	}))
	t.Cleanup(server.Close)
	s, err := s3.Open(t.Context(), "s3://bucket/prefix?endpoint="+server.URL, s3.Options{Stall: time.Hour})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s, requests
}

func give(w http.ResponseWriter, r *http.Request) {
	http.ServeContent(w, r, "", time.Unix(1, 0), strings.NewReader(object))
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>the signature was private</Message></Error>", code)
}

func TestAddresses(t *testing.T) {
	for text, want := range map[string]s3.Address{
		"s3://logs":                                    {Bucket: "logs", Host: "s3.amazonaws.com", Secure: true},
		"s3://logs/a/b/?region=eu-west-1":              {Bucket: "logs", Prefix: "a/b/", Host: "s3.amazonaws.com", Secure: true, Region: "eu-west-1"},
		"s3://logs/a?endpoint=objects.example":         {Bucket: "logs", Prefix: "a/", Host: "objects.example", Secure: true, Region: "us-east-1"},
		"s3://logs?endpoint=127.0.0.1:8333":            {Bucket: "logs", Host: "127.0.0.1:8333", Region: "us-east-1"},
		"s3://logs?endpoint=http://objects.example:90": {Bucket: "logs", Host: "objects.example:90", Region: "us-east-1"},
	} {
		if got, err := s3.Parse(text); got != want || err != nil {
			t.Errorf("%s is %#v, %v", text, got, err)
		}
	}
	for _, text := range []string{"s3://", "s3://key:private@logs", "s3://logs/a/../b", "s3://logs:9000", "s3://logs?secret=private", "s3://logs?endpoint=ftp://h", "s3://logs?endpoint=http://a:private@h"} {
		if _, err := s3.Parse(text); !fault.Is(err, fault.Invalid) || strings.Contains(err.Error(), "private") {
			t.Errorf("%s gave %v", text, err)
		}
	}
}

func TestReadsThatGoWrongOnce(t *testing.T) {
	for name, first := range map[string]http.HandlerFunc{
		"slow down": func(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusServiceUnavailable, "SlowDown") },
		"hang up":   func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"no reply":  func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, // only a hedge ends it in time
		"no range":  func(w http.ResponseWriter, r *http.Request) { r.Header.Del("Range"); give(w, r) },
		"another range": func(w http.ResponseWriter, r *http.Request) {
			r.Header.Set("Range", "bytes=5-8")
			give(w, r)
		},
		"half a body": func(w http.ResponseWriter, r *http.Request) {
			whole := httptest.NewRecorder()
			give(whole, r)
			maps.Copy(w.Header(), whole.Header())
			w.WriteHeader(whole.Code)
			_, _ = w.Write(whole.Body.Bytes()[:2])
		},
	} {
		s, _ := serve(t, func(n int64, w http.ResponseWriter, r *http.Request) {
			if n == 1 {
				first(w, r)
			} else {
				give(w, r)
			}
		})
		part := make([]byte, 4)
		if err := s.ReadAt(t.Context(), "a/1", part, 3); err != nil || string(part) != object[3:7] {
			t.Errorf("%s: read %q, %v", name, part, err)
		}
	}
}

func TestAWriteIsRetriedOnlyIfThatMayHelp(t *testing.T) {
	for status, want := range map[int]int64{http.StatusForbidden: 1, http.StatusInternalServerError: 6} {
		s, requests := serve(t, func(_ int64, w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); !bytes.Equal(body, []byte(object)) || r.Header.Get("Content-Md5") == "" || r.URL.Path != "/bucket/prefix/a/1" {
				t.Errorf("%s was sent %q, with %v", r.URL, body, r.Header)
			}
			refuse(w, status, "Refused")
		})
		err := s.Put(t.Context(), "a/1", []byte(object))
		if !fault.Is(err, fault.Unavailable) || !strings.Contains(err.Error(), "Refused") || strings.Contains(err.Error(), "private") || requests.Load() != want {
			t.Errorf("%d gave %v, after %d requests", status, err, requests.Load())
		} else if first, rest, _ := strings.Cut(err.Error(), "\n"); first != `write to the store: it replied "Refused"` || !strings.HasPrefix(rest, "s3://bucket/prefix at 127.0.0.1") {
			t.Errorf("the address belongs on the second line of %q", err)
		}
	}
}

func TestKeysComeFromTheEnvironmentBeforeAProfile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "credentials")
	if err := os.WriteFile(file, []byte("[varve]\naws_access_key_id = from-profile\naws_secret_access_key = not-a-real-secret\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
	t.Setenv("AWS_PROFILE", "varve")
	for _, want := range []string{"from-environment", "from-profile"} {
		s, _ := serve(t, func(_ int64, w http.ResponseWriter, r *http.Request) {
			if signed := r.Header.Get("Authorization"); !strings.Contains(signed, "Credential="+want+"/") {
				t.Errorf("it was signed %s", signed)
			}
			give(w, r)
		})
		if size, err := s.Size(t.Context(), "a/1"); size != int64(len(object)) || err != nil {
			t.Errorf("the size is %d, %v", size, err)
		}
		t.Setenv("AWS_ACCESS_KEY_ID", "")
	}
}
