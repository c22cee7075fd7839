// Relay is the benchmark's exec provider: it passes the request on its stdin to
// the Unix socket that its argument names, and the reply to its stdout.
package main

import (
	"io"
	"os"
	"syscall"
)

func main() {
	if err := relay(os.Args[1]); err != nil {
		_, _ = os.Stderr.WriteString(err.Error() + "\n")
		os.Exit(1)
	}
}

// relay does without package net, which would double the time that the program takes to start.
func relay(path string) error {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	if err := syscall.Connect(fd, &syscall.SockaddrUnix{Name: path}); err != nil {
		return err
	}
	socket := os.NewFile(uintptr(fd), path)
	if _, err := io.Copy(socket, os.Stdin); err != nil {
		return err
	}
	if err := syscall.Shutdown(fd, syscall.SHUT_WR); err != nil {
		return err
	}
	_, err = io.Copy(os.Stdout, socket)
	return err
}
