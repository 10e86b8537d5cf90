//go:build integration

package integration

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const s3AccessKey, s3SecretKey = "varve-test", "not-a-real-secret"

// The tests, and every process that they start, have static keys and ask no metadata service for others.
func init() {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			_ = os.Unsetenv(name)
		}
	}
	for name, value := range map[string]string{"AWS_ACCESS_KEY_ID": s3AccessKey, "AWS_SECRET_ACCESS_KEY": s3SecretKey, "AWS_EC2_METADATA_DISABLED": "true"} {
		_ = os.Setenv(name, value)
	}
}

// An s3Server is a running SeaweedFS.
type s3Server struct {
	// Endpoint is its address on loopback.
	Endpoint string

	t       testing.TB
	dir     string
	args    []string
	client  *minio.Client
	cmd     *exec.Cmd
	ended   chan struct{}
	buckets int
}

// startS3 starts an S3 server on a new folder and free ports. It is stopped when the test ends.
func startS3(t testing.TB) *s3Server {
	t.Helper()
	dir, err := os.MkdirTemp("", "s3-") // short enough for the path of a socket
	if err != nil {
		t.Fatal(err)
	}
	s := &s3Server{t: t, dir: dir}
	t.Cleanup(func() { s.Stop(); _ = os.RemoveAll(dir) })
	identities := fmt.Sprintf(`{"identities": [{"name": "test", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin", "Read", "Write", "List"]}]}`, s3AccessKey, s3SecretKey)
	if err := os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600); err != nil {
		t.Fatal(err)
	}
	s.args = strings.Fields(`server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none -master.volumeSizeLimitMB=1024
		-volume.max=1000 -volume.minFreeSpace=0 -volume.preStopSeconds=0 -filer.localSocket=filer.sock
		-s3 -s3.config=s3.json -s3.iam=false -s3.port.iceberg=0 -s3.localSocket=s3.sock`)
	flags := strings.Fields("s3.port s3.port.grpc master.port master.port.grpc volume.port volume.port.grpc filer.port filer.port.grpc")
	ports, release := holdPorts(t, len(flags))
	release()
	s.Endpoint = "127.0.0.1:" + ports[0]
	for i, flag := range flags {
		s.args = append(s.args, "-"+flag+"="+ports[i])
	}
	if s.client, err = minio.New(s.Endpoint, &minio.Options{Creds: credentials.NewStaticV4(s3AccessKey, s3SecretKey, ""), Region: "us-east-1", MaxRetries: 1}); err != nil {
		t.Fatal(err)
	}
	s.Start()
	return s
}

// Start starts the server, and returns once it takes writes.
func (s *s3Server) Start() {
	s.t.Helper()
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		s.t.Fatal(err)
	}
	defer log.Close() //nolint:errcheck // the server has its own copy
	cmd, ended := exec.Command(tool(s.t, ".tools/seaweedfs/bin/weed"), s.args...), make(chan struct{})
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, log, log
	// One volume a bucket, in place of seven. The keys come from s3.json alone.
	cmd.Env = []string{"HOME=" + s.dir, "TMPDIR=" + s.dir, "AWS_EC2_METADATA_DISABLED=true", "WEED_MASTER_VOLUME_GROWTH_COPY_1=1"}
	if err := cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.cmd, s.ended = cmd, ended
	go func() { _ = cmd.Wait(); close(ended) }()
	s.prepare("ready")
}

// prepare makes a bucket if need be, and waits until a write to it succeeds.
func (s *s3Server) prepare(bucket string) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for {
		_ = s.client.MakeBucket(ctx, bucket, minio.MakeBucketOptions{}) // it may be there; the write tells
		_, err := s.client.PutObject(ctx, bucket, "probe", strings.NewReader("probe"), 5, minio.PutObjectOptions{})
		if err == nil {
			if err = s.client.RemoveObject(ctx, bucket, "probe", minio.RemoveObjectOptions{}); err == nil {
				return
			}
		}
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-s.ended:
		case <-ctx.Done():
		}
		log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
		s.t.Fatalf("the S3 server is not ready: %v\n%s", err, log)
	}
}

// Stop kills the server.
func (s *s3Server) Stop() {
	if s.cmd != nil {
		_ = s.cmd.Process.Signal(syscall.SIGKILL) // it may have ended already
		<-s.ended
		s.cmd = nil
	}
}

// Bucket makes an empty bucket, and returns the address of a store in it.
func (s *s3Server) Bucket() string {
	s.t.Helper()
	s.buckets++
	bucket := fmt.Sprint("bucket-", s.buckets)
	s.prepare(bucket)
	return fmt.Sprintf("s3://%s/varve?endpoint=http://%s", bucket, s.Endpoint)
}
