apiVersion: v2
name: hostprof
description: A continuous eBPF profiler on every node
version: 0.2.0
appVersion: 0.2.0
