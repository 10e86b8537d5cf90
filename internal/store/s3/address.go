package s3

import (
	"cmp"
	"net"
	"net/url"
	"os"
	"path"
	"strings"

	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/varve-db/varve/internal/fault"
)

const scheme = "s3://"

// An Address is the parts of s3://BUCKET/PREFIX?endpoint=URL&region=NAME. It holds no secret.
type Address struct {
	Bucket string
	// Prefix is empty, or ends in a slash.
	Prefix string
	Host   string
	Secure bool
	// Region is empty if the service is to be asked for it.
	Region string
}

// IsAddress reports whether text is meant as an address of this package, well formed or not.
func IsAddress(text string) bool { return strings.HasPrefix(strings.ToLower(text), scheme) }

// badAddress quotes nothing of the address, which may have a key in it by mistake.
func badAddress(problem string) error {
	return fault.Invalid.New("invalid_store", "the S3 address %s; its form is s3://BUCKET/PREFIX?endpoint=URL&region=NAME", problem)
}

// Parse reads an address. AWS's environment variables stand in for an endpoint or region that it leaves out.
func Parse(text string) (Address, error) {
	u, err := url.Parse(text)
	if err != nil || !IsAddress(text) || u.Fragment != "" {
		return Address{}, badAddress("is not a URL")
	} else if u.User != nil {
		return Address{}, badAddress("cannot hold keys: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	} else if s3utils.CheckValidBucketName(u.Host) != nil || u.Port() != "" {
		return Address{}, badAddress("does not begin with a bucket's name")
	}
	a := Address{Bucket: u.Host, Prefix: strings.Trim(u.Path, "/")}
	if a.Prefix != "" {
		if !isName(a.Prefix) {
			return Address{}, badAddress("has a prefix with an empty step, a . or a ..")
		}
		a.Prefix += "/"
	}
	options, err := url.ParseQuery(u.RawQuery)
	for name, values := range options {
		if name != "endpoint" && name != "region" || len(values) > 1 {
			err = os.ErrInvalid
		}
	}
	if err != nil {
		return Address{}, badAddress("takes endpoint and region, once each, and no other option")
	}
	a.Region = cmp.Or(options.Get("region"), os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	endpoint := cmp.Or(options.Get("endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"))
	if endpoint == "" {
		a.Host, a.Secure = "s3.amazonaws.com", true
		return a, nil
	}
	a.Host, a.Secure, err = parseEndpoint(endpoint)
	if !s3utils.IsAmazonEndpoint(url.URL{Host: a.Host}) {
		a.Region = cmp.Or(a.Region, "us-east-1")
	}
	return a, err
}

// parseEndpoint takes one without a scheme for HTTPS, unless it is on this machine.
func parseEndpoint(text string) (host string, secure bool, err error) {
	bare := !strings.Contains(text, "://")
	if bare {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.Trim(u.Path, "/")+u.RawQuery != "" {
		return "", false, badAddress("needs an endpoint such as https://HOST or http://HOST:PORT")
	}
	local := u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
	return u.Host, u.Scheme == "https" && (!bare || !local), nil
}

func isName(name string) bool {
	return path.Clean("/"+name) == "/"+name && name != ""
}

// String names the bucket and prefix, for messages.
func (a Address) String() string { return strings.TrimSuffix(scheme+a.Bucket+"/"+a.Prefix, "/") }
