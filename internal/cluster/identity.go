package cluster

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
)

// Whoever can read the catalog can read every tenant already, so that is what makes a process a node. The first
// puts a certificate authority in the registry, and each signs itself a certificate with it when it starts.
const authorityKind, authorityName = "authority", "cluster"

// An authority is a stored format.
type authority struct {
	Seed        []byte `json:"ed25519_seed"`
	Certificate []byte `json:"certificate"` // DER
}

// An identity is what a node proves itself with, and checks others by.
type identity struct {
	id          string
	certificate tls.Certificate
	trusted     *x509.CertPool
}

// template returns a certificate that is valid whatever a node's clock says.
func template(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, KeyUsage: x509.KeyUsageDigitalSignature,
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
	}
}

func newAuthority() ([]byte, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	own := template("Varve cluster")
	own.IsCA, own.BasicConstraintsValid, own.MaxPathLenZero, own.KeyUsage = true, true, true, x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, own, own, public, private)
	if err != nil {
		return nil, err
	}
	return json.Marshal(authority{private.Seed(), der})
}

// loadAuthority makes one if there is none. Of nodes that do so at once, all end with the first's.
func loadAuthority(ctx context.Context, registry catalog.Registry) (a authority, err error) {
	for {
		records, err := registry.Registered(ctx, authorityKind, authorityName)
		if err != nil {
			return a, err
		} else if len(records) > 0 {
			if json.Unmarshal(records[0].Value, &a) != nil || len(a.Seed) != ed25519.SeedSize {
				return a, errors.New("the catalog's record of the cluster's certificate authority is damaged")
			}
			return a, nil
		}
		value, err := newAuthority()
		if err == nil {
			_, err = registry.Register(ctx, catalog.Registration{Kind: authorityKind, Name: authorityName, Value: value}, 0)
		}
		if err != nil && !fault.Is(err, fault.Conflict) {
			return a, err
		}
	}
}

func newIdentity(ctx context.Context, registry catalog.Registry, address string) (*identity, error) {
	a, err := loadAuthority(ctx, registry)
	if err != nil {
		return nil, err
	}
	signer, err := x509.ParseCertificate(a.Certificate)
	if err != nil {
		return nil, err
	}
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	// Tenants are shown ids, and without the seed could find the addresses by trying them.
	sum := sha256.Sum256(slices.Concat(a.Seed, []byte(address)))
	i := &identity{id: "n" + hex.EncodeToString(sum[:6]), trusted: x509.NewCertPool()}
	own := template(i.id)
	own.DNSNames, own.ExtKeyUsage = []string{i.id}, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	der, err := x509.CreateCertificate(rand.Reader, own, signer, public, ed25519.NewKeyFromSeed(a.Seed))
	i.certificate = tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}
	i.trusted.AddCert(signer)
	return i, err
}

func (i *identity) server() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{i.certificate}, ClientCAs: i.trusted, ClientAuth: tls.RequireAndVerifyClientCert}
}

// client accepts only the node with an id.
func (i *identity) client(id string) *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{i.certificate}, RootCAs: i.trusted, ServerName: id}
}
