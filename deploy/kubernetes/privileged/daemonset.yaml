apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: hostprof
  labels:
    app.kubernetes.io/name: hostprof
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: hostprof
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hostprof
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "7470"
    spec:
      hostPID: true
      # Names come from the node's files, so it never calls the API server.
      automountServiceAccountToken: false
      # A service named hostprof would set HOSTPROF_* variables, which are options.
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: hostprof
          # What `make image` builds. Give your own name under `images:` in an overlay.
          image: localhost/hostprof:0.2.0
          args: [agent]
          # Options are variables, since a patch can add to these, but only replace args.
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: HOSTPROF_HOSTNAME
              value: $(NODE_NAME)
            - name: HOSTPROF_LABEL
              value: k8s.node.name=$(NODE_NAME)
            - name: HOSTPROF_LISTEN
              value: 0.0.0.0:7470
            # For the files. In pushes, pods and containers are labels.
            - name: HOSTPROF_GROUP_BY
              value: pod,container,comm
            - name: HOSTPROF_OUTPUT_DIR
              value: /var/lib/hostprof/profiles
            - name: HOSTPROF_KEEP
              value: 256M
            # For debuginfod, if you set DEBUGINFOD_URLS.
            - name: XDG_CACHE_HOME
              value: /var/lib/hostprof/cache
          ports:
            - name: http
              containerPort: 7470
          securityContext:
            privileged: true
            readOnlyRootFilesystem: true
          resources:
            requests:
              # Its share of a saturated node, which is where a profile is wanted most.
              cpu: 100m
              memory: 128Mi
            # Above the agent's own limits, which shed detail where these would lose samples.
            # Its own on memory is 128M up to 32 CPUs, and three quarters of this on about 500.
            limits:
              cpu: "1"
              memory: 2Gi
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 90
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            failureThreshold: 6
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: state
              mountPath: /var/lib/hostprof
      volumes:
        # On the node, so that profiles and unsent pushes outlive the pod.
        - name: state
          hostPath:
            path: /var/lib/hostprof
            type: DirectoryOrCreate
