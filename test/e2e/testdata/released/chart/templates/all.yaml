{{- define "token" }}{{ randAlphaNum 20 }}{{ end }}
{{- $ca := genCA "<shop> & co" 36500 }}
{{- $cert := genSignedCert "shop" nil (list "shop.example") 36500 $ca }}
{{- $password := randAlphaNum 16 | lower }}
apiVersion: v1
kind: Secret
metadata:
  name: a
stringData:
  password: {{ $password | quote }}
  url: {{ printf "db://app:%s@host/?a=<&b=%v" $password 1.50 | quote }}
  helper: {{ include "token" . | quote }}
  digest: {{ uuidv4 | sha1sum | quote }}
  auth: {{ htpasswd "user" "<p&w>" | quote }}
  number: {{ randInt 100000000 999999999 | quote }}
  {{- range .Values.users }}
  user-{{ . }}: {{ randAlphaNum 12 | quote }}
  {{- end }}
  {{- if .Values.extra }}
  extra: {{ randAlphaNum 12 | quote }}
  {{- end }}
  ca.crt: {{ $ca.Cert | quote }}
  tls.crt: {{ $cert.Cert | quote }}
  tls.key: {{ $cert.Key | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: a
data:
  greeting: {{ .Values.greeting | quote }}
  ratio: {{ .Values.ratio | quote }}
  source: {{ dig "data" "text" "none" (lookup "v1" "ConfigMap" .Release.Namespace "source") | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: a
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata:
      labels: {app: a}
      annotations: {roll: {{ randAlphaNum 8 | quote }}}
    spec:
      containers: [{name: web, image: "example.com/web:1", imagePullPolicy: "", resources: {limits: {cpu: 0.5}}}]
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ .Release.Namespace }}
value: 7
{{- range $event := list "post-upgrade" "pre-delete" "post-delete" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $event }}
  annotations: {helm.sh/hook: {{ $event }}, sandbox.opwright.io/simulate: {{ get $.Values $event | default "run" }}}
spec:
  template: {spec: {restartPolicy: Never, containers: [{name: work, image: "example.com/work:1"}]}}
{{- end }}
