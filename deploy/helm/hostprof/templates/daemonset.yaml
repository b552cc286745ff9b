{{- /* deploy/kubernetes has the same DaemonSet, and says why it is so. */ -}}
{{- $annotations := deepCopy .Values.podAnnotations -}}
{{- if not .Values.podMonitor.enabled -}}
{{- $port := toString (int .Values.listen.port) -}}
{{- $annotations = merge $annotations (dict "prometheus.io/scrape" "true" "prometheus.io/port" $port) -}}
{{- end -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    app.kubernetes.io/name: {{ quote .Release.Name }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ quote .Release.Name }}
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: {{ quote .Release.Name }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- range $key := list "nodeSelector" "tolerations" "affinity" "priorityClassName" "imagePullSecrets" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: hostprof
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ quote . }}
          {{- end }}
          args: [agent]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            {{- include "hostprof.variables" . | trim | nindent 12 }}
            - name: XDG_CACHE_HOME
              value: /var/lib/hostprof/cache
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: http
              containerPort: {{ int .Values.listen.port }}
          securityContext:
            privileged: {{ .Values.privileged }}
            readOnlyRootFilesystem: true
            {{- if not .Values.privileged }}
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
              add: {{ toJson .Values.capabilities }}
            seccompProfile:
              type: Unconfined
            appArmorProfile:
              type: Unconfined
            seLinuxOptions:
              type: spc_t
            {{- end }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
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
            {{- /* Whole folders, since only those follow a Secret that is renewed. */}}
            {{- range $use, $secret := .Values.secrets }}
            {{- if $secret.name }}
            - name: {{ $use }}
              mountPath: /etc/hostprof/{{ $use }}
              readOnly: true
            {{- end }}
            {{- end }}
      volumes:
        - name: state
          hostPath:
            path: {{ .Values.stateFolder | default (printf "/var/lib/%s" .Release.Name) | quote }}
            type: DirectoryOrCreate
        {{- range $use, $secret := .Values.secrets }}
        {{- if $secret.name }}
        - name: {{ $use }}
          secret:
            secretName: {{ quote $secret.name }}
            defaultMode: 256 # 0400
            items:
              - key: {{ quote $secret.key }}
                path: {{ $use }}
        {{- end }}
        {{- end }}
