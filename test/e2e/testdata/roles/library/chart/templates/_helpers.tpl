{{- define "library.rules" -}}
- apiGroups: [""]
  resources: [pods/exec]
  verbs: [create]
{{- if .Values.jobs }}
- apiGroups: [batch]
  resources: [jobs]
  verbs: ["*"]
{{- end }}
{{- end }}

{{- define "library.role" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}
rules:
  {{- include "library.rules" . | nindent 2 }}
  {{- .Files.Get "more-rules.yaml" | nindent 2 }}
{{- end }}
