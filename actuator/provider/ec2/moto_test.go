package ec2

import (
	"bufio"
	"bytes"
	"context"
	"encoding/base64"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/conformance"
	"github.com/tideline/tideline/internal/testenv"
	"github.com/tideline/tideline/schemas"
)

func startMoto(t *testing.T) string {
	cmd := exec.CommandContext(t.Context(), testenv.Need(t, "moto_server"), "-H", "127.0.0.1", "-p", "0")
	cmd.Env = append(cmd.Environ(), "MOTO_EC2_LOAD_DEFAULT_AMIS=false", "AWS_EC2_METADATA_DISABLED=true")
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	stuck := time.AfterFunc(3*time.Minute, func() { _ = cmd.Process.Kill() })
	defer stuck.Stop()
	address := regexp.MustCompile(`http://127\.0\.0\.1:[1-9]\d*`)
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if endpoint := address.FindString(lines.Text()); endpoint != "" {
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			return endpoint
		}
	}
	require.FailNow(t, "moto_server ended without saying where it listens")
	return ""
}

// honourTokens answers a launch that repeats a client token with the first reply. Moto would launch again.
type honourTokens struct {
	mu      sync.Mutex
	replies map[string][]byte
}

func (h *honourTokens) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	form, err := url.ParseQuery(string(body))
	if err != nil {
		return nil, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	token := form.Get("ClientToken")
	if h.replies[token] == nil {
		// To the end, so that a launch whose caller gives up is remembered.
		request = request.Clone(context.WithoutCancel(request.Context()))
		request.Body = io.NopCloser(bytes.NewReader(body))
		response, err := http.DefaultTransport.RoundTrip(request)
		if err != nil || form.Get("Action") != "RunInstances" || response.StatusCode != http.StatusOK {
			return response, err
		}
		defer response.Body.Close()
		if h.replies[token], err = io.ReadAll(response.Body); err != nil {
			return nil, err
		}
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(h.replies[token]))}, nil
}

func TestConformsOnMoto(t *testing.T) {
	t.Parallel()
	ctx, config := t.Context(), settings(startMoto(t), &honourTokens{replies: map[string][]byte{}})
	api := ec2.NewFromConfig(config)
	subnets, err := api.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{})
	require.NoError(t, err)
	_, err = api.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: aws.String("web"),
		LaunchTemplateData: &types.RequestLaunchTemplateData{
			ImageId: aws.String("ami-0abc"), InstanceType: types.InstanceTypeT3Micro,
			UserData: aws.String(base64.StdEncoding.EncodeToString([]byte("#!/bin/sh\necho mine\n"))),
			TagSpecifications: []types.LaunchTemplateTagSpecificationRequest{
				{ResourceType: types.ResourceTypeInstance, Tags: []types.Tag{{Key: aws.String("team"), Value: aws.String("shop")}}},
			},
		},
	})
	require.NoError(t, err)
	groups, err := elb.NewFromConfig(config).CreateTargetGroup(ctx, &elb.CreateTargetGroupInput{
		Name: aws.String("web"), Protocol: elbtypes.ProtocolEnumHttp, Port: aws.Int32(80), VpcId: subnets.Subnets[0].VpcId,
	})
	require.NoError(t, err)
	spec := &schemas.EC2Provider{
		Region: config.Region, LaunchTemplate: "web", Spot: true, TargetGroups: []string{*groups.TargetGroups[0].TargetGroupArn},
		Subnets: []string{*subnets.Subnets[0].SubnetId, *subnets.Subnets[1].SubnetId},
	}
	require.Empty(t, spec.Problems())

	report := conformance.Run(ctx, conformance.Config{
		Open:    func(options provider.Options) (provider.Provider, error) { return open(options, config), nil },
		Options: provider.Options{Template: &schemas.Provider{EC2: spec}, Dir: t.TempDir()}, Patience: time.Minute,
	})
	require.NoError(t, report.Err())

	made, err := api.DescribeInstances(ctx, &ec2.DescribeInstancesInput{})
	require.NoError(t, err)
	first := made.Reservations[0].Instances[0]
	assert.Equal(t, "shop", labelsOf(first.Tags)["team"])
	attribute, err := api.DescribeInstanceAttribute(ctx, &ec2.DescribeInstanceAttributeInput{InstanceId: first.InstanceId, Attribute: types.InstanceAttributeNameUserData})
	require.NoError(t, err)
	data := string(decode(t, *attribute.UserData.Value))
	assert.Contains(t, data, "echo mine")
	assert.Contains(t, data, "tideline-agent")
}
