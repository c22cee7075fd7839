package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/e2e/harness"
	"github.com/tideline/tideline/internal/datadir"
	"github.com/tideline/tideline/internal/testenv"
	"github.com/tideline/tideline/schemas"
)

func TestPrometheusScrapesTidelineAndDiscoversInstances(t *testing.T) {
	t.Parallel()
	prometheus, promtool := testenv.Need(t, "prometheus"), testenv.Need(t, "promtool")
	s := harness.Start(t, harness.Options{})
	s.Apply("name: web\nprovider: {process: {command: %s}}", s.Workers().Command)
	s.Must("resize", "web", "2")
	instances := s.Settled("web", 2).Instances

	var viewer schemas.Credential
	data, err := os.ReadFile(filepath.Join(s.Data, datadir.ViewerFile))
	require.NoError(t, errors.Join(err, json.Unmarshal(data, &viewer)))
	address, _, _ := strings.Cut(strings.TrimPrefix(s.Must("dashboard"), "http://"), "/")
	config := s.Write("prometheus.yaml", fmt.Sprintf(`
global: {scrape_interval: 1s}
scrape_configs:
  - job_name: tideline
    basic_auth: {username: %[2]s, password: %[3]s}
    static_configs: [{targets: ["%[1]s"]}]
  - job_name: web
    http_sd_configs:
      - url: http://%[1]s/api/v1/groups/web/targets
        authorization: {type: Bearer, credentials: "%[2]s:%[3]s"}
    relabel_configs: [{source_labels: [__meta_tideline_instance], target_label: instance}]
`, address, viewer.User, viewer.Password))
	server := harness.Spawn(t, exec.Command(prometheus, "--config.file", config, "--storage.tsdb.path", t.TempDir(), "--web.listen-address", "127.0.0.1:0"))
	server.Await("Listening on")
	url := "http://" + regexp.MustCompile(`Listening on.*?(127\.0\.0\.1:\d+)`).FindStringSubmatch(server.Log())[1]

	for _, query := range []string{
		`tideline_group_serving_size{group="web"} == 2`,
		fmt.Sprintf(`count(requests_total{job="web", instance=~"%s|%s"}) == 2`, instances[0].Name, instances[1].Name),
	} {
		harness.Eventually(t, query, func() error {
			if out, _ := exec.Command(promtool, "query", "instant", url, query).CombinedOutput(); !strings.Contains(string(out), "=> 2 @") {
				return errors.New(string(out))
			}
			return nil
		})
	}
}
