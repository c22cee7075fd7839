package serve

import (
	"cmp"
	"crypto/sha256"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	stdlog "log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/tideline/tideline/actuator/provider"
)

const (
	agentName = "tideline-agent"
	// packagedAgents is where the packages put the agent of every architecture.
	packagedAgents = "/usr/lib/tideline"
)

var architectures = []string{"amd64", "arm64"}

// serveDownloads hands out the agent over HTTPS. The binaries are no secret, so it asks for no credential.
func (s *Server) serveDownloads(plan *networkPlan, busPort int) (map[string]provider.Download, error) {
	dirs := s.config.AgentDirs
	if self, err := os.Executable(); err == nil && dirs == nil {
		dirs = []string{filepath.Dir(self), packagedAgents}
	}
	mux, sums := http.NewServeMux(), map[string]string{}
	for _, arch := range architectures {
		file, err := openAgent(dirs, arch)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		// The open file stays the one that was summed, also when an upgrade replaces it.
		s.onClose(func() { _ = file.Close() })
		if needsLoader(file) {
			return nil, fmt.Errorf("%s is linked against this machine's C library, so it may not start on the VMs that are given it; "+
				"build it again with: CGO_ENABLED=0 go install ./cmd/%s", file.Name(), agentName)
		}
		hash := sha256.New()
		size, err := io.Copy(hash, file)
		if err != nil {
			return nil, fmt.Errorf("read the agent: %w", err)
		}
		sums[arch] = hex.EncodeToString(hash.Sum(nil))
		mux.HandleFunc("GET "+agentPath(arch), func(w http.ResponseWriter, r *http.Request) {
			http.ServeContent(w, r, "", time.Time{}, io.NewSectionReader(file, 0, size))
		})
	}
	if len(sums) == 0 {
		s.config.Logger.Warn().Strs("searched", dirs).Msg("there is no tideline-agent to hand out, so a VM's image must have it; " +
			"install the tideline package, or put tideline-agent beside tideline, and start again")
		return nil, nil
	}
	port, err := s.listenForDownloads(plan, busPort, mux)
	downloads := map[string]provider.Download{}
	for arch, sum := range sums {
		downloads[arch] = provider.Download{URL: "https://" + joinAddress(plan.advertised, port) + agentPath(arch), SHA256: sum}
	}
	return downloads, err
}

// needsLoader says that the file is an executable with shared libraries, as go install makes where there is a C compiler.
func needsLoader(file io.ReaderAt) bool {
	executable, err := elf.NewFile(file)
	return err == nil && slices.ContainsFunc(executable.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}

func agentFile(arch string) string { return agentName + "-linux-" + arch }

func agentPath(arch string) string { return "/" + agentFile(arch) }

func openAgent(dirs []string, arch string) (*os.File, error) {
	names := []string{agentFile(arch)}
	if runtime.GOOS == "linux" && runtime.GOARCH == arch {
		names = append(names, agentName)
	}
	for _, dir := range dirs {
		for _, name := range names {
			if file, err := os.Open(filepath.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) {
				return file, err
			}
		}
	}
	return nil, fs.ErrNotExist
}

func (s *Server) listenForDownloads(plan *networkPlan, busPort int, handler http.Handler) (port int, err error) {
	const flag = "--download-listen"
	last, err := s.dir.Port(downloadListener)
	if err != nil {
		return 0, err
	}
	if !plan.anyPort {
		port = cmp.Or(last, busPort+1)
	}
	host, port, err := splitAddress(flag, cmp.Or(s.config.Network.DownloadListen, plan.host), port)
	if err != nil {
		return 0, err
	}
	listener, err := net.Listen("tcp", joinAddress(host, cmp.Or(port, last)))
	if err != nil {
		return 0, listenError(err, flag)
	}
	web := &http.Server{
		Handler: handler, TLSConfig: plan.tls.config(), MaxHeaderBytes: 8 << 10,
		ReadTimeout: handshakeTimeout, IdleTimeout: handshakeTimeout, WriteTimeout: 10 * time.Minute,
		ErrorLog: stdlog.New(io.Discard, "", 0), // all that it would say is that some client failed
	}
	s.onClose(func() { _, _ = web.Close(), listener.Close() })
	go func() {
		if err := web.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
			s.fail(fmt.Errorf("hand out the agent: %w", err))
		}
	}()
	port = listener.Addr().(*net.TCPAddr).Port
	return port, s.dir.KeepPort(downloadListener, port)
}
