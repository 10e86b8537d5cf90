package s3

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

var errNoKeys = errors.New("no credentials were found: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or give this machine a role")

// chain finds credentials where AWS's own tools do, and keeps to the place where it first found some. The library's chain
// goes on without keys when a renewal fails, and asks for the instance's role whatever the environment says.
type chain struct {
	// client reaches the services that give out a role's keys.
	client *http.Client
	found  credentials.Provider
	place  string
}

// RetrieveWithCredContext implements credentials.Provider.
func (c *chain) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	cc = c.with(cc)
	if c.found != nil {
		return c.ask(cc, c.found, c.place)
	}
	if keys, err := c.ask(cc, new(credentials.EnvAWS), "the environment"); err == nil {
		return keys, nil
	}
	// A profile that was named and does not work must not let another identity stand in for it.
	if keys, err := c.ask(cc, new(credentials.FileAWSCredentials), "the shared credentials file"); err == nil || os.Getenv("AWS_PROFILE") != "" {
		return keys, err
	}
	switch {
	case os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != "":
		return c.ask(cc, &credentials.IAM{Endpoint: os.Getenv("AWS_ENDPOINT_URL_STS")}, "the web identity")
	case os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")+os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != "":
		return c.ask(cc, new(credentials.IAM), "the container's role")
	case !strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true"):
		if keys, err := c.ask(cc, &credentials.IAM{Endpoint: os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT")}, "the instance's role"); err == nil {
			return keys, nil
		}
	}
	return credentials.Value{}, errNoKeys
}

func (c *chain) with(cc *credentials.CredContext) *credentials.CredContext {
	own := &credentials.CredContext{Client: c.client}
	if cc != nil {
		own.Context = cc.Context
	}
	return own
}

// ask leaves out what a provider says, beyond a file that cannot be read: it may quote a line of keys, or a token.
func (c *chain) ask(cc *credentials.CredContext, p credentials.Provider, place string) (credentials.Value, error) {
	keys, err := p.RetrieveWithCredContext(cc)
	if unread, ok := errors.AsType[*fs.PathError](err); ok {
		return credentials.Value{}, fmt.Errorf("%s gave no credentials: %w", place, unread)
	} else if err != nil || keys.AccessKeyID == "" || keys.SecretAccessKey == "" {
		return credentials.Value{}, fmt.Errorf("%s gave no credentials", place)
	}
	c.found, c.place = p, place
	return keys, nil
}

// Retrieve implements credentials.Provider.
func (c *chain) Retrieve() (credentials.Value, error) { return c.RetrieveWithCredContext(nil) }

// IsExpired implements credentials.Provider.
func (c *chain) IsExpired() bool { return c.found == nil || c.found.IsExpired() }
