apiVersion: v2
name: hostprof
description: A continuous eBPF profiler on every node
version: 0.1.0
appVersion: 0.1.0
