apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  # Drawn anew at every render. The operator remembers the first one.
  password: {{ randAlphaNum 24 | quote }}
