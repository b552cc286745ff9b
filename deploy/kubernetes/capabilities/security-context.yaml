# docs/guide/privileges.md says what each capability is for, and which hosts ask for more.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: hostprof
  namespace: hostprof
spec:
  template:
    spec:
      containers:
        - name: hostprof
          securityContext:
            privileged: false
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
              add: [BPF, PERFMON, SYSLOG, SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE]
            # The runtimes' own profiles refuse perf_event_open, in some versions, and a look
            # into processes outside the container.
            seccompProfile:
              type: Unconfined
            appArmorProfile:
              type: Unconfined
            seLinuxOptions:
              type: spc_t
