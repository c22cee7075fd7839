package ec2

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloud"
	"github.com/tideline/tideline/actuator/provider/cloud/cloudtest"
	"github.com/tideline/tideline/schemas"
)

var subject = cloudtest.Subject{Fake: cloudtest.EC2, Connect: func(transport http.RoundTripper) provider.Open {
	return func(options provider.Options) (provider.Provider, error) {
		return open(options, settings("http://127.0.0.1", transport)), nil
	}
}}

func settings(endpoint string, transport http.RoundTripper) aws.Config {
	return aws.Config{
		Region: "eu-west-1", BaseEndpoint: &endpoint, HTTPClient: &http.Client{Transport: transport},
		Credentials: credentials.NewStaticCredentialsProvider(cloudtest.EC2Key, "fake", ""),
	}
}

func TestContract(t *testing.T) { subject.Contract(t) }

// sent is the request that launched the first instance.
func sent(r *cloudtest.Rig) url.Values {
	form, err := url.ParseQuery(r.History()[0].Request)
	require.NoError(r.T, err)
	return form
}

func decode(t *testing.T, encoded string) []byte {
	data, err := base64.StdEncoding.DecodeString(encoded)
	require.NoError(t, err)
	return data
}

func TestLaunchKeepsWhatTheTemplateHas(t *testing.T) {
	subject.Run(t, func(r *cloudtest.Rig) {
		r.Set(cloudtest.Behaviour{Template: `<userData>` + base64.StdEncoding.EncodeToString([]byte("#!/bin/sh\necho mine\n")) + `</userData>
			<networkInterfaceSet><item><deviceIndex>0</deviceIndex><associatePublicIpAddress>true</associatePublicIpAddress>
				<subnetId>subnet-ff</subnetId><groupSet><groupId>sg-1</groupId></groupSet></item></networkInterfaceSet>
			<instanceMarketOptions><marketType>spot</marketType>
				<spotOptions><maxPrice>0.05</maxPrice><spotInstanceType>persistent</spotInstanceType></spotOptions></instanceMarketOptions>
			<tagSpecificationSet>
				<item><resourceType>instance</resourceType><tagSet><item><key>team</key><value>a &amp; b</value></item></tagSet></item>
				<item><resourceType>network-interface</resourceType><tagSet><item><key>net</key><value>1</value></item></tagSet></item>
			</tagSpecificationSet>`})
		spec := r.Spec.EC2
		spec.Tags, spec.InstanceType, spec.UsePublicAddress = map[string]string{"env": "prod"}, "c7g.large", true
		spec.LaunchTemplate, spec.LaunchTemplateVersion = "lt-0123456789abcdef0", new(3)
		assert.Equal(r.T, "198.51.100.3", r.Create(1).Address)

		form := sent(r)
		for name, want := range map[string]string{
			"LaunchTemplate.Version": "3", "InstanceType": "c7g.large", "SubnetId": "",
			"NetworkInterface.1.SubnetId": "subnet-0a", "NetworkInterface.1.SecurityGroupId.1": "sg-1",
			"NetworkInterface.1.AssociatePublicIpAddress": "true", "NetworkInterface.1.DeviceIndex": "0", "NetworkInterface.1.DeleteOnTermination": "true",
			"InstanceMarketOptions.SpotOptions.MaxPrice": "0.05", "InstanceMarketOptions.SpotOptions.SpotInstanceType": "one-time",
		} {
			assert.Equal(r.T, want, form.Get(name), name)
		}
		assert.Subset(r.T, cloudtest.LaunchTags(form, "instance"), map[string]string{"team": "a & b", "env": "prod", "Name": "web-1"})
		assert.Subset(r.T, cloudtest.LaunchTags(form, "volume"), map[string]string{"env": "prod", "tideline-group": "web"})
		assert.Equal(r.T, map[string]string{"net": "1"}, cloudtest.LaunchTags(form, "network-interface"))
		data := string(decode(r.T, form.Get("UserData")))
		assert.Contains(r.T, data, "#!/bin/sh\necho mine\n")
		assert.Contains(r.T, data, r.Request(1).Agent.Config.Password)
	})
}

func TestLargeUserDataIsCompressed(t *testing.T) {
	own := "#!/bin/sh\n" + strings.Repeat("echo mine\n", 3000)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write([]byte(own))
	require.NoError(t, errors.Join(err, packer.Close()))

	merged, err := userData(base64.StdEncoding.EncodeToString(packed.Bytes()), cloud.SampleEnrollment())
	require.NoError(t, err)
	unpacker, err := gzip.NewReader(bytes.NewReader(decode(t, *merged)))
	require.NoError(t, err)
	data, err := io.ReadAll(unpacker)
	require.NoError(t, err)
	assert.Contains(t, string(data), own)
}

