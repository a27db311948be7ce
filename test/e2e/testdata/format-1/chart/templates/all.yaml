apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  greeting: {{ .Values.greeting }}
  password: {{ randAlphaNum 16 | quote }}
  digest: {{ uuidv4 | sha1sum | quote }}
  auth: {{ htpasswd "user" "fixture" | quote }}
  absent: {{ lookup "v1" "ConfigMap" .Release.Namespace "absent" | len | quote }}
