//go:build integration

package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	// Version 7 is the last without the typed API, which takes minutes to compile and which esutil would bring in.
	"github.com/elastic/go-elasticsearch/v7"
	"github.com/elastic/go-elasticsearch/v7/esapi"
	"github.com/elastic/go-elasticsearch/v7/esutil"
)

func TestElasticsGoClient(t *testing.T) {
	s := startVarve(t, "--elasticsearch-version", "8.15.3")
	client, err := elasticsearch.NewClient(elasticsearch.Config{
		Addresses: []string{"http://" + s.HTTP}, APIKey: "aWQ6a2V5", CompressRequestBody: true, EnableCompatibilityMode: true,
	})
	if err != nil {
		t.Fatal(err)
	}
	into := func(reply any) func(*esapi.Response, error) {
		return func(response *esapi.Response, err error) {
			t.Helper()
			if err != nil || response.IsError() {
				t.Fatal(response, err)
			}
			defer response.Body.Close() //nolint:errcheck // it is only read
			if err := json.NewDecoder(response.Body).Decode(reply); err != nil {
				t.Fatal(err)
			}
		}
	}
	var info struct{ Version struct{ Number string } }
	if into(&info)(client.Info()); info.Version.Number != "8.15.3" {
		t.Errorf("the version is %q", info.Version.Number)
	}
	if err := client.DiscoverNodes(); err != nil {
		t.Fatal(err)
	}
	into(new(any))(client.Indices.Create("shop", client.Indices.Create.WithBody(strings.NewReader(`{"mappings":{}}`))))
	into(new(any))(client.Index("shop", strings.NewReader(`{"n":1}`), client.Index.WithDocumentID("one")))

	var reply esutil.BulkIndexerResponse
	into(&reply)(client.Bulk(strings.NewReader(`{"index":{"_id":"two"}}`+"\n"+`{"n":2}`+"\n"+`{"delete":{"_id":"one"}}`+"\n"), client.Bulk.WithIndex("shop-2026.01.02")))
	if !reply.HasErrors || len(reply.Items) != 2 || reply.Items[0]["index"].Status != 201 || !strings.Contains(reply.Items[1]["delete"].Error.Reason, "not supported") {
		t.Errorf("the reply is %+v", reply)
	}

	indexer, err := esutil.NewBulkIndexer(esutil.BulkIndexerConfig{
		Client: client, Index: "app-2026.01.02", NumWorkers: 3, FlushBytes: 32 << 10, OnError: func(_ context.Context, err error) { t.Error(err) },
	})
	if err != nil {
		t.Fatal(err)
	}
	const count = 5000
	var matched atomic.Int64
	for n := range count {
		err := indexer.Add(t.Context(), esutil.BulkIndexerItem{
			Action: "create", DocumentID: fmt.Sprint(n),
			Body: esutil.NewJSONReader(map[string]any{"@timestamp": "2026-01-02T03:04:05Z", "message": fmt.Sprintf("level=info n=%d", n)}),
			OnSuccess: func(_ context.Context, item esutil.BulkIndexerItem, result esutil.BulkIndexerResponseItem) {
				if item.DocumentID == result.DocumentID {
					matched.Add(1)
				}
			},
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := indexer.Close(t.Context()); err != nil || indexer.Stats().NumCreated != count || matched.Load() != count {
		t.Errorf("%v: %+v, and %d results were for their items", err, indexer.Stats(), matched.Load())
	}

	var shop string
	var stored int
	err = s.connect(t).QueryRow(t.Context(), `SELECT (SELECT string_agg(_id || n, ' ' ORDER BY n) FROM shop),
		(SELECT count(*) FROM app WHERE _id = n::text AND level = 'info' AND timestamp = '2026-01-02T03:04:05Z')`).Scan(&shop, &stored)
	if err != nil || shop != "one1 two2" || stored != count {
		t.Errorf("shop has %q, and app %d events: %v", shop, stored, err)
	}
}
