package serve

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tideline/tideline/deploy"
	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/auth"
	"github.com/tideline/tideline/internal/datadir"
	"github.com/tideline/tideline/internal/dial"
	"github.com/tideline/tideline/internal/pki"
)

const (
	// natsPort is NATS's own default. A node's routes are routeOffset above its clients' port, as NATS's are.
	natsPort    = 4222
	routeOffset = 2000
)

// CopyFolder, beside the nodes' folders, is the start of a data folder for each copy of the control plane.
const CopyFolder = "tideline"

// NodeFiles is what WriteCluster wrote.
type NodeFiles struct {
	// URL is the value of --nats.
	URL string `json:"url"`
	// Nodes has each node's folder, and Copy is CopyFolder's path.
	Nodes []string `json:"nodes"`
	Copy  string   `json:"copy"`
}

type node struct {
	name, host string
	port       int
}

// WriteCluster makes a new folder with the configuration of a NATS node at each
// address, for the installation of a data folder, which it makes if there is none.
// The nodes keep their streams beneath store.
func WriteCluster(data, out, store string, addresses []string) (*NodeFiles, error) {
	nodes, err := parseNodes(addresses)
	if err != nil {
		return nil, err
	} else if !filepath.IsAbs(store) || strconv.Quote(store) != `"`+store+`"` {
		return nil, api.Errorf(api.Invalid, "--store %.300q is not an absolute path without quotes or backslashes", store)
	} else if entries, _ := os.ReadDir(out); len(entries) > 0 {
		return nil, api.Errorf(api.Invalid, "--out %s is not empty, and nothing is overwritten", out)
	}
	s := new(Server)
	if s.dir, err = datadir.Share(data); err != nil {
		return nil, err
	}
	defer s.dir.Close()
	ca, err := s.loadCA()
	if err != nil {
		return nil, err
	}
	accounts, err := Verbs.ClusterConfig(auth.Secret(s.dir.Secret))
	if err != nil {
		return nil, err
	}
	written, urls := &NodeFiles{Copy: filepath.Join(out, CopyFolder)}, []string{}
	for _, n := range nodes {
		issuer, err := pki.NewIssuer(ca, []string{n.host})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.dir.Path(caKeyFile), err)
		}
		certificate, key, err := issuer.Node()
		if err != nil {
			return nil, err
		}
		folder := filepath.Join(out, n.name)
		err = errors.Join(s.dir.Write(CAFile, []byte(issuer.CA())), writeNode(folder, map[string][]byte{
			"node.conf": n.config(nodes, store), "accounts.conf": []byte(accounts),
			"node.pem": certificate, "node-key.pem": key, CAFile: []byte(issuer.CA()),
		}))
		if err != nil {
			return nil, err
		}
		written.Nodes, urls = append(written.Nodes, folder), append(urls, "tls://"+joinAddress(n.host, n.port))
	}
	written.URL = strings.Join(urls, ",")
	shared := map[string][]byte{}
	for _, name := range identityFiles {
		if shared[name], err = os.ReadFile(s.dir.Path(name)); err != nil {
			return nil, err
		}
	}
	return written, writeFolder(written.Copy, shared)
}

func parseNodes(addresses []string) (nodes []node, err error) {
	if len(addresses) < replicas {
		return nil, api.Errorf(api.Invalid, "a cluster needs at least %d nodes, to survive the loss of one", replicas)
	}
	for i, address := range addresses {
		n := node{name: fmt.Sprintf("node%d", i+1)}
		if n.host, n.port, err = splitAddress("the node", address, natsPort); err != nil {
			return nil, err
		}
		clashes := func(other node) bool {
			return other.host == n.host && slices.Contains([]int{0, routeOffset, -routeOffset}, other.port-n.port)
		}
		if n.host == "" || unspecified(n.host) || n.port == 0 || n.port+routeOffset > 65535 || slices.ContainsFunc(nodes, clashes) {
			return nil, api.Errorf(api.Invalid, "the node %q needs a host that others can dial, and two ports of its own: PORT and PORT+%d", address, routeOffset)
		}
		nodes = append(nodes, n)
	}
	return nodes, nil
}

func (n node) config(all []node, store string) []byte {
	var routes []string
	for _, other := range all {
		if other != n {
			routes = append(routes, strconv.Quote("nats://"+joinAddress(other.host, other.port+routeOffset)))
		}
	}
	listen := "0.0.0.0" // Go listens on IPv6 as well
	if dial.Loopback(n.host) {
		listen = n.host
	}
	return fmt.Appendf(nil, "server_name: %s\nlisten: %q\nSTORE: %q\nROUTE_LISTEN: %q\nROUTES: [%s]\n",
		n.name, joinAddress(listen, n.port), filepath.Join(store, n.name), joinAddress(listen, n.port+routeOffset), strings.Join(routes, ", "))
}

// writeNode writes a node's own files and those that all nodes have.
func writeNode(folder string, files map[string][]byte) error {
	common, err := fs.Glob(deploy.NATSCluster, "nats-cluster/*")
	if err != nil {
		return err
	}
	for _, path := range common {
		if files[filepath.Base(path)], err = deploy.NATSCluster.ReadFile(path); err != nil {
			return err
		}
	}
	if err := writeFolder(folder, files); err != nil {
		return err
	}
	return os.Chmod(filepath.Join(folder, "run.sh"), 0o700)
}

func writeFolder(folder string, files map[string][]byte) error {
	err := os.MkdirAll(folder, 0o700)
	for name, content := range files {
		if err == nil {
			err = os.WriteFile(filepath.Join(folder, name), content, 0o600)
		}
	}
	return err
}
