// Package pki supplies a server's certificates, from a CA of its own or from
// the user's files, and renews them while it runs.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"sync"
	"time"
)

const (
	day = 24 * time.Hour
	// caLife is long because every VM pins the CA for as long as it lives.
	caLife   = 30 * 365 * day
	leafLife = 90 * day
	// renewBefore leaves room for a VM whose clock is ahead.
	renewBefore = 60 * day
)

// notBefore is early enough for a VM that boots without a date.
var notBefore = time.Unix(0, 0)

// NewCA makes a CA, and returns its certificate and private key as one PEM text.
func NewCA(name string) ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: notBefore, NotAfter: time.Now().Add(caLife),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	private, err := encodeKey(key)
	return append(encode(certificate), private...), err
}

func encodeKey(key any) ([]byte, error) {
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), err
}

func encode(certificate []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
}

// Issuer keeps a server certificate from a CA. The certificate's key is never stored.
type Issuer struct {
	ca    tls.Certificate
	hosts []string

	mu   sync.Mutex
	leaf *tls.Certificate
}

// NewIssuer takes the text of NewCA, and the names and addresses that clients dial.
func NewIssuer(ca []byte, hosts []string) (*Issuer, error) {
	pair, err := tls.X509KeyPair(ca, ca)
	if err != nil {
		return nil, err
	} else if !pair.Leaf.IsCA {
		return nil, errors.New("the certificate is not a CA's")
	}
	issuer := &Issuer{ca: pair, hosts: hosts}
	_, err = issuer.Certificate(time.Now())
	return issuer, err
}

// CA is the PEM certificate for clients to pin.
func (i *Issuer) CA() string { return string(encode(i.ca.Leaf.Raw)) }

// Certificate returns one that has long to live.
func (i *Issuer) Certificate(now time.Time) (*tls.Certificate, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.leaf != nil && i.leaf.Leaf.NotAfter.Sub(now) > renewBefore {
		return i.leaf, nil
	}
	leaf, err := i.issue(now.Add(leafLife), x509.ExtKeyUsageServerAuth)
	if err == nil {
		i.leaf = leaf
	}
	return leaf, err
}

// Node makes the PEM certificate and key of a cluster's node, which also shows
// them to its peers. Nothing renews them there, so they last as long as the CA.
func (i *Issuer) Node() (certificate, key []byte, err error) {
	leaf, err := i.issue(i.ca.Leaf.NotAfter, x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth)
	if err != nil {
		return nil, nil, err
	}
	key, err = encodeKey(leaf.PrivateKey)
	return encode(leaf.Leaf.Raw), key, err
}

func (i *Issuer) issue(until time.Time, usages ...x509.ExtKeyUsage) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Tideline server"}, NotBefore: notBefore, NotAfter: until,
		BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: usages,
	}
	for _, host := range i.hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	raw, err := x509.CreateCertificate(rand.Reader, template, i.ca.Leaf, key.Public(), i.ca.PrivateKey)
	if err != nil {
		return nil, err
	}
	parsed, err := x509.ParseCertificate(raw)
	if err != nil {
		return nil, err
	}
	return &tls.Certificate{Certificate: [][]byte{raw}, PrivateKey: key, Leaf: parsed}, nil
}
