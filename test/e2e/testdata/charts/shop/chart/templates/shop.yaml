apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}}
stringData:
  ca.crt: {{ (genCA "shop" 365).Cert | quote }}
  password: {{ randAlphaNum 24 | quote }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {has-apps: {{ .Capabilities.APIVersions.Has "apps/v1" | quote }}}
spec:
  ports: {{ toJson .Values.ports }}
