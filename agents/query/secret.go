package query

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

// SecretsFolder, in the data folder, has a file NAME.yaml for each credential of a query.
const SecretsFolder = "secrets"

// access is a server and what opens it. A secret's file holds one.
type access struct {
	// URL is the only address that the rest is ever sent to.
	URL      string `yaml:"url"`
	Token    string `yaml:"token"`
	User     string `yaml:"user"`
	Password string `yaml:"password"`
	// CA, Cert and Key are PEM text.
	CA   string `yaml:"ca"`
	Cert string `yaml:"cert"`
	Key  string `yaml:"key"`
	// Tenant is the X-Scope-OrgID of Mimir and Cortex.
	Tenant string `yaml:"tenant"`
	// Creds is the text of a NATS .creds file.
	Creds string `yaml:"creds"`
}

// secrets is the path of the folder, or "" on a host that has none.
type secrets string

func secretsIn(dataFolder string) secrets {
	if dataFolder == "" {
		return ""
	}
	return secrets(filepath.Join(dataFolder, SecretsFolder))
}

// access is the way to url with the named secret, or with none for "". No
// error quotes the file.
func (s secrets) access(name, url string) (access, error) {
	url = baseURL(url)
	if name == "" {
		return access{URL: url}, nil
	}
	refuse := func(why string) (access, error) {
		return access{}, invalidError(fmt.Sprintf("the secret %s/%.80s.yaml, in the data folder of the host that runs queries, %s", SecretsFolder, name, why))
	}
	if s == "" || filepath.Base(name) != name {
		return refuse("does not exist")
	}
	text, err := os.ReadFile(filepath.Join(string(s), name+".yaml"))
	if errors.Is(err, fs.ErrNotExist) {
		return refuse("does not exist")
	} else if err != nil {
		return refuse("cannot be read")
	}
	var a access
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if decoder.Decode(&a) != nil {
		return refuse("must be YAML with url and some of token, user, password, ca, cert, key, tenant and creds")
	}
	if a.URL = baseURL(a.URL); a.URL != url {
		return refuse("is for another url than the query's")
	}
	a.Token = strings.TrimSpace(a.Token)
	return a, nil
}

func baseURL(url string) string { return strings.TrimRight(strings.TrimSpace(url), "/") }

// tlsConfig is nil if the defaults will do.
func (a access) tlsConfig() (config *tls.Config, err error) {
	if a.CA != "" || a.Cert != "" || a.Key != "" {
		config = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	if a.CA != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(a.CA)) {
			return nil, invalidError("the secret's ca holds no PEM certificate")
		}
	}
	if a.Cert != "" || a.Key != "" {
		pair, err := tls.X509KeyPair([]byte(a.Cert), []byte(a.Key))
		if err != nil {
			return nil, invalidError("the secret's cert and key are not a pair in PEM")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// unreachable puts a client's error in other words, since it may quote what the server sent.
func unreachable(err error) error {
	if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
		return dial
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return invalidError("the server's certificate is not trusted, or is for another name: see ca in the secret")
	}
	if errors.Is(err, context.DeadlineExceeded) || os.IsTimeout(err) {
		return errors.New("the server did not answer in time")
	}
	return errors.New("the connection failed, or the server speaks another protocol")
}
