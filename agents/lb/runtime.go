package lb

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"
)

const (
	commandTimeout = 3 * time.Second
	maxReplyBytes  = 64 << 20
	prompt         = "\n> "
)

// session is an interactive connection to HAProxy's Runtime API. It stays with
// the worker that accepted it, also after a reload has given the socket to another.
type session struct {
	conn net.Conn
}

func openSession(socket string) (*session, error) {
	conn, err := net.DialTimeout("unix", socket, commandTimeout)
	if err != nil {
		return nil, fmt.Errorf("reach HAProxy's stats socket: %w", err)
	}
	s := &session{conn}
	if _, err := s.ask("prompt"); errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, fmt.Errorf("%w; its stats maxconn may be too low", err)
	} else if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *session) close() { s.conn.Close() }

// ask closes the session on an error, as a late reply would pass for the next one.
func (s *session) ask(command string) (string, error) {
	_ = s.conn.SetDeadline(time.Now().Add(commandTimeout)) // it fails only where Write will
	_, err := s.conn.Write([]byte(command + "\n"))
	var reply bytes.Buffer
	for err == nil && !bytes.HasSuffix(reply.Bytes(), []byte(prompt)) {
		reply.Grow(4096)
		chunk := reply.AvailableBuffer()
		var n int
		n, err = s.conn.Read(chunk[:cap(chunk)])
		if reply.Write(chunk[:n]); reply.Len() > maxReplyBytes {
			err = fmt.Errorf("the reply is over %d bytes", maxReplyBytes)
		}
	}
	if err != nil {
		s.close()
		return "", fmt.Errorf("ask HAProxy to %s: %w", command, err)
	}
	return strings.TrimSpace(strings.TrimSuffix(reply.String(), prompt)), nil
}

// do runs commands up to the first that fails. HAProxy answers in prose: most
// successes are silent, and a change of address describes itself.
func (s *session) do(commands []string) error {
	for _, command := range commands {
		reply, err := s.ask(command)
		if err != nil {
			return err
		}
		if reply != "" && !strings.Contains(reply, " changed from ") && !strings.Contains(reply, "no need to change") {
			return fmt.Errorf("HAProxy refused %q (the stats socket needs level admin): %.200s", command, reply)
		}
	}
	return nil
}

// info is what a worker says of itself.
type info struct {
	pid string
	// stopping says that a reload has replaced it, and idle that it has no client.
	stopping, idle bool
}

func (s *session) info() (info, error) {
	reply, err := s.ask("show info")
	if err != nil {
		return info{}, err
	}
	fields := map[string]string{}
	for line := range strings.Lines(reply) {
		key, value, _ := strings.Cut(line, ":")
		fields[key] = strings.TrimSpace(value)
	}
	if fields["Pid"] == "" {
		return info{}, fmt.Errorf("this is not HAProxy's stats socket: it answers %.80q", reply)
	}
	return info{pid: fields["Pid"], stopping: fields["Stopping"] == "1", idle: fields["CurrConns"] == "0"}, nil
}

func (s *session) view(backend string) (view, error) {
	// The state comes first: a server seen draining, and then without connections, is done.
	state, err := s.ask("show servers state " + backend)
	if err != nil {
		return view{}, err
	}
	v, err := parseState(state)
	if err == nil {
		// By name, a frontend that shares it would be found. 6 selects the backend and its servers.
		var stat string
		if stat, err = s.ask(fmt.Sprintf("show stat %d 6 -1", v.id)); err == nil {
			err = v.addStat(stat)
		}
	}
	if err != nil {
		return view{}, fmt.Errorf("read HAProxy's backend %s: %w", backend, err)
	}
	return v, nil
}
