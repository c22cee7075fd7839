package deploy

import "embed"

// NATSCluster has, under nats-cluster, the files that are the same on every node of a cluster.
//
//go:embed nats-cluster
var NATSCluster embed.FS
