// Relay is the exec provider of the rig's cloud: it passes its request to a Unix socket, and the reply back.
package main

import (
	"io"
	"log"
	"net"
	"os"
)

func main() {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: os.Args[1]})
	if err == nil {
		_, err = io.Copy(conn, os.Stdin)
	}
	if err == nil {
		err = conn.CloseWrite()
	}
	if err == nil {
		_, err = io.Copy(os.Stdout, conn)
	}
	if err != nil {
		log.Fatal(err)
	}
}
