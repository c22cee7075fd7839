package serve

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/dial"
	"github.com/tideline/tideline/internal/pki"
)

// DefaultPort is not NATS's own 4222, which a user's NATS server may hold.
const DefaultPort = 8433

// The listeners whose ports the data folder keeps.
const (
	busListener      = "bus"
	downloadListener = "download"
)

// A networkPlan is a Network, checked and with its defaults filled in.
type networkPlan struct {
	host string
	// port is 0 for any free one.
	port int
	// anyPort says that the port was not the user's choice, nor the default.
	anyPort bool
	// advertised is empty, and tls nil, for a server that only this machine uses.
	advertised     string
	advertisedPort int
	tls            *certificates
}

func (p *networkPlan) loopback() bool { return dial.Loopback(p.host) }

func (p *networkPlan) wildcard() bool { return unspecified(p.host) }

func unspecified(host string) bool { return net.ParseIP(host).IsUnspecified() }

func (s *Server) planNetwork() (*networkPlan, error) {
	network, plan := s.config.Network, new(networkPlan)
	last, err := s.dir.Port(busListener)
	if err != nil {
		return nil, err
	}
	if plan.host, plan.port, err = splitAddress("--listen", cmp.Or(network.Listen, "127.0.0.1"), cmp.Or(last, DefaultPort)); err != nil {
		return nil, err
	}
	plan.host = cmp.Or(plan.host, "0.0.0.0")
	if plan.anyPort = plan.port == 0; plan.anyPort {
		plan.port = last
	}
	if (network.TLS.Cert == "") != (network.TLS.Key == "") || network.TLS.Cert == "" && network.TLS.CA != "" {
		return nil, api.Errorf(api.Invalid, "--tls-cert and --tls-key go together, and --tls-ca needs both")
	}
	switch {
	case network.Advertise != "":
		if plan.advertised, plan.advertisedPort, err = splitAddress("--advertise", network.Advertise, 0); err != nil {
			return nil, err
		} else if plan.advertised == "" || unspecified(plan.advertised) {
			return nil, api.Errorf(api.Invalid, "--advertise %q names no machine: give the name or address that agents dial", network.Advertise)
		}
	case plan.wildcard():
		plan.advertised = ownNames()[0]
		s.config.Logger.Warn().Str("host", plan.advertised).Msg("guessed the address that agents dial; set it with --advertise")
	case !plan.loopback() || network.TLS != pki.Files{}:
		plan.advertised = plan.host
	default:
		return plan, nil
	}
	plan.tls, err = s.certificates(plan)
	return plan, err
}

var hostPattern = regexp.MustCompile(`^[a-z0-9]([-a-z0-9_.]{0,251}[a-z0-9])?$`)

// splitAddress reads HOST, HOST:PORT or :PORT.
func splitAddress(flag, address string, defaultPort int) (host string, port int, err error) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		host, portText = strings.Trim(address, "[]"), strconv.Itoa(defaultPort)
	}
	host = strings.ToLower(host)
	number, err := strconv.ParseUint(portText, 10, 16)
	_, onlyPort := strconv.Atoi(host)
	if err != nil || onlyPort == nil || host != "" && net.ParseIP(host) == nil && !hostPattern.MatchString(host) {
		return "", 0, api.Errorf(api.Invalid, "%s %.300q is not of the form HOST or HOST:PORT, such as 10.0.0.5:%d", flag, address, DefaultPort)
	}
	return host, int(number), nil
}

// ownNames are this machine's addresses, the likeliest to be reached first, and then its names.
func ownNames() []string {
	var v4, v6 []string
	addresses, _ := net.InterfaceAddrs() // the names remain
	for _, address := range addresses {
		prefix, err := netip.ParsePrefix(address.String())
		switch ip := prefix.Addr(); {
		case err != nil || !ip.IsGlobalUnicast():
		case ip.Is4():
			v4 = append(v4, ip.String())
		default:
			v6 = append(v6, ip.String())
		}
	}
	names := append(v4, v6...)
	if name, _ := os.Hostname(); hostPattern.MatchString(strings.ToLower(name)) {
		names = append(names, strings.ToLower(name))
	}
	return append(names, localName)
}

func joinAddress(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

func listenError(err error, flag string) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return fmt.Errorf("cannot listen on %v: %w; free that address, or choose another with %s", op.Addr, op.Err, flag)
	}
	return err
}
