{{- if .Values.rbac.create }}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ ternary "ClusterRole" "Role" .Values.rbac.clusterWide }}
metadata:
  name: {{ .Release.Name }}-worker
{{- with .Values.rbac.selectors }}
aggregationRule:
  clusterRoleSelectors: {{- toYaml . | nindent 4 }}
{{- end }}
rules:
  {{- if .Values.rbac.clusterWide }}
  - apiGroups: [storage.k8s.io]
  {{- else }}
  - apiGroups: [policy]
  {{- end }}
    resources: [storageclasses, poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [shop-leader]
    verbs: [update]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames:
      - {{ .Release.Name }}-settings
    verbs: [get]
  {{- if .Values.metrics.enabled }}
  - nonResourceURLs: [/metrics/*]
    verbs: [get]
  - apiGroups: [""]
    resources: {{ toYaml .Values.metrics.resources | nindent 6 }}
    verbs: [get]
  {{- end }}
  {{- range .Values.watched }}
  - apiGroups: [""]
    resources: [services]
    resourceNames: [{{ .service.name }}]
    verbs: [watch]
  {{- end }}
  {{- if .Values.rbac.rules }}
  {{- tpl (toYaml .Values.rbac.rules) . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name }}-worker
roleRef:
  apiGroup: rbac.authorization.k8s.io
  {{- if .Values.rbac.clusterWide }}
  kind: ClusterRole
  {{- else }}
  kind: Role
  {{- end }}
  name: {{ .Release.Name }}-worker
subjects: [{kind: ServiceAccount, name: default}]
{{- end }}
