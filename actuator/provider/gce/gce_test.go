package gce

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"
	"google.golang.org/api/option"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloud/cloudtest"
	"github.com/tideline/tideline/internal/testenv"
	"github.com/tideline/tideline/schemas"
)

var subject = cloudtest.Subject{Fake: cloudtest.GCE, Connect: func(transport http.RoundTripper) provider.Open {
	client := &http.Client{Transport: &oauth2.Transport{Base: transport, Source: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: cloudtest.GCEToken})}}
	return func(options provider.Options) (provider.Provider, error) {
		return open(options, option.WithHTTPClient(client), option.WithEndpoint("http://127.0.0.1/compute/v1/"))
	}
}}

func TestContract(t *testing.T) { subject.Contract(t) }

// sentMetadata is that of the first instance.
func sentMetadata(r *cloudtest.Rig) map[string]string {
	var sent struct {
		Metadata struct{ Items []struct{ Key, Value string } }
	}
	require.NoError(r.T, json.Unmarshal([]byte(r.Machines()[0].Request), &sent))
	metadata := map[string]string{}
	for _, item := range sent.Metadata.Items {
		require.NotContains(r.T, metadata, item.Key)
		metadata[item.Key] = item.Value
	}
	return metadata
}

func TestTemplateKeepsItsLabelsAndMetadata(t *testing.T) {
	subject.Run(t, func(r *cloudtest.Rig) {
		r.Set(cloudtest.Behaviour{
			Template: `{"labels": {"team": "shop", "tier": "a", "tideline-group": "stale"},
				"metadata": {"items": [{"key": "user-data", "value": "#cloud-config"}, {"key": "startup-script", "value": "echo mine"}]}}`,
			ProjectMetadata: `{"items": [{"key": "startup-script-url", "value": "gs://shop/unused"}]}`,
		})
		r.Spec.GCE.Labels, r.Spec.GCE.InstanceTemplate = map[string]string{"tier": "b"}, "regions/europe-west1/instanceTemplates/web"
		assert.Equal(r.T, "10.0.4.3", r.Create(1).Address)

		assert.Subset(r.T, r.Machines()[0].Labels, map[string]string{"team": "shop", "tier": "b", "tideline-group": "web"})
		metadata := sentMetadata(r)
		assert.Len(r.T, metadata, 2)
		assert.Equal(r.T, "#cloud-config", metadata["user-data"])
		assert.Contains(r.T, metadata[startupKey], r.Request(1).Agent.Config.Password)
		assert.Contains(r.T, metadata[startupKey], "ZWNobyBtaW5l") // echo mine
	})
}

func TestProjectStartupScriptsStillRun(t *testing.T) {
	subject.Run(t, func(r *cloudtest.Rig) {
		r.Set(cloudtest.Behaviour{ProjectMetadata: `{"items": [{"key": "ssh-keys", "value": "k"},
			{"key": "startup-script-url", "value": "gs://shop/all"}, {"key": "startup-script", "value": "echo mine"}]}`})
		r.Spec.GCE.UsePublicAddress = true
		assert.Equal(r.T, "198.51.100.3", r.Create(1).Address)

		metadata := sentMetadata(r)
		assert.Len(r.T, metadata, 2)
		assert.Equal(r.T, "gs://shop/all", metadata[startupURLKey])
		assert.Contains(r.T, metadata[startupKey], "ZWNobyBtaW5l")
	})
}

func TestStartupScriptInstallsOnceAndAlwaysRunsTheUsersOwn(t *testing.T) {
	bash := testenv.Need(t, "bash")
	for _, tt := range []struct{ install, own, want string }{
		{"cat <<'END'\ninstall $0\nEND", "", "install $0\n"},
		{"echo install", "\n  #!/bin/sh\necho 'END'", "install\nEND\nEND\n"},
		{"echo failed; exit 1", "[[ 1 ]] && echo bash", "failed\nbash\nfailed\nbash\n"},
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, "startup-script")
		require.NoError(t, os.WriteFile(path, []byte(startupScript(tt.install, filepath.Join(dir, "marker"), tt.own)), 0o600))
		var got []byte
		for range 2 {
			out, err := exec.Command(bash, path).CombinedOutput()
			require.NoError(t, err, "%s", out)
			got = append(got, out...)
		}
		assert.Equal(t, tt.want, string(got))
	}
}

