//go:build linux

package rig

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/procfs"

	"github.com/tideline/tideline/internal/auth"
	"github.com/tideline/tideline/internal/datadir"
	"github.com/tideline/tideline/internal/dial"
	"github.com/tideline/tideline/internal/serve"
	"github.com/tideline/tideline/schemas"
)

// routeOffset is how far a node's port for routes is above its port for clients.
const routeOffset = 2000

// Node is one nats-server.
type Node struct {
	*Service
	// Folder has its configuration, and Store its streams.
	Folder, Store string
	// Routes carries all that it exchanges with other nodes, and Agents all from VMs.
	Routes *Proxy
	Agents *Proxy

	port int
}

// Copy is one tideline serve on the cluster.
type Copy struct {
	*Service
	// Links carry all that it exchanges with the nodes.
	Links []*Proxy
}

// Address is where the node listens for clients.
func (n *Node) Address() string { return loopback(n.port) }

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

// freePort returns one that is free together with its port for routes. Both are below
// those that the kernel hands out, so that nothing takes them while a node is down.
func freePort(taken []string) int {
	free := func(port int) bool {
		listener, err := net.Listen("tcp", loopback(port))
		return err == nil && listener.Close() == nil && !slices.Contains(taken, loopback(port))
	}
	for {
		if port := 12000 + 2*routeOffset*rand.N(5) + rand.N(routeOffset); free(port) && free(port+routeOffset) {
			return port
		}
	}
}

// awaitDialler holds a route while the node that dialled it is cut off. Finding that node is slow, so it waits until one is.
func (r *Rig) awaitDialler(port int) func() {
	dialler := sync.OnceValue(func() *Proxy { return r.routesOf(port) })
	return func() {
		if r.routed.Load() && slices.ContainsFunc(r.Nodes, func(n *Node) bool { return n.Routes.isCut() }) && dialler() != nil {
			dialler().await()
		}
	}
}

// routesOf is the Routes of the node that has dialled from a port, or nil if that has ended.
func (r *Rig) routesOf(port int) *Proxy {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil
	}
	sockets, _ := proc.NetTCP() //nolint:staticcheck // slow, but seldom called; with no sockets, no node is found
	for _, n := range r.Nodes {
		process, err := proc.Proc(n.Signal(0))
		if err != nil {
			continue
		}
		open, _ := process.FileDescriptorTargets()
		for _, socket := range sockets {
			if socket.LocalPort == uint64(port) && slices.Contains(open, fmt.Sprintf("socket:[%d]", socket.Inode)) {
				return n.Routes
			}
		}
	}
	return nil
}

func (r *Rig) proxy(target string, origin func(port int) func()) (*Proxy, error) {
	p, err := newProxy(target, origin)
	if err == nil {
		r.closers = append(r.closers, p.close)
	}
	return p, err
}

// Configure has tideline cluster write the nodes' files for the installation
// of a data folder, which it makes if there is none. It starts no node.
func (r *Rig) Configure(ctx context.Context, data string) error {
	var addresses, agents []string
	for range 3 {
		n := &Node{port: freePort(addresses)}
		r.Nodes, addresses = append(r.Nodes, n), append(addresses, loopback(n.port))
	}
	out, err := r.Run(ctx, "", append([]string{"cluster", "--data", data, "--out", r.Path("cluster"), "--store", r.Path("store"), "-o", "json"}, addresses...)...)
	if err != nil {
		return err
	}
	var written serve.NodeFiles
	if err := json.Unmarshal([]byte(out), &written); err != nil {
		return err
	}
	for _, n := range r.Nodes {
		if n.Routes, err = r.proxy(loopback(n.port+routeOffset), r.awaitDialler); err != nil {
			return err
		}
	}
	r.routed.Store(true)
	for i, n := range r.Nodes {
		var routes []string
		for _, peer := range r.Nodes {
			if peer != n {
				routes = append(routes, "nats://"+peer.Routes.Address())
			}
		}
		if n.Agents, err = r.proxy(loopback(n.port), nil); err != nil {
			return err
		}
		name := fmt.Sprint("node", i+1)
		n.Folder, n.Store, agents = written.Nodes[i], r.Path("store", name), append(agents, "tls://"+n.Agents.Address())
		n.Service = r.Program(name, n.Folder+"/run.sh", "--routes", strings.Join(routes, ","), "--cluster_advertise", n.Routes.Address())
	}
	r.URL, r.AgentURL = written.URL, strings.Join(agents, ",")
	return nil
}

// StartNodes starts those that are not running.
func (r *Rig) StartNodes() (err error) {
	for _, n := range r.Nodes {
		err = errors.Join(err, n.Start())
	}
	return err
}

// StartCopy runs tideline serve on the cluster, in the data folder of that name, with some roles or for "" with all.
func (r *Rig) StartCopy(name, roles string, flags ...string) (*Copy, error) {
	if !datadir.Exists(r.Path(name)) {
		if err := os.CopyFS(r.Path(name), os.DirFS(r.Path("cluster", serve.CopyFolder))); err != nil {
			return nil, err
		}
	}
	c, urls := new(Copy), []string{}
	for _, n := range r.Nodes {
		link, err := r.proxy(loopback(n.port), nil)
		if err != nil {
			return nil, err
		}
		c.Links, urls = append(c.Links, link), append(urls, "tls://"+link.Address())
	}
	args := []string{"serve", "--data", r.Path(name), "--nats", strings.Join(urls, ","), "--nats-advertise", r.AgentURL, "--http", "off"}
	if roles != "" {
		args = append(args, "--roles", roles)
	}
	c.Service = r.Service(name, append(args, flags...)...)
	return c, c.Start()
}

func (r *Rig) credential(identity auth.Identity) (schemas.Credential, error) {
	dir, err := datadir.Share(r.Path("cluster", serve.CopyFolder))
	if err != nil {
		return schemas.Credential{}, err
	}
	defer dir.Close()
	ca, err := os.ReadFile(dir.Path(serve.CAFile))
	return schemas.Credential{URL: r.URL, CA: string(ca), User: identity.User(), Password: auth.Secret(dir.Secret).Password(identity)}, err
}

// Owner is a client of the cluster that depends on no one copy.
func (r *Rig) Owner(timeout time.Duration) (Client, error) {
	credential, err := r.credential(auth.TheOwner)
	if err != nil {
		return Client{}, err
	}
	data, _ := json.Marshal(credential) // plain data, which always encodes
	return Client{r, []string{"--creds", r.Path("owner.json"), "--connect-timeout", timeout.String()}}, os.WriteFile(r.Path("owner.json"), data, 0o600)
}

// Connect reaches the cluster as the control plane does, so with no copy running too.
func (r *Rig) Connect() (*nats.Conn, error) {
	credential, err := r.credential(auth.TheControl)
	if err != nil {
		return nil, err
	}
	options, err := dial.Options(credential)
	if err != nil {
		return nil, err
	}
	conn, err := nats.Connect(r.URL, append(options, nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.ReconnectWait(time.Second/2),
		nats.PingInterval(time.Second), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))...)
	if err == nil {
		r.closers = append(r.closers, conn.Close)
	}
	return conn, err
}
