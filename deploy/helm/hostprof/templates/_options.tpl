{{/* An option's value as a variable has it. Kubernetes would expand $(NAME), so $ is doubled. */}}
{{- define "hostprof.text" -}}
{{- if kindIs "slice" . -}}
{{- range $index, $item := . }}{{ if $index }}{{ "\n" }}{{ end }}{{ include "hostprof.text" $item }}{{ end -}}
{{- else if kindIs "string" . -}}
{{- replace "$" "$$" . -}}
{{- else -}}
{{- toJson . -}}
{{- end -}}
{{- end -}}

{{/* The HOSTPROF_* variables. Where `options` names one that has a value of its own, it wins. */}}
{{- define "hostprof.variables" -}}
{{- $given := dict "push" .Values.pushes -}}
{{- $_ := set $given "listen" (printf "%s:%d" .Values.listen.address (int .Values.listen.port)) -}}
{{- range $kind, $globs := .Values.filters }}{{ $_ = set $given $kind $globs }}{{ end -}}
{{- range $use, $option := dict "headers" "header-file" "ca" "ca-file" "token" "token-file" -}}
{{- if (get $.Values.secrets $use).name -}}
{{- $_ = set $given $option (printf "/etc/hostprof/%s/%s" $use $use) -}}
{{- end -}}
{{- end -}}
{{- range $option, $value := .Values.options }}{{ $_ = set $given $option $value }}{{ end -}}

{{- $labels := list "k8s.node.name=$(NODE_NAME)" -}}
{{- range $key, $value := .Values.pushLabels -}}
{{- $labels = append $labels (include "hostprof.text" (printf "%s=%s" $key $value)) -}}
{{- end -}}
{{- $texts := dict "hostname" "$(NODE_NAME)" "label" (join "\n" $labels) -}}
{{- range $option, $value := $given }}{{ $_ = set $texts $option (include "hostprof.text" $value) }}{{ end -}}

{{- range $option, $text := $texts -}}
{{- if $text }}
- name: HOSTPROF_{{ $option | upper | replace "-" "_" }}
  value: {{ toJson $text }}
{{- end -}}
{{- end -}}
{{- end -}}
