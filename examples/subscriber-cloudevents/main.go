// This program prints every decision with only the NATS client and the CloudEvents SDK.
//
// Usage: subscriber-cloudevents CREDENTIAL_FILE
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: subscriber-cloudevents CREDENTIAL_FILE")
	}
	js, err := connect(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	consumer, err := js.OrderedConsumer(context.Background(), "TIDELINE",
		jetstream.OrderedConsumerConfig{FilterSubjects: []string{"tideline.log.*.decision"}})
	if err != nil {
		log.Fatal(err)
	}
	consuming, err := consumer.Consume(func(message jetstream.Msg) {
		if err := show(message.Data()); err != nil {
			log.Print("skipped a bad event: ", err)
		}
	})
	if err != nil {
		log.Fatal(err)
	}
	<-consuming.Closed()
}

func show(message []byte) error {
	var e event.Event
	if err := json.Unmarshal(message, &e); err != nil {
		return err
	}
	if err := e.Validate(); err != nil {
		return err
	}
	var decision struct {
		TargetSize int    `json:"targetSize"`
		Reason     string `json:"reason"`
	}
	if err := e.DataAs(&decision); err != nil {
		return err
	}
	fmt.Printf("%s %s %s size %d: %q\n", e.ID(), e.Subject(), e.Type(), decision.TargetSize, decision.Reason)
	return nil
}

func connect(path string) (jetstream.JetStream, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var credential struct{ URL, User, Password, CA string }
	if err := json.Unmarshal(data, &credential); err != nil {
		return nil, err
	}
	options := []nats.Option{
		nats.UserInfo(credential.User, credential.Password),
		nats.CustomInboxPrefix("tideline.inbox." + credential.User),
		nats.MaxReconnects(-1),
	}
	if credential.CA != "" {
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM([]byte(credential.CA))
		options = append(options, nats.Secure(&tls.Config{RootCAs: roots}))
	}
	conn, err := nats.Connect(credential.URL, options...)
	if err != nil {
		return nil, err
	}
	return jetstream.New(conn)
}
