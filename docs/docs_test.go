// Package docs_test holds the manual to the product.
package docs_test

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/tideline/tideline/internal/cli"
)

var (
	fenced      = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func glob(t *testing.T, patterns ...string) (paths []string) {
	t.Helper()
	for _, pattern := range patterns {
		found, err := filepath.Glob(pattern)
		require.NoError(t, err)
		require.NotEmpty(t, found, pattern)
		paths = append(paths, found...)
	}
	return paths
}

func pages(t *testing.T) []string { return glob(t, "../*.md", "*.md", "providers/*.md") }

func prose(t *testing.T, page string) string { return fenced.ReplaceAllString(read(t, page), "") }

// anchors are those that GitHub gives to a page's headings.
func anchors(t *testing.T, page string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		names = append(names, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func tideline(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	assert.Zero(t, cli.Run(t.Context(), args, strings.NewReader(stdin), &stdout, &stderr), "%v\n%s%s", args, stdin, &stderr)
	return stdout.String()
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			path, anchor, _ := strings.Cut(match[1], "#")
			target := page
			if path != "" {
				target = filepath.Join(filepath.Dir(page), path)
			}
			if _, err := os.Stat(target); assert.NoError(t, err, "a link in %s", page) && anchor != "" {
				assert.Contains(t, anchors(t, target), anchor, "%s links to %s", page, match[1])
			}
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	readme := read(t, "../README.md")
	for _, page := range glob(t, "*.md", "providers/*.md") {
		assert.True(t, strings.Contains(readme, "(docs/"+page+")"), "README.md lacks %s", page)
	}
}

func TestYAMLExamplesAreValid(t *testing.T) {
	groups := 0
	for _, page := range pages(t) {
		for _, match := range fenced.FindAllStringSubmatch(read(t, page), -1) {
			if match[1] != "yaml" {
				continue
			}
			var fields map[string]any
			require.NoError(t, yaml.Unmarshal([]byte(match[2]), &fields), page)
			switch {
			case fields["steps"] != nil:
				path := filepath.Join(t.TempDir(), "scenario.yaml")
				require.NoError(t, os.WriteFile(path, []byte(match[2]), 0o600))
				tideline(t, "", "test", path)
			case fields["autoscalingPolicy"] != nil, fields["provider"] != nil, fields["loadBalancer"] != nil:
				groups++
				tideline(t, match[2], "validate", "-")
			}
		}
	}
	assert.Greater(t, groups, 20)
}

func TestEveryCommandAndFlagIsInTheManual(t *testing.T) {
	var manual string
	for _, page := range pages(t) {
		manual += read(t, page)
	}
	reference := read(t, "cli.md")
	flag := regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[\w-]+)`)
	var visit func(command []string)
	visit = func(command []string) {
		for _, match := range flag.FindAllStringSubmatch(tideline(t, "", append(command, "--help")...), -1) {
			assert.True(t, regexp.MustCompile(match[1]+`[^\w-]`).MatchString(manual), "no page has %s of %v", match[1], command)
		}
		// Completion gives each subcommand with its description, and a last line without one.
		if len(command) > 0 && command[0] != "creds" || len(command) > 1 {
			return
		}
		for line := range strings.Lines(tideline(t, "", append(append([]string{"__complete"}, command...), "")...)) {
			if name, _, described := strings.Cut(line, "\t"); described {
				assert.True(t, regexp.MustCompile("[`| ]"+name+"[`\\\\ ]").MatchString(reference), "cli.md lacks %s", name)
				visit(append(command, name))
			}
		}
	}
	visit(nil)
}
