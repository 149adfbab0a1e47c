{{- define "memherd.labels" -}}
app.kubernetes.io/name: memherd
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{/* A list becomes words. Helm reads every number as a float, which would get an exponent. */}}
{{- define "memherd.keys" }}
{{- range $key, $value := . }}
    {{ $key }} = {{ if kindIs "float64" $value }}{{ toJson $value }}{{ else }}{{ join " " $value | replace "\n" " " }}{{ end }}
{{- end }}
{{- end }}

{{- define "memherd.privileges" -}}
runAsUser: 0
readOnlyRootFilesystem: true
capabilities:
  drop: [ALL]
  add: [DAC_OVERRIDE, IPC_LOCK, SYS_ADMIN, SYS_NICE, SYS_PTRACE]
# The default profiles forbid moving another process's pages, and writing below /sys.
seccompProfile: {type: Unconfined}
appArmorProfile: {type: Unconfined}
seLinuxOptions: {type: spc_t}
{{- end }}
