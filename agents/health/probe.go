package health

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/tideline/tideline/schemas"
)

const (
	// responseSearched is how much of a body is searched for the expected response.
	responseSearched = 1024
	maxDetail        = 200
)

// Probe checks one instance, on a new connection and through no proxy.
func Probe(ctx context.Context, check *schemas.HealthCheck, target Target) Result {
	ctx, cancel := context.WithTimeout(ctx, check.Timeout())
	defer cancel()
	p := &probe{Target: target}
	var err error
	switch {
	case check.HTTPHealthCheck != nil:
		err = p.http(ctx, "http", 80, check.HTTPHealthCheck)
	case check.HTTPSHealthCheck != nil:
		err = p.http(ctx, "https", 443, check.HTTPSHealthCheck)
	case check.TCPHealthCheck != nil:
		err = p.tcp(ctx, check.TCPHealthCheck)
	case check.GRPCHealthCheck != nil:
		err = p.grpc(ctx, check.GRPCHealthCheck)
	default:
		err = errors.New("the health check has no protocol block")
	}
	result := Result{Target: target, State: schemas.Healthy, Unreachable: err != nil && !p.reached.Load()}
	switch {
	case err == nil:
	case ctx.Err() != nil || errors.Is(err, os.ErrDeadlineExceeded):
		result.State, result.Detail = schemas.HealthTimeout, fmt.Sprintf("no answer to its health check within %s", check.Timeout())
	default:
		detail := "health check: " + err.Error()
		if result.State, result.Detail = schemas.Unhealthy, detail[:min(len(detail), maxDetail)]; result.Unreachable {
			result.State = schemas.HealthTimeout
		}
	}
	return result
}

type probe struct {
	Target
	// reached says that the host accepted or refused a connection.
	reached atomic.Bool
}

func (p *probe) endpoint(port *int, fallback int) string {
	if port != nil {
		return net.JoinHostPort(p.Address, strconv.Itoa(*port))
	}
	return net.JoinHostPort(p.Address, strconv.Itoa(cmp.Or(p.Port, fallback)))
}

func (p *probe) dial(ctx context.Context, endpoint string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", endpoint)
	if err == nil || errors.Is(err, syscall.ECONNREFUSED) {
		p.reached.Store(true)
	}
	return conn, err
}

func (p *probe) http(ctx context.Context, scheme string, port int, check *schemas.HTTPCheck) error {
	endpoint := p.endpoint(check.Port, port)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+"://"+endpoint+cmp.Or(check.RequestPath, "/"), nil)
	if err != nil {
		return err
	}
	request.Host = cmp.Or(check.Host, request.Host)
	request.Header.Set("User-Agent", "tideline-health")
	// A bare transport follows no redirect, and this one can dial nothing but the instance.
	transport := &http.Transport{
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return p.dial(ctx, endpoint) },
		TLSClientConfig:   &tls.Config{InsecureSkipVerify: true, ServerName: check.Host}, // as GCE does: an instance has no name to verify
		DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: 64 << 10,
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("status %d", response.StatusCode)
	} else if check.Response == "" {
		return nil
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, responseSearched))
	if bytes.Contains(body, []byte(check.Response)) {
		return nil
	}
	return cmp.Or(err, errors.New("the body lacks the expected response"))
}

func (p *probe) tcp(ctx context.Context, check *schemas.TCPCheck) error {
	conn, err := p.dial(ctx, p.endpoint(check.Port, 80))
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if check.Request != "" {
		if _, err := io.WriteString(conn, check.Request); err != nil {
			return err
		}
	}
	answer := make([]byte, len(check.Response))
	n, err := io.ReadFull(conn, answer)
	if string(answer[:n]) != check.Response[:n] {
		return errors.New("the answer is not the expected response")
	}
	return err
}

func (p *probe) grpc(ctx context.Context, check *schemas.GRPCCheck) error {
	conn, err := grpc.NewClient("passthrough:///"+p.endpoint(check.Port, 0),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithContextDialer(p.dial), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	defer conn.Close()
	reply, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: check.GRPCServiceName})
	if err == nil && reply.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
		err = fmt.Errorf("status %s", reply.GetStatus())
	}
	return err
}