func TestCheckNamesWhatIsWrong(t *testing.T) {
	noise := "#!/bin/sh\n"
	for range 1000 {
		noise += rand.Text()
	}
	userData := func(text string) string {
		return "<userData>" + base64.StdEncoding.EncodeToString([]byte(text)) + "</userData>"
	}
	for _, tt := range []struct {
		edit     func(*schemas.EC2Provider)
		template string
		kind     provider.Kind
		want     string
	}{
		{edit: func(s *schemas.EC2Provider) { s.LaunchTemplate = "api" }, kind: provider.NoTarget, want: "does not exist"},
		{edit: func(s *schemas.EC2Provider) { s.LaunchTemplateVersion = new(9) }, kind: provider.NoTarget, want: "VersionNotFound"},
		{edit: func(s *schemas.EC2Provider) { s.Subnets[2] = "subnet-ff" }, kind: provider.SoldOut, want: "in subnet-ff"},
		{edit: func(s *schemas.EC2Provider) { s.TargetGroups[0] += "0" }, kind: provider.NoTarget, want: "targetgroup/web"},
		{template: `<disableApiTermination>true</disableApiTermination>`, kind: provider.Invalid, want: "termination protection"},
		{template: `<blockDeviceMappingSet><item><deviceName>/dev/sdf</deviceName><ebs><deleteOnTermination>false</deleteOnTermination></ebs></item></blockDeviceMappingSet>`,
			kind: provider.Invalid, want: "/dev/sdf has DeleteOnTermination off"},
		{template: `<networkInterfaceSet><item><networkInterfaceId>eni-1</networkInterfaceId></item></networkInterfaceSet>`, kind: provider.Invalid, want: "fixed id"},
		{template: userData("<powershell></powershell>"), kind: provider.Invalid, want: "cloud-init would ignore"},
		{template: userData(noise), kind: provider.Invalid, want: "even compressed"},
	} {
		subject.Run(t, func(r *cloudtest.Rig) {
			r.Set(cloudtest.Behaviour{Template: tt.template})
			if tt.edit != nil {
				tt.edit(r.Spec.EC2)
			}
			r.AssertKind(tt.kind, r.Check(), tt.want)
			assert.Empty(r.T, r.History())
		})
	}
}

func TestAnImageThatKeepsItsVolumeIsRefusedUnlessTheTemplateOverridesThat(t *testing.T) {
	subject.Run(t, func(r *cloudtest.Rig) {
		root := func(ebs string) cloudtest.Behaviour {
			return cloudtest.Behaviour{Template: `<imageId>` + cloudtest.EC2KeepingImage + `</imageId>
				<blockDeviceMappingSet><item><deviceName>/dev/xvda</deviceName><ebs>` + ebs + `</ebs></item></blockDeviceMappingSet>`}
		}
		r.Set(root(`<volumeSize>50</volumeSize>`))
		_, err := r.Try(r.Request(1))
		r.AssertKind(provider.Invalid, err, "its AMI keeps /dev/xvda")
		assert.Empty(r.T, r.History())

		r.Set(root(`<deleteOnTermination>true</deleteOnTermination>`))
		r.Create(1)
	})
}

func TestSpotInstanceIsStoppedFromItsNoticeOn(t *testing.T) {
	subject.Run(t, func(r *cloudtest.Rig) {
		r.Spec.EC2.Spot = true
		doomed, safe := r.Create(1), r.Create(2)
		r.Change(r.Machines()[0].ID, func(m *cloudtest.Machine) { m.Notice = true })
		listed, err := r.List()
		require.NoError(r.T, err)
		doomed.Stopped, doomed.Detail = true, "Spot interruption: marked-for-termination"
		assert.Equal(r.T, []provider.Instance{doomed, safe}, listed)

		r.Set(cloudtest.Behaviour{Drain: 300 * time.Second})
		require.NoError(r.T, r.Balancer().Attach(r.T.Context(), doomed))
		began := time.Now()
		require.NoError(r.T, r.Delete(doomed))
		assert.InDelta(r.T, 30, time.Since(began).Seconds(), 1, "it is drained first, but not for the whole delay")
	})
}

func TestDetachLastsTheDeregistrationDelay(t *testing.T) {
	subject.Run(t, func(r *cloudtest.Rig) {
		r.Set(cloudtest.Behaviour{Drain: 300 * time.Second})
		instance := r.Create(1)
		require.NoError(r.T, r.Balancer().Attach(r.T.Context(), instance))
		began := time.Now()
		require.NoError(r.T, r.Balancer().Detach(r.T.Context(), instance))
		assert.InDelta(r.T, 304, time.Since(began).Seconds(), 4)
	})
}

func TestTerminationIsForcedAfterTheGrace(t *testing.T) {
	subject.Run(t, func(r *cloudtest.Rig) {
		for n, takes := range []time.Duration{20 * time.Second, time.Hour} {
			r.Set(cloudtest.Behaviour{Shutdown: takes})
			require.NoError(r.T, r.Delete(r.Create(n)))
			assert.Empty(r.T, r.Machines())
			assert.Equal(r.T, takes > time.Minute, r.History()[n].Forced)
		}
	})
}

func TestMissingCredentialsAreSaidPlainly(t *testing.T) {
	fake := cloudtest.EC2()
	config := settings("http://127.0.0.1", fake)
	config.Credentials = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		return aws.Credentials{}, errors.New("no EC2 IMDS role found")
	})
	_, err := open(provider.Options{Group: "web", Template: fake.Block()}, config).List(t.Context())
	assert.ErrorContains(t, err, "no AWS credentials")
	assert.True(t, cloud.Refused(err))
}
