package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/schemas"
)

func init() { register(sectionGroups, pushCommand) }

// pushRun is the same for every push, so that a pushed counter goes on from its last value.
const pushRun = "push"

func pushCommand(a *app) *cobra.Command {
	var labels map[string]string
	cmd := &cobra.Command{
		Use:               "push GROUP METRIC VALUE",
		Short:             "Publish a value of a per-group metric",
		Long:              "Publish a value of a per-group metric, such as a queue's length. It counts for 90 s, so push at least once a minute.",
		Example:           "  tideline push workers queue_depth 120\n  tideline push workers queue_depth 120 --label queue=mail",
		Args:              groupArgs(3, 3),
		ValidArgsFunction: a.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error {
			value, err := strconv.ParseFloat(strings.TrimSpace(args[2]), 64)
			if err != nil || math.IsNaN(value) || math.IsInf(value, 0) || value < 0 {
				return invalidf("the value %.80q is not a number of 0 or more, such as 120 or 0.75", args[2])
			}
			series := schemas.Series{Metric: args[1], Labels: labels, Value: value}
			client, err := a.connect(cmd.Context(), nil)
			if err != nil {
				return err
			}
			if err := a.checkMetric(cmd.Context(), client, args[0], series); err != nil {
				return err
			}
			if err := a.publish(cmd.Context(), client, args[0], series); err != nil {
				return err
			}
			return a.result(series, func() {})
		},
	}
	cmd.Flags().StringToStringVarP(&labels, "label", "l", nil, "a label of the value, as `name=value`; repeat it for more")
	cmd.SetFlagErrorFunc(explainNegative)
	return cmd
}

// checkMetric fails only when the value is known to count for nothing. Scaling must not depend on the api role.
func (a *app) checkMetric(ctx context.Context, client *api.Client, name string, series schemas.Series) error {
	ctx, cancel := context.WithTimeout(ctx, a.connectTimeout)
	defer cancel()
	metrics, err := client.Metrics(ctx, name)
	switch api.CodeOf(err) {
	case "":
	case api.Failed, api.Denied:
		a.warnf("tideline: warning: cannot check that %s reads this metric: %v\n", name, err)
		return nil
	default:
		return err
	}
	var names []string
	for _, metric := range metrics {
		names = append(names, metric.Name)
	}
	i := slices.Index(names, series.Metric)
	if len(names) == 0 {
		return fmt.Errorf("the policy of %s has no per-group metric, so %.80q would count for nothing", name, series.Metric)
	} else if i < 0 {
		return fmt.Errorf("the policy of %s has no per-group metric %.80q; it has: %s", name, series.Metric, strings.Join(names, ", "))
	}
	for label, value := range metrics[i].Labels {
		if series.Labels[label] != value {
			return fmt.Errorf("the policy of %s reads %s only with: --label %s=%s", name, series.Metric, label, value)
		}
	}
	if metrics[i].Queried {
		a.warnf("tideline: warning: a query in the file of %s also supplies %s\n", name, series.Metric)
	}
	return nil
}

func (a *app) publish(ctx context.Context, client *api.Client, name string, series schemas.Series) error {
	data, err := schemas.Event{
		ID: rand.Text(), Group: name, Time: time.Now().UTC(), Data: &schemas.Sample{Run: pushRun, Series: []schemas.Series{series}},
	}.Encode()
	if err != nil {
		return err
	} else if len(data) > schemas.MaxSampleBytes {
		return invalidf("the metric and its labels make a sample of %d bytes; the limit is %d", len(data), schemas.MaxSampleBytes)
	}
	ctx, cancel := context.WithTimeout(ctx, a.connectTimeout)
	defer cancel()
	err = client.Publish(ctx, &nats.Msg{
		Subject: schemas.SampleSubject(name, schemas.PushSource+client.User()), Data: data,
		Header: nats.Header{"Content-Type": {schemas.ContentType}},
	})
	if errors.Is(err, nats.ErrPermissionViolation) {
		return fmt.Errorf("the server refused the value: the credential of %s has no right to push to %s", client.User(), name)
	} else if err != nil {
		return fmt.Errorf("the value may not have arrived: %w", err)
	}
	return nil
}
