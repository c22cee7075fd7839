package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloud"
	"github.com/tideline/tideline/actuator/provider/cloud/cloudtest"
	"github.com/tideline/tideline/e2e/harness"
	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/testenv"
	"github.com/tideline/tideline/schemas"
)

// eachCloud runs a test against each fake cloud, with the text of a provider block for it.
func eachCloud(t *testing.T, test func(t *testing.T, fake *cloudtest.Cloud, block string)) {
	t.Parallel()
	for _, fake := range []*cloudtest.Cloud{cloudtest.Hetzner(), cloudtest.GCE(), cloudtest.EC2()} {
		kind := fake.Block().Kind()
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			if kind != "hetzner" {
				testenv.Binary(t, "tideline-provider-"+kind) // beside tideline, where it is found by itself
			}
			block, err := json.Marshal(fake.Block())
			require.NoError(t, err)
			test(t, fake, string(block))
		})
	}
}

func TestACloudGroupGrowsAndShrinksThroughFaultsAndKills(t *testing.T) {
	eachCloud(t, func(t *testing.T, fake *cloudtest.Cloud, block string) {
		s := harness.Start(t, harness.Options{Env: fake.Start(t), Flags: []string{"--advertise", "tideline.invalid"}})
		s.Apply("{name: web, provider: %s, windowSec: 1}", block)
		s.Settled("web", 0)
		fake.Add("unlabelled", nil)
		fake.Add("foreign", cloud.Key{Group: "web", Identity: provider.Identity{Name: "web-abcd", Incarnation: "a", Installation: "other"}}.Labels("0c0ffee0"))
		strangers := fake.Machines()
		s.Must("adopt", "web", "--ignore")
		awaitMachines := func(what string, holds func(count int) bool) {
			harness.Eventually(t, what, func() error {
				if count := len(fake.Machines()) - len(strangers); !holds(count) {
					return fmt.Errorf("there are %d", count)
				}
				return nil
			})
		}

		faults := cloudtest.Behaviour{
			PageSize: 25, Lag: 2 * time.Second, Boot: time.Second, Shutdown: time.Second, Drain: time.Second,
			Quota: 45, SoldOut: fake.Zones()[2:], ThrottleEvery: 101, LoseEvery: 7,
		}
		fake.Set(faults)
		s.Must("resize", "web", "60")
		awaitMachines("creates to be under way", func(count int) bool { return count >= 10 })
		s.Restart()
		s.Until("web", "the quota to show", func(d *api.Detail) bool { return harness.HasStatus(d, schemas.NotEnoughQuota) })
		faults.Quota = 0
		fake.Set(faults)
		s.Settled("web", 60)
		assert.Equal(t, len(strangers)+60, len(fake.History()), "no machine was made twice")

		s.Must("resize", "web", "5")
		awaitMachines("deletes to be under way", func(count int) bool { return count < 60 })
		s.Restart()
		detail := s.Until("web", "five instances and no more", func(d *api.Detail) bool { return len(d.Instances) == 5 && d.ServingSize == 5 })

		machines := fake.Machines()
		require.Equal(t, len(strangers)+5, len(machines))
		assert.Equal(t, strangers, machines[:len(strangers)])
		for _, machine := range machines[len(strangers):] {
			assert.True(t, slices.ContainsFunc(detail.Instances, func(i api.Instance) bool { return i.Name == machine.Labels[cloud.LabelName] }), machine.Name)
			assert.Equal(t, cloudtest.Running, machine.State)
			assert.NotEqual(t, fake.Zones()[2], machine.Zone)
			assert.Greater(t, len(machine.Request), 4000, "it was given an agent")
		}
		harness.Eventually(t, "the five to be in the load balancer", func() error {
			if slices.ContainsFunc(fake.Machines()[len(strangers):], func(m cloudtest.Machine) bool { return !m.Member }) {
				return errors.New("one is not")
			}
			return nil
		})
		assert.Equal(t, len(strangers)+60, len(fake.History()))
		for _, machine := range fake.History() {
			assert.False(t, machine.Forced, "%s had no time to shut down", machine.Name)
		}
		s.Verify("web")
	})
}

func TestACloudGroupIsCheckedBeforeItCostsAnything(t *testing.T) {
	eachCloud(t, func(t *testing.T, fake *cloudtest.Cloud, block string) {
		s := harness.Start(t, harness.Options{Env: fake.Start(t)})
		file := func(signal string) string {
			return s.Write("web.yaml", fmt.Sprintf("{name: web, provider: %s, autoscalingPolicy: {minNumReplicas: 2, maxNumReplicas: 9, %s}}", block, signal))
		}
		refused := func(says string, args ...string) {
			result := s.Run(args...)
			assert.Equal(t, 1, result.Code)
			assert.Contains(t, result.Stderr, says)
		}
		refused("--advertise", "apply", "-f", file("cpuUtilization: {}"))

		path := file("customMetricUtilizations: [{metric: jobs, singleInstanceAssignment: 5}]")
		assert.Contains(t, s.Must("apply", "-f", path, "--dry-run"), "would be created")
		fake.Set(cloudtest.Behaviour{Denied: true})
		refused("check failed", "apply", "-f", path, "--dry-run")
		assert.Empty(t, fake.History())
	})
}
