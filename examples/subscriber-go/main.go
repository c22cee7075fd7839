// This program follows one group's decisions, as the typed events of package schemas.
//
// Usage: subscriber-go CREDENTIAL_FILE GROUP
package main

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tideline/tideline/schemas"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: subscriber-go CREDENTIAL_FILE GROUP")
	}
	var credential schemas.Credential
	if err := json.Unmarshal(must(os.ReadFile(os.Args[1])), &credential); err != nil {
		log.Fatal(err)
	}
	js := must(jetstream.New(must(nats.Connect(credential.URL, options(credential)...))))
	// The last decision says all there is to know about the size, so it starts there.
	consumer := must(js.OrderedConsumer(context.Background(), schemas.Stream, jetstream.OrderedConsumerConfig{
		FilterSubjects: []string{schemas.LogSubject(os.Args[2], schemas.TopicDecision)},
		DeliverPolicy:  jetstream.DeliverLastPolicy,
	}))
	<-must(consumer.Consume(show)).Closed()
}

func show(message jetstream.Msg) {
	event, err := schemas.Decode(message.Data())
	decision, ok := event.Data.(*schemas.Decision)
	if !ok {
		log.Print("skipped an event that is no decision: ", err)
		return
	}
	fmt.Printf("%s %s size %d, by rule %s\n", event.Group, decision.Type(), decision.TargetSize, decision.Rule)
	for _, signal := range decision.Signals {
		fmt.Printf("  %q asks for %d\n", signal.Signal, signal.Need)
	}
}

func options(credential schemas.Credential) []nats.Option {
	all := []nats.Option{nats.UserInfo(credential.User, credential.Password), nats.MaxReconnects(-1)}
	if credential.CA == "" {
		return all
	}
	return append(all, nats.ClientTLSConfig(nil, func() (*x509.CertPool, error) {
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM([]byte(credential.CA))
		return roots, nil
	}))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
