package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"

	"github.com/minio/minio-go/v7"
)

// multipartFrom is the size from which an upload in parts is worth its two more round trips.
const multipartFrom = 2 * partSize

// digest lets the service refuse bytes that changed on the way. It is signed, so the body need not be hashed again.
func digest(data []byte) string {
	sum := md5.Sum(data)
	return base64.StdEncoding.EncodeToString(sum[:])
}

// Put implements store.Store. A retry may write the object twice, with the same bytes.
func (s *Store) Put(ctx context.Context, name string, data []byte) error {
	key, err := s.key(name)
	if err != nil {
		return err
	} else if len(data) >= multipartFrom {
		return s.putParts(ctx, key, data)
	}
	sum := digest(data)
	return s.retry(ctx, "write to", func() error {
		_, err := s.client.PutObject(ctx, s.address.Bucket, key, bytes.NewReader(data), int64(len(data)), sum, "", minio.PutObjectOptions{DisableContentSha256: true})
		return err
	})
}

// Publish implements store.Store. S3 never shows a part of an object.
func (s *Store) Publish(ctx context.Context, name string, data []byte) error {
	return s.Put(ctx, name, data)
}

func (s *Store) putParts(ctx context.Context, key string, data []byte) error {
	bucket, upload := s.address.Bucket, ""
	err := s.retry(ctx, "write to", func() (err error) {
		upload, err = s.client.NewMultipartUpload(ctx, bucket, key, minio.PutObjectOptions{})
		return err
	})
	if err != nil {
		return err
	}
	parts := make([]minio.CompletePart, (len(data)+partSize-1)/partSize)
	err = inParts(ctx, data, func(ctx context.Context, at int, part []byte) error {
		i, options := at/partSize, minio.PutObjectPartOptions{Md5Base64: digest(part), DisableContentSha256: true}
		return s.retry(ctx, "write to", func() error {
			stored, err := s.client.PutObjectPart(ctx, bucket, key, upload, i+1, bytes.NewReader(part), int64(len(part)), options)
			parts[i] = minio.CompletePart{PartNumber: i + 1, ETag: stored.ETag}
			return err
		})
	})
	if err == nil {
		err = s.retry(ctx, "write to", func() error {
			_, err := s.client.CompleteMultipartUpload(ctx, bucket, key, upload, parts, minio.PutObjectOptions{})
			return err
		})
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.transport.stall)
		defer cancel()
		_ = s.client.AbortMultipartUpload(ctx, bucket, key, upload) // or the bucket's lifecycle rule does
	}
	return err
}
