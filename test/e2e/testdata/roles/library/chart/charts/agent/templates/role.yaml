apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-{{ .Chart.Name }}
rules:
- apiGroups: [""]
  resources: [{{ .Values.resource }}]
  verbs: [list]
