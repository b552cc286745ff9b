image:
  # What `make image` builds. No image is published, so give your own.
  repository: localhost/hostprof
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: ""
imagePullSecrets: []

# Each is pyroscope=URL, parca=URL or otlp=URL.
pushes: []
# Added to each push, beside k8s.node.name.
pushLabels: {}

# Secrets that are in the release's namespace. Each is used if it has a name.
secrets:
  # The pushes' headers, one a line, such as Authorization.
  headers: {name: "", key: headers}
  # The certificates to trust in place of the image's.
  ca: {name: "", key: ca.crt}
  # The bearer token, without which no profiles are served.
  token: {name: "", key: token}

# Lists, as for the options of those names. Different kinds must all match.
filters:
  pod: []
  container: []
  app: []
  unit: []
  comm: []

# Any other long option of `hostprof agent`, such as `frequency: 49` or `lines: true`. A list
# repeats the option, and an empty text takes one of these away.
options:
  # For the files. In pushes, pods and containers are labels.
  group-by: pod,container,comm
  output-dir: /var/lib/hostprof/profiles
  keep: 256M
# Further variables, as in a container's env, such as DEBUGINFOD_URLS.
env: []

listen:
  # In a cluster without IPv4, "[::]".
  address: 0.0.0.0
  port: 7470

# The node's folder for profiles and unsent pushes. By default, /var/lib/ and the release's name.
stateFolder: ""

# If false, the container has only the capabilities below. Add SYS_ADMIN for nodes whose
# kernel.perf_event_paranoid is above 2.
privileged: true
capabilities: [BPF, PERFMON, SYSLOG, SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE]

# The limits are above the agent's own, which shed detail where these would lose samples.
resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    cpu: "1"
    memory: 2Gi

nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
affinity: {}
priorityClassName: ""
podAnnotations: {}

# For the Prometheus operator. It takes the place of the pod's prometheus.io annotations.
podMonitor:
  enabled: false
  interval: ""
  labels: {}
