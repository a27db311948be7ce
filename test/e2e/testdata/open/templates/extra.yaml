{{- range .Values.extraObjects }}
---
{{ if kindIs "string" . }}{{ . }}{{ else }}{{ toYaml . }}{{ end }}
{{- end }}