func TestCheckNamesWhatIsWrong(t *testing.T) {
	for _, tt := range []struct {
		edit     func(*schemas.GCEProvider)
		template string
		kind     provider.Kind
		want     string
	}{
		{edit: func(s *schemas.GCEProvider) { s.InstanceTemplate = "api" }, kind: provider.NoTarget, want: "instanceTemplates/api"},
		{edit: func(s *schemas.GCEProvider) { s.InstanceGroup = "api" }, kind: provider.NoTarget, want: "instanceGroups/api"},
		{edit: func(s *schemas.GCEProvider) { s.Zones[1] = "europe-west1-a" }, kind: provider.Invalid, want: "Unknown zone"},
		{edit: func(s *schemas.GCEProvider) { s.UsePublicAddress = true }, template: `{}`, kind: provider.Invalid, want: "no external address"},
		{template: `{"machineType": "z9"}`, kind: provider.NoTarget, want: "machine type z9"},
		{template: `{"disks": [{"source": "shared"}, {"boot": true}]}`, kind: provider.Invalid, want: "disks[1] has autoDelete off"},
	} {
		subject.Run(t, func(r *cloudtest.Rig) {
			r.Set(cloudtest.Behaviour{Template: tt.template})
			if tt.edit != nil {
				tt.edit(r.Spec.GCE)
			}
			r.AssertKind(tt.kind, r.Check(), tt.want)
		})
	}
}

func TestAnOutageHidesOnlyItsOwnZones(t *testing.T) {
	subject.Run(t, func(r *cloudtest.Rig) {
		instance := r.Create(1)
		for _, tt := range []struct {
			down, unseen []string
			listed       []provider.Instance
		}{
			{[]string{"europe-west10-a"}, []string{"europe-west10-a"}, []provider.Instance{instance}},
			{r.Zones()[1:], r.Zones()[1:], []provider.Instance{instance}},
			{r.Zones()[:1], r.Zones()[:1], nil},
			{[]string{"europe-west1"}, append(r.Zones(), "europe-west1"), []provider.Instance{instance}},
		} {
			r.Set(cloudtest.Behaviour{Unreachable: tt.down})
			listed, err := r.List()
			var unseen *provider.Unseen
			require.ErrorAs(r.T, err, &unseen)
			assert.ElementsMatch(r.T, tt.unseen, unseen.Zones)
			assert.Equal(r.T, tt.listed, listed)
			assert.NoError(r.T, r.Check())
		}
	})
}

func TestRequestIDJoinsAnOperationWhoseReplyWasLost(t *testing.T) {
	subject.Run(t, func(r *cloudtest.Rig) {
		r.Set(cloudtest.Behaviour{LoseEvery: 1, Boot: 10 * time.Second, SoldOut: r.Zones()[:1], FailLate: true})
		_, err := r.Try(r.Request(1))
		r.AssertKind(provider.SoldOut, err, "ZONE_RESOURCE_POOL_EXHAUSTED")
		assert.Len(r.T, r.History(), 1)
	})
}

func TestInstanceInAZoneThatTheGroupLeftIsListedAndDeleted(t *testing.T) {
	subject.Run(t, func(r *cloudtest.Rig) {
		r.Spec.GCE.Zones = r.Zones()[1:]
		instance := r.Create(1)
		listed, err := r.List()
		require.NoError(r.T, err)
		assert.Equal(r.T, []provider.Instance{instance}, listed)
		require.NoError(r.T, r.Delete(instance))
		assert.Empty(r.T, r.Machines())
	})
}
