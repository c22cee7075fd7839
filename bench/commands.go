//go:build linux

package main

func measureCommands(*run) error { return nil }
